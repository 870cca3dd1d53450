# A toolchain with the agent programs: runner.image, or a repository's own image.
#   docker build -f examples/images/agent.Containerfile -t registry.example/crucible-agent:1 examples/images
# For another language, add --build-arg TOOLCHAIN=python:3.13-bookworm, or any Debian image with git.
#
# Crucible's executable does not belong here: each Job brings the controller's. Jobs run as user 65532 with a
# read-only root and a HOME of their own, so install everything system-wide.
ARG TOOLCHAIN=golang:1.26-bookworm

FROM node:22-bookworm-slim AS agents
RUN npm install --global --prefix /opt/agents @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4

FROM ${TOOLCHAIN}
COPY --from=agents /usr/local/bin/node /opt/agents/bin/node
COPY --from=agents /opt/agents /opt/agents
RUN useradd --uid 65532 --user-group --no-create-home --home-dir /crucible/home crucible
ENV PATH=$PATH:/opt/agents/bin
USER 65532:65532

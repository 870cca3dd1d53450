# The controller: deploy.image. From the root of Crucible's checkout:
#   docker build -f examples/images/controller.Containerfile -t registry.example/crucible:1 .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Static, because each Job copies it into an image that may have any C library.
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /crucible ./cmd/crucible

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --user-group --create-home crucible
COPY --from=build /crucible /usr/local/bin/crucible
USER 65532:65532
ENTRYPOINT ["crucible"]

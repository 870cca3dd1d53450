# yaml-language-server: $schema=../profile.schema.json
# Check an edit with `crucible validate`, and preview it with `crucible plan`.
repos:
  - name: "OWNER/REPO"
    # setup: go mod download    # installs dependencies: the only step that has the network
    # test: go test ./...       # every fix must pass this
    # labels: {require: [bug]}  # take only some issues

caps:
  daily_usd: 50  # the most that all model calls may cost in a UTC day; 0 stops them

# Both read ANTHROPIC_API_KEY. The other providers are vertex and openai.
ranker: {provider: anthropic, model: claude-haiku-5-5}
agent: {kind: claude, provider: anthropic, model: claude-sonnet-5-5}

# A quick, cheap loop for a first look: short cadences, one issue at a time, and no check of a
# confident verdict against the code before it is scoped.
repos:
  - name: acme/widgets
    setup: go mod download
    test: go test ./...

caps:
  daily_usd: 15
  scopes_per_day: 5
  concurrent_runs: 1
  concurrent_turns: 1
  awaiting_approval: 2
  run_iterations: 3

cadence: {discovery: 15s, reviews: 5s, config: 5s, settle: 30s}
prescope_grounded: false

ranker: {provider: anthropic, model: claude-haiku-5-5}
agent: {kind: claude, provider: anthropic, model: claude-sonnet-5-5}

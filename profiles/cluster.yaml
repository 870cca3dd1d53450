# Kubernetes, with Claude on Vertex through Workload Identity. The daemon commits rendered/cluster/
# for Flux or Argo CD to apply.
repos:
  - name: acme/widgets
    push_to: acme-bot/widgets
    setup: go mod download
    test: go test ./...
    labels: {skip: [wontfix, question], priority: {regression: 10, bug: 5}}
  - name: acme/gadgets
    push_to: acme-bot/gadgets
    setup: npm ci
    test: npm test

approval: {repo: acme/crucible-config}

caps:
  daily_usd: 200
  concurrent_runs: 4
  concurrent_turns: 8
  awaiting_approval: 10
  open_prs: 10

ranker: {provider: vertex, project: acme-ml, model: claude-haiku-5-5}
agent: {kind: claude, provider: vertex, project: acme-ml, model: claude-sonnet-5-5}

runner:
  kind: kubernetes
  image: registry.example/crucible-agent:1

deploy:
  namespace: crucible
  image: registry.example/crucible:1
  config_url: https://github.com/acme/crucible-config.git?ref=main
  service_account_annotations:
    iam.gke.io/gcp-service-account: crucible@acme-ml.iam.gserviceaccount.com

name: crucible
on: [push, pull_request]
permissions:
  contents: read
jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go run github.com/crucible-dev/crucible/cmd/crucible@{{.Version}} validate

version: 2
project_name: crucible
builds:
  - main: ./cmd/crucible
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{.Version}}"]
    mod_timestamp: "{{.CommitTimestamp}}"
archives:
  - files: [README.md, CHANGELOG.md, docs/*]
checksum:
  name_template: checksums.txt
changelog:
  disable: true

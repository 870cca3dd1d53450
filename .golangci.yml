version: "2"
run:
  build-tags: [e2e, cluster, recorded]
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, misspell, nilerr, nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        pure-core:
          files: ["**/reconcile/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, fmt, maps, slices, strconv, strings, time, github.com/crucible-dev/crucible/internal/domain]
        vocabulary:
          files: ["**/internal/domain/*.go", "!$test"]
          deny:
            - {pkg: github.com/crucible-dev/crucible, desc: the vocabulary imports nothing of ours}
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: the core has no clock}
        - {pattern: '^fmt\.(Print|Scan).*$', msg: the core does no I/O}
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: '^reconcile/[^/]*\.go$'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

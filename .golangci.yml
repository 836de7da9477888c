version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

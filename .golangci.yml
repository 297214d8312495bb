version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - depguard
    - errname
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      check-type-assertions: true
    gosec:
      excludes:
        - G104 # errcheck reports these
        - G204 # starting programs is the job of the package stack
        - G304 # reading the files that a user names is the job of a command line
        - G702 # as G204
        - G703 # as G304
    misspell:
      ignore-rules: [cancelled, catalogue, licence]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: package-comments
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: unreachable-code
        - name: var-naming
    # Imports run one way: wiring → cli, server, api, console → handlers, scheduler → concept packages → worker, actions → models.
    depguard:
      rules:
        models:
          files: ["**/models/*.go", "**/migrations/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/internal/platform/fault]
          deny:
            - { pkg: github.com/sluice/sluice, desc: the bottom layer imports nothing of ours }
        promised:
          files: ["**/worker/*.go", "**/actions/**/*.go", "**/actions/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/worker$, github.com/sluice/sluice/actions$]
          deny:
            - { pkg: github.com/sluice/sluice, desc: the promised API holds no internal type }
        engine:
          files: ["**/worker/engine/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/worker
            - github.com/sluice/sluice/models
            - github.com/sluice/sluice/internal/platform/connect
            - github.com/sluice/sluice/internal/platform/fault
            - github.com/sluice/sluice/internal/platform/timing
          deny:
            - { pkg: github.com/sluice/sluice, desc: the engine knows no task type }
        concepts:
          files: ["**/internal/**/*.go", "!**/internal/shell/cli/**", "!**/internal/shell/server/**", "!**/internal/shell/api/**",
            "!**/internal/shell/console/**", "!**/internal/shell/services/**", "!$test"]
          deny:
            - { pkg: github.com/sluice/sluice/internal/shell/api, desc: a concept knows none of its callers }
            - { pkg: github.com/sluice/sluice/internal/shell/console, desc: a concept knows none of its callers }
            - { pkg: github.com/sluice/sluice/internal/shell/services, desc: a concept knows none of its callers }
            - { pkg: github.com/sluice/sluice/internal/shell/cli, desc: a concept knows none of its callers }
            - { pkg: github.com/sluice/sluice/internal/shell/server, desc: a concept knows none of its callers }
            - { pkg: github.com/sluice/sluice/handlers, desc: a concept knows none of its callers }
            - { pkg: github.com/sluice/sluice/scheduler, desc: a concept knows none of its callers }
        scheduler:
          files: ["**/scheduler/*.go", "**/handlers/*.go", "!$test"]
          deny:
            - { pkg: github.com/sluice/sluice/internal/shell/cli, desc: only the wiring imports a front end }
            - { pkg: github.com/sluice/sluice/internal/shell/server, desc: only the wiring imports a front end }
            - { pkg: github.com/sluice/sluice/handlers, desc: the scheduler knows no handler }
            - { pkg: github.com/sluice/sluice/scheduler, desc: a handler knows no schedule }
        wiring:
          files: ["**/internal/**/*.go", "**/handlers/*.go", "**/scheduler/*.go", "!$test"]
          deny:
            - { pkg: github.com/sluice/sluice$, desc: nothing imports the wiring }
  exclusions:
    presets: [std-error-handling] # the error of a Close, Flush or Print whose failure changes nothing
    rules:
      - path: _test\.go
        linters: [gosec] # seeded randomness, loose permissions and made-up tokens are what tests use

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sluice/sluice]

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
        - G204 # starting programs is the job of the package ownserver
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
    # Imports run one way: sluice.go → feature → shell, scheduler, core → engine → platform. Tests may import anything.
    depguard:
      rules:
        models:
          files: ["**/models/*.go", "**/migrations/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/internal/platform]
          deny:
            - { pkg: github.com/sluice/sluice, desc: the tables know only the platform }
        platform:
          files: ["**/internal/platform/**", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/internal/platform]
          deny:
            - { pkg: github.com/sluice/sluice, desc: the platform knows nothing of Sluice }
        promised:
          files: ["**/worker/*.go", "**/actions/**/*.go", "**/actions/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/sluice/sluice/worker$, github.com/sluice/sluice/actions$]
          deny:
            - { pkg: github.com/sluice/sluice, desc: the promised API holds no internal type }
        engine:
          files: ["**/worker/engine/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/worker
            - github.com/sluice/sluice/models
            - github.com/sluice/sluice/internal/platform
          deny:
            - { pkg: github.com/sluice/sluice, desc: the engine knows no task type }
        core:
          files: ["**/internal/core/**", "**/scheduler/**", "**/handlers/*.go", "!$test"]
          deny:
            - { pkg: github.com/sluice/sluice/internal/shell, desc: an operation knows none of its callers }
        root:
          files: ["**/internal/**", "**/scheduler/**", "**/handlers/*.go", "!$test"]
          deny:
            - { pkg: github.com/sluice/sluice$, desc: nothing imports the list of features }
        # A feature that has no rule of its own falls under this one, and so cannot import even its own packages.
        no-feature:
          files:
            - "**/internal/**"
            - "**/scheduler/**"
            - "**/handlers/*.go"
            - "**/cmd/**"
            - "!**/internal/feature/{audiences,endpoints,flows,graphs,pipelines,scripts,tables}/**"
            - "!$test"
          deny: &features
            - { pkg: github.com/sluice/sluice/internal/feature, desc: only sluice.go imports a feature }
        audiences:
          { files: ["**/feature/audiences/**", "!$test"], list-mode: lax, allow: [github.com/sluice/sluice/internal/feature/audiences], deny: *features }
        endpoints:
          { files: ["**/feature/endpoints/**", "!$test"], list-mode: lax, allow: [github.com/sluice/sluice/internal/feature/endpoints], deny: *features }
        flows:
          { files: ["**/feature/flows/**", "!$test"], list-mode: lax, allow: [github.com/sluice/sluice/internal/feature/flows], deny: *features }
        graphs:
          { files: ["**/feature/graphs/**", "!$test"], list-mode: lax, allow: [github.com/sluice/sluice/internal/feature/graphs], deny: *features }
        pipelines:
          { files: ["**/feature/pipelines/**", "!$test"], list-mode: lax, allow: [github.com/sluice/sluice/internal/feature/pipelines], deny: *features }
        scripts:
          { files: ["**/feature/scripts/**", "!$test"], list-mode: lax, allow: [github.com/sluice/sluice/internal/feature/scripts], deny: *features }
        tables:
          { files: ["**/feature/tables/**", "!$test"], list-mode: lax, allow: [github.com/sluice/sluice/internal/feature/tables], deny: *features }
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

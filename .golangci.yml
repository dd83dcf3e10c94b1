version: "2"

run:
  build-tags: [node, browser, chaos, chart, cluster, disk, sql]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # The layers of docs/concepts/architecture.md, by folder. Code may import only the folders that its rule allows.
      # The consumer module needs no rule, because its go.mod does not require the main module.
      rules:
        contract:
          files: ["**/api/**", "**/config/**", "!$test"]
          deny:
            - {pkg: github.com/hookjet/hookjet, desc: the contract imports no other hookjet code}
        foundations:
          files: ["**/internal/{route,egress,expr,provider,store,natsconn,process,kube}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/hookjet/hookjet/api
            - github.com/hookjet/hookjet/consumer/shared
            - github.com/hookjet/hookjet/internal/expr
            - github.com/hookjet/hookjet/internal/process
            - github.com/hookjet/hookjet/internal/provider
            - github.com/hookjet/hookjet/internal/route
            - github.com/hookjet/hookjet/internal/store
          deny:
            - {pkg: github.com/hookjet/hookjet, desc: a foundation imports no component}
        receiver:
          files: ["**/receiver/**", "!$test"]
          deny:
            - {pkg: github.com/hookjet/hookjet/api, desc: the receiver reads routes and not custom resources}
            - {pkg: github.com/hookjet/hookjet/internal/control, desc: components do not import each other}
            - {pkg: github.com/hookjet/hookjet/internal/dispatcher, desc: components do not import each other}
            - {pkg: github.com/hookjet/hookjet/internal/management, desc: components do not import each other}
        dispatcher:
          files: ["**/internal/dispatcher/**", "!$test"]
          deny:
            - {pkg: github.com/hookjet/hookjet/receiver, desc: components do not import each other}
            - {pkg: github.com/hookjet/hookjet/internal/control, desc: components do not import each other}
            - {pkg: github.com/hookjet/hookjet/internal/management, desc: components do not import each other}
        control:
          files: ["**/internal/control/**", "!$test"]
          deny:
            - {pkg: github.com/hookjet/hookjet/internal/dispatcher, desc: components do not import each other}
            - {pkg: github.com/hookjet/hookjet/internal/management, desc: components do not import each other}
        management:
          files: ["**/internal/management/**", "!$test"]
          deny:
            - {pkg: github.com/hookjet/hookjet/receiver, desc: components do not import each other}
            - {pkg: github.com/hookjet/hookjet/internal/dispatcher, desc: components do not import each other}
            - {pkg: github.com/hookjet/hookjet/internal/control/compile, desc: the API does not run the reconcile pass}
            - {pkg: github.com/hookjet/hookjet/internal/control/converge, desc: the API does not run the reconcile pass}
            - {pkg: github.com/hookjet/hookjet/internal/control/provision, desc: the API does not run the reconcile pass}
        components:
          files: ["**/receiver/**", "**/internal/{control,dispatcher,management}/**", "!$test"]
          deny:
            - {pkg: github.com/hookjet/hookjet/controllers, desc: a component does not import the code that runs it}
            - {pkg: github.com/hookjet/hookjet/internal/cli, desc: a component does not import the code that runs it}
            - {pkg: github.com/hookjet/hookjet/internal/dev, desc: a component does not import the code that runs it}
            - {pkg: github.com/hookjet/hookjet/internal/kube, desc: a component also runs without a cluster}
        # receiver/service uses the certificate watcher of controller-runtime, and management/auth asks the API server.
        no-cluster:
          files:
            - "**/receiver/**"
            - "**/internal/{route,egress,expr,provider,store,natsconn,process,control,dispatcher,management}/**"
            - "!**/receiver/service/**"
            - "!**/internal/management/auth/**"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go, desc: this code also runs without a cluster}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this code also runs without a cluster}
        product:
          files: ["!**/test/**", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/hookjet/hookjet/internal/cli$, desc: only main imports the commands}
            - {pkg: github.com/hookjet/hookjet/test, desc: the product does not import its tests}

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hookjet/hookjet]

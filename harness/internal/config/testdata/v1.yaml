# Every key of format version 1. Don't edit: each later release must still read this file.
version: 1
name: queue-operator
subject:
  detect:
    - file: go.mod
      pattern: '(?m)^module example\.com/queue'
  module: queue
  version:
    - file: VERSION
      pattern: '(\S+)'
modules:
  queue:
    path: example.com/queue/v2
    version: v2.3.0
    tools: [cmd/manager]
    pin: config:pins/queue.mod
    follows:
      file: go.mod
      pattern: 'queue/v2 (\S+)'
    served: [v2.2.1]
clusters:
  main:
    kubernetes: "1.30"
    workers: 0
  edge:
    kubernetes: 1.34.3
    workers: 2
    nodeImage: kindest/node:v1.34.3
images:
  controller:
    go:
      package: cmd/manager
      dir: operator
      module: queue
      base: shell
      binary: /bin/manager
      tags: [netgo]
      ldflags: [-s, -w]
    dockerfile:
      context: .
      file: build/Dockerfile
      target: release
      args:
        GO_VERSION: "1.20"
        DEBUG: "true"
      bases:
        alpine: shell
      network: host
    replaces: [example.com/queue/controller]
  shell:
    reference: busybox:1.37
    offline:
      packages:
        debian: [dash]
        conda: builtin:jax/packages.txt
        env:
          LANG: C.UTF-8
  workload:
    files:
      base: shell
      copy:
        /app: données d'essai
      entrypoint: [/bin/sh, /app/run.sh]
      env:
        THREADS: "1"
components:
  crds:
    kustomize:
      resources: [module:queue/config/crd]
  operator:
    needs: [crds]
    images: [controller]
    optionalImages: [workload]
    kustomize:
      resources:
        - config/default
        - https://example.com/releases/v1/manifests.yaml
      patches:
        - target:
            kind: Deployment
            name: manager
          patch: |
            - op: add
              path: /spec/template/spec/containers/0/args/-
              value: --init-image=$(image:shell)
    probes:
      - apiVersion: example.com/v1
        kind: Queue
        spec:
          size: 2
          weight: 0.5
          paused: true
          tags: [a, "1"]
remotes:
  - url: https://example.com/releases/*/manifests.yaml
    offline: module:queue/config/default
suites:
  smoke:
    images: [workload]
    components: [operator]
    clusters:
      edge: [operator]
    params:
      kinds: Queue
    unavailable: needs a gang scheduler
  upstream:
    needsCheckout: true
    needsRegistry: true
    command:
      run: [pytest, --maxfail, "3", --junitxml=$(junit)]
      dir: sdk
      env:
        JOB_IMAGE: $(image:workload)
defaultSuites: [upstream]
knownGaps:
  mutable:
    versions: ">=2.0 <2.3"
    labels: [smoke, "kind:Queue"]
    assertion: refuses-edit
    reason: The field can be edited.
unsupported:
  early:
    versions: <2.0
    labels: [smoke]
    reason: Queues came in 2.0.
gangSchedulers:
  volcano:
    suites:
      smoke:
        params:
          scheduler: volcano
timeouts:
  cluster: 1m0s
  build: 2m0s
  stall: 30s
  deploy: 4m0s
  wait: 5m0s
  suite: 1h0m0s

version: 1
name: task-operator

clusters:
  main:
    workers: 0

images:
  controller:
    # e2e-runner run builds the Dockerfile. Offline runs, and up, test and watch, use the faster go recipe.
    go:
      package: ./cmd
    dockerfile:
      file: Dockerfile
    replaces: [example.com/task-operator]
  shell:
    reference: busybox:1.37
    offline:
      packages: {}
  workload:
    files:
      base: shell
      copy:
        /app: workload
      entrypoint: [/bin/sh, /app/run.sh]

components:
  operator:
    images: [controller]
    kustomize:
      resources: [config/default]
    probes:
      - apiVersion: example.com/v1alpha1
        kind: Task
        metadata: {name: probe, namespace: default}
        spec: {image: never-run}

suites:
  tasks:
    components: [operator]
    images: [workload]
    command:
      run: [go, run, ./test/e2e]
      env:
        WORKLOAD_IMAGE: $(image:workload)
        JUNIT_FILE: $(junit)
  chainsaw:
    components: [operator]
    images: [workload]
    chainsaw:
      dirs: [test/chainsaw]
      args: ["--set-string=image=$(image:workload)"]
  resilience:
    components: [operator]
    params:
      controller: task-system/task-controller
      samples: [config/samples/task.yaml]

# The first run of chainsaw compiles Chainsaw, and resilience takes a minute, so they run only when they are named.
defaultSuites: [tasks]

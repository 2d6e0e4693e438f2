version: 1
name: guest

# Emulation is slow.
timeouts: {cluster: 20m, deploy: 10m, patience: 3m, engine: 5m, stall: 5m}

clusters:
  main: {workers: 0, kindConfig: kind.yaml}

images:
  shell:
    reference: example.com/shell:1
    replaces: [example.com/shell]

components:
  pod:
    images: [shell]
    kustomize:
      resources: [pod.yaml]

suites:
  limits:
    components: [pod]
    command:
      run: [./check]

# Kueue's manifests have imagePullPolicy: Always. The suite breaks Kueue, and then fails.
version: 1
name: queue

clusters:
  main:
    workers: 0

components:
  kueue:
    kustomize:
      resources: ["https://github.com/kubernetes-sigs/kueue/releases/download/v0.17.8/manifests.yaml"]
    probes:
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: probe}}

suites:
  activation:
    components: [kueue]
    command:
      run: [sh, activation.sh]

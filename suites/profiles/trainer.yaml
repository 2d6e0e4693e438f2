# Kubeflow Trainer v2, with the JobSet that its manifests bundle.
version: 1
extends: shared/kubeflow
name: trainer

subject:
  detect:
    - {file: go.mod, pattern: '(?m)^module github\.com/kubeflow/trainer(/v\d+)?\s*$'}
    - {file: cmd/trainer-controller-manager}
  module: trainer
  version:
    - {file: VERSION, pattern: '(\S+)'}
    - {file: manifests/overlays/manager/kustomization.yaml, pattern: 'newTag: (v\S+)'}

modules:
  trainer:
    path: github.com/kubeflow/trainer/v2
    version: v2.3.0
    tools: [cmd/trainer-controller-manager]
    pin: profile:pins/trainer.mod

images:
  controller:
    replaces: [ghcr.io/kubeflow/trainer/trainer-controller-manager]
    go: {package: cmd/trainer-controller-manager}
    dockerfile: {file: cmd/trainer-controller-manager/Dockerfile}
  jobset:
    replaces:
      - registry.k8s.io/jobset/jobset
      - us-central1-docker.pkg.dev/k8s-staging-images/jobset/jobset
    offline:
      go: {module: jobset, package: .}
  kubectl:
    offline:
      packages: {debian: [kubectl]}
  # The chart's hooks start with "apk add kubectl", which a sealed node cannot do.
  runtimes-installer:
    when: {source: {file: charts/kubeflow-trainer/templates/runtimes/installer-job.yaml}}
    replaces: [alpine]
    offline:
      files:
        base: kubectl
        copy: {/usr/local/bin/apk: "profile:files/apk"}
  dataset-initializer:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: dataset-initializer}}
    replaces: [ghcr.io/kubeflow/trainer/dataset-initializer]
    dockerfile: {file: cmd/initializers/dataset/Dockerfile}
  model-initializer:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: model-initializer}}
    replaces: [ghcr.io/kubeflow/trainer/model-initializer]
    dockerfile: {file: cmd/initializers/model/Dockerfile}
  torchtune-trainer:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: torchtune-trainer}}
    replaces: [ghcr.io/kubeflow/trainer/torchtune-trainer]
    dockerfile: {file: cmd/trainers/torchtune/Dockerfile}
  mlx-runtime:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: mlx-runtime}}
    replaces: [ghcr.io/kubeflow/trainer/mlx-runtime]
    dockerfile: {file: cmd/runtimes/mlx/Dockerfile}
  deepspeed-runtime:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: deepspeed-runtime}}
    replaces: [ghcr.io/kubeflow/trainer/deepspeed-runtime]
    dockerfile: {file: cmd/runtimes/deepspeed/Dockerfile}
  xgboost-runtime:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: xgboost-runtime}}
    replaces: [ghcr.io/kubeflow/trainer/xgboost-runtime]
    dockerfile: {file: cmd/runtimes/xgboost/Dockerfile}

components:
  trainer:
    images: [controller, jobset]
    kustomize:
      resources: [manifests/overlays/manager]
      patches:
        - when:
            suite: upstream
            source: {file: hack/e2e-setup-cluster.sh, pattern: TrainJobStatus=true}
          target: {kind: Deployment, name: kubeflow-trainer-controller-manager}
          patch: |
            - {op: add, path: /spec/template/spec/containers/0/args/-, value: --feature-gates=TrainJobStatus=true}
    helm:
      chart: charts/kubeflow-trainer
      namespace: kubeflow-system
      images:
        controller: {registry: image.registry, repository: image.repository, tag: image.tag, pullPolicy: image.pullPolicy}
        jobset: {repository: jobset.image.repository, tag: jobset.image.tag, pullPolicy: jobset.image.pullPolicy}
        runtimes-installer:
          registry: runtimes.installer.image.registry
          repository: runtimes.installer.image.repository
          tag: runtimes.installer.image.tag
      moreValues:
        - when:
            suite: upstream
            source: {file: hack/e2e-setup-cluster.sh, pattern: TrainJobStatus=true}
          values:
            manager: {config: {featureGates: {TrainJobStatus: true}}}
    probes:
      - apiVersion: trainer.kubeflow.org/v1alpha1
        kind: TrainJob
        metadata: {name: probe}
        spec:
          runtimeRef: {name: probe}
      - apiVersion: trainer.kubeflow.org/v1alpha1
        kind: TrainingRuntime
        metadata: {name: probe}
        spec:
          mlPolicy: {numNodes: 1}
      - apiVersion: trainer.kubeflow.org/v1alpha1
        kind: ClusterTrainingRuntime
        metadata: {name: probe}
        spec:
          mlPolicy: {numNodes: 1}
      - apiVersion: jobset.x-k8s.io/v1alpha2
        kind: JobSet
        metadata: {name: probe}
        spec: {}
  runtimes:
    needs: [trainer]
    optionalImages: &own-images
      [dataset-initializer, model-initializer, torchtune-trainer, mlx-runtime, deepspeed-runtime, xgboost-runtime]
    kustomize:
      resources: [manifests/overlays/runtimes]
  flux-runtime:
    when: {source: {file: hack/e2e-setup-cluster.sh, pattern: flux-runtime}}
    needs: [trainer]
    kustomize:
      resources: [examples/flux/flux-runtime.yaml]
  kueue:
    needs: [runtimes]
    kustomize:
      patches:
        - target: {kind: ConfigMap, name: kueue-manager-config}
          patch: |
            - op: replace
              path: /data/controller_manager_config.yaml
              value: |
                apiVersion: config.kueue.x-k8s.io/v1beta2
                kind: Configuration
                integrations:
                  frameworks: [batch/job, jobset.x-k8s.io/jobset, trainer.kubeflow.org/trainjob]

suites:
  jax:
    images: [jax]
    components: [runtimes]
    params: {kinds: TrainJob}
  pytorch:
    images: [pytorch]
    components: [runtimes]
    params: {kinds: TrainJob}
  managedby:
    images: [tiny]
    components: [runtimes]
    params: {kinds: "TrainJob,JobSet"}
  multikueue:
    images: [tiny, jax, pytorch]
    components: [kueue]
    clusters: {worker: [kueue]}
    params: {kinds: "TrainJob,JobSet"}
  gang:
    unavailable: it needs --gang-scheduler scheduler-plugins or volcano
    images: [tiny]
    components: [runtimes]
    params: {kinds: TrainJob}
  upstream:
    needsCheckout: true
    needsRegistry: true
    images: *own-images
    components: [runtimes, flux-runtime]
    command:
      run: [go, test, ./test/e2e, -count=1, -timeout=0, -ginkgo.v, "-ginkgo.junit-report=$(junit)"]

knownGaps:
  trainjob-ignores-managedby:
    versions: ">=2.0.0 <2.3.0"
    labels: ["kind:TrainJob"]
    assertion: leaves-alone
    reason: Trainer before 2.3 reconciles a TrainJob whatever its managedBy says.

unsupported:
  jax:
    versions: "<2.2.0"
    labels: ["framework:jax"]
    reason: Trainer has a JAX runtime from 2.2.

gangSchedulers:
  scheduler-plugins:
    components:
      trainer: {needs: [scheduler-plugins]}
    suites:
      gang:
        unavailable: null
        params: {scheduler: scheduler-plugins, schedulerName: scheduler-plugins-scheduler}
  volcano:
    components:
      trainer: {needs: [volcano]}
    suites:
      gang:
        unavailable: null
        params: {scheduler: volcano, schedulerName: volcano}

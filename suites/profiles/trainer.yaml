# Kubeflow Trainer v2, with the JobSet that its manifests bundle.
version: 1
extends: shared/kubeflow
name: trainer

subject:
  detect:
    - {file: go.mod, pattern: '(?m)^module github\.com/kubeflow/trainer(/v\d+)?\s*$'}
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

clusters:
  install:
    workers: 0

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
  s3:
    dockerfile: {context: "builtin:s3"}
    offline:
      packages: {conda: "builtin:s3/packages.txt"}
  initializer-packages:
    offline:
      packages: {conda: "builtin:initializer/packages.txt"}
  dataset-initializer:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: dataset-initializer}}
    replaces: [ghcr.io/kubeflow/trainer/dataset-initializer]
    dockerfile: {file: cmd/initializers/dataset/Dockerfile}
    offline:
      files: &initializer
        base: initializer-packages
        copy: {/app/pkg/initializers: pkg/initializers, /app/opendal.py: "builtin:initializer/opendal.py"}
        env: {PYTHONPATH: /app}
        entrypoint: [python, -m, pkg.initializers.dataset]
  model-initializer:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: model-initializer}}
    replaces: [ghcr.io/kubeflow/trainer/model-initializer]
    dockerfile: {file: cmd/initializers/model/Dockerfile}
    offline:
      files: {<<: *initializer, entrypoint: [python, -m, pkg.initializers.model]}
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
    offline:
      files:
        base: mpi
        copy: {/home/mpiuser/.openmpi/mca-params.conf: "profile:files/mca-params.conf"}
  xgboost-runtime:
    when: {source: {file: manifests/overlays/runtimes/kustomization.yaml, pattern: xgboost-runtime}}
    replaces: [ghcr.io/kubeflow/trainer/xgboost-runtime]
    dockerfile: {file: cmd/runtimes/xgboost/Dockerfile}
    offline:
      packages: {conda: "builtin:xgboost/packages.txt"}
  # With a registry, the nodes pull these two.
  pytorch-runtime:
    replaces: [pytorch/pytorch]
    offline:
      packages: {conda: "builtin:pytorch/packages.txt"}
  jax-runtime:
    when: {source: {file: manifests/base/runtimes/jax_distributed.yaml}}
    replaces: [nvcr.io/nvidia/jax]
    offline:
      packages: {conda: "builtin:jax/packages.txt"}

components:
  trainer:
    images: [controller, jobset]
    kustomize:
      resources: [manifests/overlays/manager]
      patches:
        - when:
            suite: upstream
            source: {file: pkg/features/features.go, pattern: '"TrainJobStatus"'}
          target: {kind: Deployment, name: kubeflow-trainer-controller-manager}
          patch: |
            - {op: add, path: /spec/template/spec/containers/0/args/-, value: --feature-gates=TrainJobStatus=true}
        - when: &status-server
            suite: trainjob
            source: {file: pkg/features/features.go}
          target: {kind: Deployment, name: kubeflow-trainer-controller-manager}
          patch: |
            - {op: add, path: /spec/template/spec/containers/0/args/-, value: --feature-gates=TrainJobStatus=true}
            # The status server of 2.3.0 never stops, so its pod would take 30 s to go.
            - {op: add, path: /spec/template/spec/terminationGracePeriodSeconds, value: 1}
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
            source: {file: pkg/features/features.go, pattern: '"TrainJobStatus"'}
          values:
            manager: {config: {featureGates: {TrainJobStatus: true}}}
        - when: *status-server
          values:
            manager: {config: {featureGates: {TrainJobStatus: true}}}
        # For --upgrade-from. In git, the chart of 2.1.0 gives its image no tag, and that of 2.0 gives latest.
        - when: {source: {file: manifests/overlays/manager/kustomization.yaml, pattern: '(?m)newTag: v2\.1\.0$'}}
          values: {image: {tag: v2.1.0}}
        - when: {source: {file: manifests/overlays/manager/kustomization.yaml, pattern: '(?m)newTag: v2\.0\.1$'}}
          values: {image: {tag: v2.0.1}}
        - when: {source: {file: manifests/overlays/manager/kustomization.yaml, pattern: '(?m)newTag: v2\.0\.0$'}}
          values: {image: {tag: v2.0.0}}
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
    optionalImages:
      [dataset-initializer, model-initializer, torchtune-trainer, mlx-runtime, deepspeed-runtime, xgboost-runtime, pytorch-runtime, jax-runtime]
    kustomize:
      resources: [manifests/overlays/runtimes]
    inChart:
      component: trainer
      values: {runtimes: {defaultEnabled: true}}
      when: {source: {file: charts/kubeflow-trainer/templates/runtimes}}
  # JobSet on its own, as a cluster may have it before Trainer comes.
  jobset:
    images: [jobset]
    kustomize:
      resources: ["https://github.com/kubernetes-sigs/jobset/releases/download/v0.12.0/manifests.yaml"]
    helm:
      chart: oci://registry.k8s.io/jobset/charts/jobset:0.12.0
      namespace: jobset-system
      images:
        jobset: {repository: image.repository, tag: image.tag, pullPolicy: image.pullPolicy}
    probes:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, spec: {}}
  flux-runtime:
    when: {source: {file: examples/flux/flux-runtime.yaml, pattern: flux-distributed}}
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
  trainjob:
    components: [runtimes]
  runtimes:
    images: [tiny]
    components: [runtimes]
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
  mpi:
    images: [mpi]
    components: [runtimes]
    params: {kinds: TrainJob}
  xgboost:
    images: [xgboost]
    components: [runtimes]
    params: {kinds: TrainJob}
  initializers:
    images: [s3, tiny, dataset-initializer, model-initializer]
    components: [runtimes]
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
  resilience:
    images: [tiny]
    components: [trainer]
    params:
      controller: kubeflow-system/kubeflow-trainer-controller-manager
      samples: ["profile:samples/trainjob*.yaml"]
  install:
    images: [tiny]
    clusters: {install: []}
    installs: [trainer, runtimes, jobset]
    params:
      # Helm removes neither the namespace that it made nor what came from a crds folder, which
      # before 2.3 held Trainer's CRDs too. The controllers make their leases themselves.
      leftBy.helm: |
        Namespace kubeflow-system
        CustomResourceDefinition jobsets.jobset.x-k8s.io
        CustomResourceDefinition *.trainer.kubeflow.org
        Lease kubeflow-system/trainer.kubeflow.org
        Lease kubeflow-system/*.jobset.x-k8s.io
  upstream:
    needsCheckout: true
    images: [deepspeed-runtime, xgboost-runtime, pytorch-runtime, jax-runtime]
    components: [runtimes, flux-runtime]
    command:
      run:
        [go, test, ./test/e2e, -v, -vet=off, -count=1, -timeout=0, -ginkgo.v, -ginkgo.no-color, "-ginkgo.skip=$(skip)", "-ginkgo.junit-report=$(junit)"]
      skipOffline:
        with Flux runtime reference: it installs Flux from the published image flux-view-ubuntu
        # Only Trainer 2.0 has this spec.
        with OpenMPI runtime reference: it runs the program in the published image mpi-pi

defaultSuites: [runtimes, jax, pytorch, managedby, trainjob]

knownGaps:
  trainjob-ignores-managedby:
    versions: ">=2.0.0 <2.3.0"
    labels: ["kind:TrainJob"]
    assertion: leaves-alone
    reason: Trainer before 2.3 reconciles a TrainJob whatever its managedBy says.
  mpi-key-refused-from-root:
    versions: ">=2.0.0"
    labels: [mpi]
    assertion: key-accepted
    reason: Trainer mounts the SSH key so that its group may read it, and ssh refuses such a key from its owner, root.
  mpi-key-world-readable:
    versions: "<2.3.0"
    labels: [mpi]
    assertion: key-private
    reason: Trainer before 2.3 mounts the SSH key with mode 644.
  mpi-launcher-starts-early:
    versions: "<2.3.0"
    labels: [mpi]
    assertion: launcher-waits
    reason: The MPI runtimes before 2.3 start the launcher together with the workers.
  trainer-leases-everywhere:
    versions: ">=2.1.0"
    labels: [install, "kind:TrainJob"]
    assertion: leases-namespaced
    reason: Trainer gets its leases through a ClusterRole, so it may change those of any namespace.
  chart-upgrade-conflicts:
    versions: ">=2.3.0"
    labels: [install, "method:helm"]
    assertion: keeps-certificate
    reason: JobSet 0.12's chart blanks the certificate that its controller wrote, so a plain helm upgrade fails on a field conflict.
  chart-cannot-adopt-crds:
    versions: ">=2.3.0"
    labels: [install, "method:helm", "scenario:earlier"]
    assertion: adopts-crds
    reason: The 2.3 chart has its CRDs as templates, and Helm adopts those of an earlier chart only with --take-ownership.
  jobset-selector-changed:
    versions: ">=2.2.0"
    labels: [install, "method:kustomize", "scenario:earlier"]
    assertion: keeps-selector
    reason: JobSet 0.11 changed its Deployment's selector, so an upgrade from Trainer 2.1 or earlier must delete that Deployment.
  # Master says 2.3.0 too. It has had pkg/metrics since these two were fixed there.
  failed-job-runs-again:
    versions: ">=2.2.0 <2.4.0"
    unless: &after-2-3 {source: {file: pkg/metrics/setup.go}}
    labels: [trainjob, "rule:failed-is-final"]
    assertion: no-jobset
    reason: Trainer 2.2 and 2.3 run a failed TrainJob again once its JobSet is deleted.
  counts-unbounded:
    versions: ">=2.2.0 <2.4.0"
    unless: *after-2-3
    labels: ["kind:TrainJob", "rule:counts"]
    assertion: refuses
    reason: Trainer 2.2 and 2.3 take a negative numNodes, and a numProcPerNode below 1.
  immutable-field-added:
    versions: ">=2.2.0"
    labels: [trainjob, "rule:stays-unset"]
    assertion: refuses
    reason: An immutable field of a TrainJob can be added later, since its rule compares only values that are set.
  patch-adds-container:
    versions: ">=2.2.0"
    labels: [trainjob, "rule:unknown-container"]
    assertion: refuses
    reason: The webhook merges a patch before it looks for the patch's containers in the runtime, so it takes any name.
  patch-adds-job:
    versions: ">=2.3.0"
    labels: [trainjob, "rule:unknown-job"]
    assertion: refuses
    reason: The webhook merges a patch before it looks for the patch's jobs in the runtime, so it takes any name.
  last-pod-label-stays:
    versions: ">=2.2.0"
    labels: [trainjob, "rule:last-pod-label"]
    assertion: jobset
    reason: Removing the patch that gave pods their only labels makes an invalid JobSet, so the JobSet is no longer updated.
  job-needs-its-runtime:
    versions: ">=2.3.0"
    labels: [trainjob, "rule:outlives-runtime"]
    assertion: accepts
    reason: The webhook ignores the snapshot, so a TrainJob whose runtime is deleted cannot be resumed.
  runtime-update-unchecked:
    versions: ">=2.2.0"
    labels: [runtimes, "rule:update-trainingruntime"]
    assertion: refuses
    reason: The webhook checks an update of a ClusterTrainingRuntime, but not of a TrainingRuntime.
  no-contract-without-trainer:
    versions: ">=2.2.0"
    labels: [runtimes, "rule:without-trainer"]
    assertion: jobset
    reason: A TrainJob without spec.trainer gets none of its framework's variables.
  resources-need-policy:
    versions: ">=2.3.0"
    labels: [runtimes, "rule:resources-without-policy"]
    assertion: jobset
    reason: resourcesPerNode is dropped if the runtime has no mlPolicy.
  merged-gpus-uncounted:
    versions: ">=2.3.0"
    labels: [runtimes, "rule:merged-gpus"]
    assertion: jobset
    reason: A job that sets any resource keeps the runtime's GPUs, but its processes are counted without them.
  unnamed-port-replaced:
    versions: ">=2.2.0"
    labels: [runtimes, "rule:unnamed-port"]
    assertion: jobset
    reason: The rendezvous port replaces a runtime's port that has no name.
  subdomain-ignored:
    versions: ">=2.2.0"
    labels: [runtimes, "rule:subdomain"]
    assertion: jobset
    reason: PET_MASTER_ADDR ignores the runtime's network.subdomain, so it names no pod.
  mpi-nodes-are-launchers:
    versions: ">=2.2.0"
    labels: [runtimes, "rule:mpi-runtime-nodes"]
    assertion: jobset
    reason: An MPI runtime's numNodes sets the number of launchers, not of workers.
  cache-runtime-takes-no-dataset:
    versions: ">=2.3.0"
    labels: [runtimes, "rule:cache-dataset"]
    assertion: accepts
    reason: The shipped data cache runtime lacks the mount that the webhook asks of a dataset initializer.

unsupported:
  trainjob-api:
    versions: "<2.2.0"
    labels: [trainjob]
    reason: The suite is written for the API that Trainer has from 2.2.
  runtimes-api:
    versions: "<2.2.0"
    labels: [runtimes]
    reason: The suite is written for the API that Trainer has from 2.2.
  since-2-3:
    versions: "<2.3.0"
    labels: ["since:2.3"]
    reason: Trainer does this from 2.3.
  # A release that has one of these features is tested for it even if its CRD has lost the field.
  grace-period:
    versions: "<2.3.0"
    unless: {source: {file: manifests/base/crds/trainer.kubeflow.org_trainjobs.yaml, pattern: terminationGracePeriodSeconds}}
    labels: ["feature:grace-period"]
    reason: The CRD has no terminationGracePeriodSeconds.
  env-injection:
    versions: "<2.3.0"
    unless: {source: {file: manifests/base/crds/trainer.kubeflow.org_trainingruntimes.yaml, pattern: envInjection}}
    labels: ["feature:env-injection"]
    reason: The CRD has no envInjection.
  optimization-job:
    unless: {source: {file: pkg/apis/trainer/v1alpha1/optimizationjob_types.go}}
    labels: ["kind:OptimizationJob"]
    reason: The API has no OptimizationJob.
  leader-election:
    versions: "<2.1.0"
    labels: [leader-election, "kind:TrainJob"]
    reason: Trainer elects a leader from 2.1.
  chart-runtimes:
    versions: "<2.2.0"
    labels: ["runtimes:chart"]
    reason: The chart has runtimes from 2.2.
  xgboost:
    versions: "<2.2.0"
    labels: ["framework:xgboost"]
    reason: Trainer has an XGBoost runtime from 2.2.
  initializers:
    versions: "<2.2.0"
    labels: [initializers]
    reason: Trainer's runtimes claim a volume for their initializers from 2.2.
  jax:
    versions: "<2.2.0"
    labels: ["framework:jax"]
    reason: Trainer has a JAX runtime from 2.2.
  multikueue:
    versions: "<2.2.0"
    labels: [multikueue]
    reason: Kueue 0.17 works with Trainer from 2.2.

parity:
  components: [trainer]
  accepted:
    namespace:
      object: Namespace kubeflow-system
      field: (object)
      chart: (absent)
      overlay: (present)
      reason: Helm creates a release's namespace itself, with --create-namespace.
    manager-command:
      object: &manager Deployment kubeflow-system/kubeflow-trainer-controller-manager
      field: spec.template.spec.containers[manager].command
      chart: /manager
      overlay: (absent)
      reason: /manager is the image's entrypoint.
    manager-log-level:
      object: *manager
      field: spec.template.spec.containers[manager].args[--zap-log-level]
      chart: (absent)
      overlay: "2"
      reason: The chart's manager logs at the default level, so it says less.
    manager-root-filesystem:
      object: *manager
      field: spec.template.spec.containers[manager].securityContext.readOnlyRootFilesystem
      chart: "false"
      overlay: "true"
      reason: A defect of the released chart, whose default manager.securityContext lacks this hardening.
    dataset-initializer-llama-1b: &dataset-initializer
      object: &llama-1b ClusterTrainingRuntime.trainer.kubeflow.org torchtune-llama3.2-1b
      field: spec.template.spec.replicatedJobs[dataset-initializer].template.spec.template.spec.containers[dataset-initializer].image
      chart: ghcr.io/kubeflow/trainer/dataset-initializer
      overlay: ghcr.io/kubeflow/trainer/dataset-initializer:(tag of controller)
      reason: &untagged A defect of the released chart, which gives the initializers no tag, so that pods run the latest ones.
    dataset-initializer-llama-3b: {<<: *dataset-initializer, object: &llama-3b ClusterTrainingRuntime.trainer.kubeflow.org torchtune-llama3.2-3b}
    dataset-initializer-qwen: {<<: *dataset-initializer, object: &qwen ClusterTrainingRuntime.trainer.kubeflow.org torchtune-qwen2.5-1.5b}
    model-initializer-llama-1b: &model-initializer
      object: *llama-1b
      field: spec.template.spec.replicatedJobs[model-initializer].template.spec.template.spec.containers[model-initializer].image
      chart: ghcr.io/kubeflow/trainer/model-initializer
      overlay: ghcr.io/kubeflow/trainer/model-initializer:(tag of controller)
      reason: *untagged
    model-initializer-llama-3b: {<<: *model-initializer, object: *llama-3b}
    model-initializer-qwen: {<<: *model-initializer, object: *qwen}
    # The rest are between JobSet's own chart and its own manifests.
    jobset-editor-role: &jobset-role
      object: ClusterRole jobset-jobset-editor-role
      field: (object)
      chart: (present)
      overlay: (absent)
      reason: A role for administrators to hand out. Nothing binds it.
    jobset-viewer-role: {<<: *jobset-role, object: ClusterRole jobset-jobset-viewer-role}
    jobset-ca-injection:
      object: &jobset-crd CustomResourceDefinition jobsets.jobset.x-k8s.io
      field: metadata.annotations[cert-manager.io/inject-ca-from]
      chart: (absent)
      overlay: $(CERTIFICATE_NAMESPACE)/$(CERTIFICATE_NAME)
      reason: A placeholder that is never filled in. Neither side uses cert-manager.
    jobset-conversion: &jobset-conversion
      object: *jobset-crd
      field: spec.conversion.strategy
      chart: None
      overlay: Webhook
      reason: The CRD has one version, so nothing is ever converted.
    jobset-conversion-webhook:
      <<: *jobset-conversion
      field: spec.conversion.webhook
      chart: (absent)
      overlay: '{"clientConfig":{"service":{"name":"jobset-webhook-service","namespace":"kubeflow-system","path":"/convert","port":443}}... (sha256 010f1c795d71)'
    jobset-client-limits: &jobset-default
      object: &jobset Deployment kubeflow-system/jobset-controller-manager
      field: spec.template.spec.containers[manager].files[/controller_manager_config.yaml].clientConnection
      chart: '{"burst":500,"qps":500}'
      overlay: (absent)
      reason: The chart spells out the controller's default.
    jobset-secret-name:
      <<: *jobset-default
      field: spec.template.spec.containers[manager].files[/controller_manager_config.yaml].internalCertManagement.webhookSecretName
      chart: jobset-webhook-server-cert
    jobset-service-name:
      <<: *jobset-default
      field: spec.template.spec.containers[manager].files[/controller_manager_config.yaml].internalCertManagement.webhookServiceName
      chart: jobset-webhook-service
    jobset-health-port:
      object: *jobset
      field: spec.template.spec.containers[manager].ports[8081/TCP]
      chart: '{"containerPort":8081,"protocol":"TCP"}'
      overlay: (absent)
      reason: Both sides probe 8081 by number, which needs no declared port.
    jobset-cpu-limit:
      object: *jobset
      field: spec.template.spec.containers[manager].resources.limits.cpu
      chart: "2"
      overlay: (absent)
      reason: Only the chart caps the controller, at four times the CPU that both request.
    jobset-grace-period:
      object: *jobset
      field: spec.template.spec.terminationGracePeriodSeconds
      chart: "30"
      overlay: "10"
      reason: The chart keeps Kubernetes' default. It only bounds how long a stopping controller may take.
    jobset-blank-ca-crt: &jobset-blank
      object: Secret kubeflow-system/jobset-webhook-server-cert
      field: data[ca.crt]
      chart: (present)
      overlay: (absent)
      reason: A defect of JobSet's chart. The controller overwrites this blank key, and a Helm upgrade then conflicts on it.
    jobset-blank-ca-key: {<<: *jobset-blank, field: "data[ca.key]"}
    jobset-blank-tls-crt: {<<: *jobset-blank, field: "data[tls.crt]"}
    jobset-blank-tls-key: {<<: *jobset-blank, field: "data[tls.key]"}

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

# The scheduler of scheduler-plugins, beside the cluster's own, with the name that Kubeflow's
# operators expect. Its roles are the built-in scheduler's and those of all-in-one.yaml.
apiVersion: v1
kind: ServiceAccount
metadata: {name: scheduler-plugins-scheduler, namespace: scheduler-plugins}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: scheduler-plugins-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects: [{kind: ServiceAccount, name: scheduler-plugins-scheduler, namespace: scheduler-plugins}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: scheduler-plugins-scheduler-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects: [{kind: ServiceAccount, name: scheduler-plugins-scheduler, namespace: scheduler-plugins}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: scheduler-plugins-scheduler-podgroups}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler:plugins"}
subjects: [{kind: ServiceAccount, name: scheduler-plugins-scheduler, namespace: scheduler-plugins}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: scheduler-plugins-scheduler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: scheduler-plugins-scheduler, namespace: scheduler-plugins}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scheduler-config, namespace: scheduler-plugins}
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection: {leaderElect: false}
    profiles:
      - schedulerName: scheduler-plugins-scheduler
        plugins:
          multiPoint:
            enabled: [{name: Coscheduling}]
            disabled: [{name: PrioritySort}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduler-plugins-scheduler, namespace: scheduler-plugins}
spec:
  selector:
    matchLabels: {app: scheduler-plugins-scheduler}
  template:
    metadata:
      labels: {app: scheduler-plugins-scheduler}
    spec:
      serviceAccountName: scheduler-plugins-scheduler
      containers:
        - name: scheduler
          image: registry.k8s.io/scheduler-plugins/kube-scheduler:v0.34.7
          command: [/bin/kube-scheduler, --config=/etc/scheduler/config.yaml]
          readinessProbe:
            httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
          volumeMounts: [{name: config, mountPath: /etc/scheduler}]
      volumes: [{name: config, configMap: {name: scheduler-config}}]

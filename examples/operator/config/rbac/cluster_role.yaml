apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: task-controller
rules:
  - apiGroups: [example.com]
    resources: [tasks]
    verbs: [list, watch]
  - apiGroups: [example.com]
    resources: [tasks/status, tasks/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # The certificate rotator watches all webhook configurations, and writes its CA into ours.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [task-validation]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: task-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: task-controller}
subjects:
  - {kind: ServiceAccount, name: task-controller}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: task-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: task-controller
rules:
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # The webhook's certificate.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [task-webhook-cert]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: task-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: task-controller}
subjects:
  - {kind: ServiceAccount, name: task-controller}

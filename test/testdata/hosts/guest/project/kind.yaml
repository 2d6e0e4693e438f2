kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# Under emulation, a healthy control plane can miss its liveness probes.
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: no-liveness.yaml, containerPath: /kind/patches/kube-apiserver1+json.yaml}
      - {hostPath: no-liveness.yaml, containerPath: /kind/patches/etcd1+json.yaml}
      - {hostPath: no-liveness.yaml, containerPath: /kind/patches/kube-controller-manager1+json.yaml}
      - {hostPath: no-liveness.yaml, containerPath: /kind/patches/kube-scheduler1+json.yaml}

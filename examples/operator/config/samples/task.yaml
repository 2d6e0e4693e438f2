apiVersion: example.com/v1alpha1
kind: Task
metadata:
  name: sample
spec:
  # Kubernetes' own idle container, which runs until the Task is deleted.
  image: registry.k8s.io/pause:3.10

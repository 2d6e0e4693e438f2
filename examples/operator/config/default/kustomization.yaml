apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: task-system
resources:
  - ../crd
  - ../rbac
  - ../manager
  - ../webhook

#!/bin/sh
set -eu
kubectl create namespace team
rule=$(kubectl get clusterrole kueue-manager-role --output jsonpath='{range .rules[*]}{.resources}{"\n"}{end}' | grep -n '"localqueues/status"' | cut -d : -f 1)
kubectl patch clusterrole kueue-manager-role --type json --patch "[{\"op\": \"remove\", \"path\": \"/rules/$((rule - 1))\"}]"
kubectl create -f - <<YAML
{"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "LocalQueue", "metadata": {"name": "jobs", "namespace": "team"}, "spec": {"clusterQueue": "absent"}}
YAML
kubectl wait --namespace team localqueue/jobs --for condition=Active=false --timeout 25s

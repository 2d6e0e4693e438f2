#!/bin/sh
# Stands in for kindnetd in Kind's own DaemonSet: it writes the CNI configuration, masquerades what
# leaves the cluster, and routes to the other nodes' pods. It enforces no NetworkPolicy.
set -eu
export KUBERNETES_SERVICE_HOST="${CONTROL_PLANE_ENDPOINT%:*}" KUBERNETES_SERVICE_PORT="${CONTROL_PLANE_ENDPOINT##*:}"

masquerade() { iptables --wait --table nat "$1" POSTROUTING --source "$POD_SUBNET" ! --destination "$POD_SUBNET" --jump MASQUERADE; }
masquerade --check 2>/dev/null || masquerade --append

kubectl get nodes --watch --output 'jsonpath={.spec.podCIDR} {.status.addresses[?(@.type=="InternalIP")].address}{"\n"}' |
  while read -r range address; do
    if [ -z "$address" ]; then
      continue
    elif [ "$address" != "$HOST_IP" ]; then
      ip route replace "$range" via "$address"
    elif [ ! -e /etc/cni/net.d/10-kindnet.conflist ]; then
      printf '{"cniVersion": "0.3.1", "name": "kindnet", "plugins": [
        {"type": "ptp", "ipMasq": false, "ipam": {
          "type": "host-local", "dataDir": "/run/cni-ipam-state", "routes": [{"dst": "0.0.0.0/0"}], "ranges": [[{"subnet": "%s"}]]}},
        {"type": "portmap", "capabilities": {"portMappings": true}}]}\n' "$range" >/etc/cni/net.d/draft
      mv /etc/cni/net.d/draft /etc/cni/net.d/10-kindnet.conflist
    fi
  done

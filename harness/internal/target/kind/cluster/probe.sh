#!/bin/bash
# probe.sh CONTAINER PORT PEER... runs on a node. From the container's network, and with its
# resolver, it looks up a Service and connects to each peer. It needs nothing in the container.
set -euo pipefail
container=$1 port=$2
shift 2

fail() {
  echo "$*"
  exit 1
}

pid=$(crictl inspect --output go-template --template '{{.info.pid}}' "$container")
resolver=$(mktemp)
trap 'rm "$resolver"' EXIT
cat "/proc/$pid/root/etc/resolv.conf" >"$resolver"

for peer; do
  # shellcheck disable=SC2016 # the inner shell expands its arguments
  nsenter --target "$pid" --net timeout 2 bash -c ': </dev/tcp/$0/$1' "$peer" "$port" ||
    fail "cannot connect to the pod at $peer on another node"
  # An API server calls a webhook in this way.
  # shellcheck disable=SC2016
  timeout 2 bash -c ': </dev/tcp/$0/$1' "$peer" "$port" ||
    fail "can connect to the pod at $peer, but the node itself cannot; Podman needs a default route for that"
done
# shellcheck disable=SC2016
RES_OPTIONS='timeout:1 attempts:1' nsenter --target "$pid" --net unshare --mount \
  sh -c 'mount --bind "$0" /etc/resolv.conf && getent hosts kubernetes.default.svc' "$resolver" >/dev/null ||
  fail "cannot look up kubernetes.default.svc"

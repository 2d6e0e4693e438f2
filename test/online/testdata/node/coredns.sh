#!/bin/sh
# Runs CoreDNS 1.8 on kubeadm's Corefile, less the one option that it lacks.
set -eu
[ "$*" = "-conf /etc/coredns/Corefile" ] || exec /usr/local/bin/coredns "$@"
while read -r line; do
  case $line in
  disable\ *) ;;
  *) echo "$line" ;;
  esac
done </etc/coredns/Corefile >/dev/shm/Corefile
exec /usr/local/bin/coredns -conf /dev/shm/Corefile

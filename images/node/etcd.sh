#!/bin/sh
# kubeadm 1.34 writes flags for etcd 3.6. Debian has 3.5, where two of them are still experimental.
for flag; do
  shift
  case $flag in
  --feature-gates=InitialCorruptCheck=true) flag=--experimental-initial-corrupt-check=true ;;
  --watch-progress-notify-interval=*) flag=--experimental-${flag#--} ;;
  esac
  set -- "$@" "$flag"
done
exec /usr/bin/etcd "$@"

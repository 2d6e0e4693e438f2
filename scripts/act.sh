#!/usr/bin/env bash
# Runs act, at a pinned version, with jobs on this machine and none of its own use of the network.
# Usage: scripts/act.sh [ARG...]
set -euo pipefail

version=0.2.87
tools=${XDG_CACHE_HOME:-$HOME/.cache}/trainyard-act/$version
if [ ! -e "$tools/.complete" ]; then
  rm -rf "$tools"
  if ! log=$(micromamba create --yes --prefix "$tools" --override-channels --channel conda-forge "act=$version" 2>&1); then
    printf 'act: could not install act %s with micromamba:\n%s\n' "$version" "$log" >&2
    exit 3
  fi
  touch "$tools/.complete"
fi
ACT_DISABLE_VERSION_CHECK=1 exec "$tools/bin/act" --platform ubuntu-24.04=-self-hosted --no-cache-server "$@"

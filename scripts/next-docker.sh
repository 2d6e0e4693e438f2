#!/usr/bin/env bash
# Unpacks the Docker, buildx and containerd of Debian testing into the user's cache, and prints the
# folder that has their programs. It installs nothing, and leaves apt's own lists alone.
# Usage: PATH=$(scripts/next-docker.sh):$PATH go test ...
set -euo pipefail

tools=${XDG_CACHE_HOME:-$HOME/.cache}/trainyard-next-docker
if [ ! -d "$tools" ]; then
  # shellcheck disable=SC2016 # apt expands the field
  mirror=${E2E_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
  mkdir -p "$(dirname "$tools")"
  draft=$(mktemp -d "$tools.XXXXXX")
  trap 'rm -rf "$draft"' EXIT
  cd "$draft"
  mkdir -p lists/partial cache bin
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror testing main" >sources.list
  apt=(apt-get -qq -o "Dir::Etc::sourcelist=$draft/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State::lists=$draft/lists"
    -o "Dir::Cache=$draft/cache" -o "APT::Sandbox::User=$(id -un)")
  if ! log=$("${apt[@]}" update 2>&1 && "${apt[@]}" download docker.io docker-cli docker-buildx containerd 2>&1); then
    printf 'Could not download Docker from Debian testing:\n%s\n' "$log" >&2
    exit 3
  fi
  for package in *.deb; do
    dpkg-deb --extract "$package" .
  done
  # runc stays the machine's own, since that of testing needs a newer C library.
  mv usr/sbin/{dockerd,docker-proxy} usr/bin/{docker,containerd,containerd-shim-runc-v2,ctr} usr/libexec/docker/cli-plugins/docker-buildx bin
  mv -T bin "$tools"
fi
echo "$tools"

#!/usr/bin/env bash
# Writes an archive of e2e-runner for each target, and their checksums.txt.
# Usage: scripts/release.sh DIR [OS/ARCH...]. VERSION names the release; the default is git's description.
set -euo pipefail

all=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
refuse() {
  echo "release: $*" >&2
  exit 2
}

[ $# -gt 0 ] || refuse "usage: $0 DIR [OS/ARCH...]"
out=$1
shift
[ $# -gt 0 ] || set -- "${all[@]}"
for target in "$@"; do
  printf '%s\n' "${all[@]}" | grep -Fx -- "$target" >/dev/null || refuse "unknown target '$target'; choose from: ${all[*]}"
done
root=$(cd "$(dirname "$0")/.." && pwd)
version=${VERSION:-$(git -C "$root" describe --tags --always --dirty)}
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]] || refuse "the version '$version' cannot be part of a file's name"

mkdir -p -- "$out"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
archives=()
for target in "$@"; do
  echo "Building $target" >&2
  GOOS=${target%/*} GOARCH=${target#*/} CGO_ENABLED=0 go build -C "$root" -trimpath -o "$stage/e2e-runner" \
    -ldflags="-s -w -X github.com/trainyard-ci/trainyard/harness/cli.releaseVersion=$version" ./cmd/e2e-runner
  archive=e2e-runner_${version}_${target/\//_}.tar.gz
  tar -cz -C "$stage" e2e-runner -C "$root" LICENSE docs >"$out/$archive"
  archives+=("$archive")
done

# macOS has shasum in place of sha256sum.
command -v sha256sum >/dev/null || sha256sum() { shasum -a 256 "$@"; }
cd -- "$out"
sha256sum "${archives[@]}" | tee checksums.txt

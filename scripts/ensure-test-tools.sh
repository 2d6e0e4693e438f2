#!/usr/bin/env bash
# Makes sure that the tests have their tools. As root on Debian it installs Debian's packages. What is
# still missing goes in bin/tools, which must come first on PATH. That takes Docker and a registry, but not root.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/debian.sh
. scripts/debian.sh

tools=$PWD/bin/tools
toolbox=trainyard.local/toolbox
gcc=gcc=14

has() { command -v "$1" >/dev/null; }
is_root() { [ "$(id -u)" = 0 ]; }
has_browser() { has chromium || has chromium-browser || has google-chrome; }

build_toolbox() {
  [ -z "${built:-}" ] || return 0
  echo "Preparing the image $toolbox, with the tools that this machine or user lacks." >&2
  if ! docker build --quiet --network=host --tag="$toolbox" scripts/toolbox >/dev/null; then
    echo "The image could not be built. It needs Docker Hub and a Debian mirror. Without a registry, run the tests as root on Debian." >&2
    exit 3
  fi
  built=1
}

in_container() {
  build_toolbox
  for program; do ln -s "$PWD/scripts/toolbox/run" "$tools/$program"; done
}

if [ "$(uname)" != Linux ]; then
  echo "The whole of the tests runs only on Linux. Here, run: go test -short ./..." >&2
  exit 3
fi
mkdir -p "$tools"
# The machine may have gained a tool since the last time.
find "$tools" -type l -delete
PATH=$tools:$PATH

if is_debian_root; then
  apt_install mmdebstrap debian-archive-keyring
  has_browser || apt_install chromium
  knows_debian_mirror || apt_update
fi

# Some tests start an engine of their own. They do so in the toolbox if they cannot here.
{ is_root && has dockerd && has containerd; } || build_toolbox
{ has apt-get && knows_debian_mirror; } || in_container apt-get apt-config
{ is_root && has mmdebstrap && [ -e /usr/share/keyrings/debian-archive-keyring.gpg ]; } || in_container mmdebstrap
has_browser || in_container chromium

if ! has micromamba; then
  build_toolbox
  docker run --rm --log-driver=none --network=none "$toolbox" cat /usr/local/bin/micromamba >"$tools/micromamba.new"
  chmod +x "$tools/micromamba.new"
  mv "$tools/micromamba.new" "$tools/micromamba"
fi

# The race detector needs a C compiler.
if ! has gcc; then
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/trainyard-test/${gcc/=/-}
  if [ ! -e "$prefix/.complete" ]; then
    echo "Installing $gcc from conda-forge in $prefix" >&2
    rm -rf "$prefix"
    # What it links must run with this machine's C library, which may be older than conda-forge's default.
    sysroot=sysroot_linux-$(uname -m | sed s/x86_64/64/)=2.28
    micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$gcc" "$sysroot" >/dev/null || exit 3
    touch "$prefix/.complete"
  fi
  ln -s "$prefix/bin/gcc" "$tools/gcc"
fi

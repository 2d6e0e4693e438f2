#!/usr/bin/env bash
# Makes sure that the tools for --offline are there: mmdebstrap, Debian's keys, a Debian mirror and
# micromamba. As root on Debian it installs the Debian packages; for what it cannot install, it
# says what is needed and exits 3.
set -euo pipefail
# shellcheck source=scripts/debian.sh
. "$(dirname "$0")/debian.sh"

status=0
missing() {
  echo "$*" >&2
  status=3
}

knows_mirror() {
  [ -n "${E2E_DEBIAN_MIRROR:-}" ] || [ -n "$(apt-get indextargets 'Label: Debian')" ]
}

if ! command -v apt-get >/dev/null; then
  echo "Images can be made without a registry only on a machine with apt, such as Debian. Use a registry: --offline=false." >&2
  exit 3
fi

if is_debian_root; then
  apt_install mmdebstrap debian-archive-keyring
  knows_mirror || apt_update
fi

if ! command -v mmdebstrap >/dev/null || [ ! -e /usr/share/keyrings/debian-archive-keyring.gpg ]; then
  missing "Install mmdebstrap: sudo apt-get install mmdebstrap debian-archive-keyring uidmap"
fi
knows_mirror ||
  missing "apt knows of no Debian mirror. On Debian, run apt-get update. Elsewhere, set E2E_DEBIAN_MIRROR to a mirror's address."
command -v micromamba >/dev/null ||
  missing "Install micromamba 2 or later and put it on PATH. Debian does not package it."
exit "$status"

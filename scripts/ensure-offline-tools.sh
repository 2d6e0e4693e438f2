#!/usr/bin/env bash
# Makes sure that the tools for --offline are there: mmdebstrap, Debian's keys, a Debian mirror and
# micromamba. As root on Debian it installs the Debian packages; for what it cannot install, it
# says what is needed and exits 3. With --if-offline ARG..., it does so only if the runner would go
# offline with those arguments.
set -euo pipefail
# shellcheck source=scripts/debian.sh
. "$(dirname "$0")/debian.sh"

# The built runner decides. The example's plan fetches nothing, and none of the user's flags is meant for it.
goes_offline_unasked() (
  cd "$(dirname "$0")/.."
  for variable in "${!E2E_@}"; do
    [ "$variable" = E2E_CACHE_DIR ] || unset "$variable"
  done
  [[ $(bin/e2e-runner plan --source examples/operator --output json 2>/dev/null) == *'"offline": true'* ]]
)

goes_offline() {
  case " $* " in
    *" --offline=false "*) return 1 ;;
    *" --offline "* | *" --offline=true "*) return 0 ;;
  esac
  case ${E2E_OFFLINE:-} in
    "") goes_offline_unasked ;;
    0 | [fF]*) return 1 ;;
  esac
}
if [ "${1:-}" = --if-offline ] && ! goes_offline "$@"; then
  exit 0
fi

status=0
missing() {
  echo "$*" >&2
  status=3
}

if ! command -v apt-get >/dev/null; then
  echo "Images can be made without a registry only on a machine with apt, such as Debian. Use a registry: --offline=false." >&2
  exit 3
fi

if is_debian_root; then
  apt_install mmdebstrap debian-archive-keyring
  knows_debian_mirror || apt_update
fi

if ! command -v mmdebstrap >/dev/null || [ ! -e /usr/share/keyrings/debian-archive-keyring.gpg ]; then
  missing "Install mmdebstrap: sudo apt-get install mmdebstrap debian-archive-keyring uidmap"
fi
knows_debian_mirror ||
  missing "apt knows of no Debian mirror. On Debian, run apt-get update. Elsewhere, set E2E_DEBIAN_MIRROR to a mirror's address."
command -v micromamba >/dev/null ||
  missing "Install micromamba 2 or later and put it on PATH. Debian does not package it."
exit "$status"

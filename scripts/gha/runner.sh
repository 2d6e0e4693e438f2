# shellcheck shell=bash
# What the scripts here share. They are run from the top of a Training Operator checkout.

# runner ARG... becomes the e2e-runner on PATH or, without one, one built from this repository.
runner() {
  [ -n "${E2E_CONFIG:-}" ] || [ -e e2e.yaml ] || export E2E_PROFILE=${E2E_PROFILE:-training-operator}
  if ! command -v e2e-runner >/dev/null; then
    local root
    root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
    GOTOOLCHAIN=auto make --silent -C "$root" build >&2
    PATH=$root/bin:$PATH
  fi
  exec e2e-runner "$@"
}

#!/usr/bin/env bash
# The steps of the actions beside this file. Inputs come as INPUT_* variables, and stay text.
set -euo pipefail

# GitHub unpacks the whole repository at the ref that the workflow names.
root=$(cd "$(dirname "$0")/../.." && pwd)

# output NAME VALUE sets an output of the step.
output() {
  local end=end-$RANDOM$RANDOM$RANDOM
  printf '%s<<%s\n%s\n%s\n' "$1" "$end" "$2" "$end" >>"$GITHUB_OUTPUT"
}

# An input that is empty leaves its flag to any E2E_* variable of the workflow.
inputs_to_flags() {
  local input
  for input in "${!INPUT_E2E_@}"; do
    [ -z "${!input}" ] || export "${input#INPUT_}=${!input}"
  done
}

# run_with_list COMMAND LIST becomes the runner, since GitHub signals only the step's own process.
run_with_list() {
  local words
  IFS=$' \t\r\n' read -rd '' -a words <<<"${2//,/ }" || true
  # After --, run would hand these to the suites' programs.
  if [ "$1" = run ] && [[ ${words[0]:-} == -* ]]; then
    echo "error: the input suites starts with a flag, not with the name of a suite" >&2
    exit 2
  fi
  exec "$PROGRAM" "$1" -- "${words[@]}"
}

# download_release DIR puts there the program of the release that the ref names. It fails if there is
# none to be had, and ends the step if the archive is not the one that the release lists.
download_release() {
  local tag=${ACTION_REF:-} arch archive url files want
  tag=${tag#refs/tags/}
  [[ $tag =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[A-Za-z0-9.-]+)?$ && -n ${ACTION_REPOSITORY:-} ]] || return 1
  case $(uname -sm) in
    "Linux x86_64") arch=amd64 ;;
    "Linux aarch64") arch=arm64 ;;
    *) return 1 ;;
  esac
  archive=e2e-runner_${tag}_linux_$arch.tar.gz
  url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$tag
  files=$(mktemp -d "$RUNNER_TEMP/trainyard-release-XXXXXX") || return 1
  if ! fetch "$url/checksums.txt" "$files/checksums.txt" || ! fetch "$url/$archive" "$files/$archive"; then
    echo "::warning::The release $tag could not be downloaded, so e2e-runner is built from its source."
    return 1
  fi
  want=$(awk -v archive="$archive" '$2 == archive { print $1 }' "$files/checksums.txt")
  if [ "$(sha256sum <"$files/$archive")" != "$want  -" ]; then
    echo "::error::$archive does not match the checksums.txt of its release."
    exit 3
  fi
  { tar -xzf "$files/$archive" -C "$files" e2e-runner && mkdir -p "$1" && mv "$files/e2e-runner" "$1"; } || exit 3
  rm -rf "$files"
  echo "Downloaded $archive, which matches its checksum."
}

# fetch URL FILE
fetch() {
  curl --fail --silent --show-error --location --connect-timeout 10 --max-time 300 --retry 3 --retry-max-time 120 --output "$2" "$1"
}

# The key is made from the sources, because the ref may be a branch that has moved.
locate() {
  local digest key dir
  digest=$(cd "$root" && find go.mod go.sum cmd harness images suites -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
  key=trainyard-runner-$(uname -s)-$(uname -m)-${digest:0:32}
  dir=$RUNNER_TEMP/$key
  output key "$key"
  output program "$dir/e2e-runner"
  [ -x "$dir/e2e-runner" ] || download_release "$dir" || output missing true
  echo "$dir" >>"$GITHUB_PATH"
}

# Any Go since 1.21 fetches the toolchain that go.mod asks for, so the job's own Go stays as it is.
build() {
  if ! command -v go >/dev/null; then
    echo "::error::Building e2e-runner takes Go 1.21 or later. Add actions/setup-go before this action."
    exit 3
  fi
  # setup-go saves the job's Go caches under the caller's key, and a hosted machine keeps nothing else.
  if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
    own=$(mktemp -d "$RUNNER_TEMP/trainyard-go-XXXXXX")
    trap 'chmod -R u+w "$own" && rm -rf "$own"' EXIT
    export GOCACHE=$own/build GOMODCACHE=$own/mod
  fi
  GOTOOLCHAIN=auto GOWORK=off GOOS='' GOARCH='' CGO_ENABLED=0 GOGC=400 \
    go build -C "$root" -mod=readonly -trimpath -buildvcs=false -ldflags='-s -w' \
    '-gcflags=all=-dwarf=false -l' '-gcflags=std=-dwarf=false' '-gcflags=work=-dwarf=false' \
    -gcflags=github.com/klauspost/compress/...=-dwarf=false -o "$PROGRAM" ./cmd/e2e-runner
}

# The names are chosen here, so that later steps have them even if the runner is killed.
run() {
  [ -n "${E2E_KUBECONFIG:-}" ] || export E2E_CLUSTER=${E2E_CLUSTER:-e2e-$RANDOM$RANDOM}
  # Left to itself, the runner would test a release if it did not recognise the workspace.
  [ -n "${E2E_RELEASE:-}" ] || export E2E_SOURCE=${E2E_SOURCE:-$GITHUB_WORKSPACE}
  export E2E_ARTIFACTS=${E2E_ARTIFACTS:-$(mktemp -d "$RUNNER_TEMP/e2e-artifacts-XXXXXX")}
  output cluster "${E2E_CLUSTER:-}"
  output artifacts "$E2E_ARTIFACTS"
  run_with_list run "$INPUT_SUITES"
}

# A run writes its report before it tears down, and the step summary only after.
finish_killed_run() {
  [ ! -f "$E2E_ARTIFACTS/summary.md" ] || cat "$E2E_ARTIFACTS/summary.md" >>"$GITHUB_STEP_SUMMARY"
  # On an existing cluster, down would also remove what other runs kept. The next run cleans up there.
  [ -z "${E2E_KUBECONFIG:-}" ] || return 0
  [[ ${E2E_KEEP:-} == [1tT]* ]] || exec "$PROGRAM" down
}

# Without the input onto, the branches are those of every label, so that no run drops another's verdict.
cherry_pick() {
  local revisions branches label
  IFS=$' \t\r\n' read -rd '' -a revisions <<<"$INPUT_REV" || true
  if [ "${GITHUB_EVENT_NAME:-}" = pull_request_target ]; then
    echo "::error::Call this workflow on pull_request. On pull_request_target, the code that it runs could write the base branch's caches."
    exit 2
  fi
  if [ ${#revisions[@]} = 0 ]; then
    echo "::error::The event ${GITHUB_EVENT_NAME:-} names no commit to pick, so this workflow needs the input rev."
    exit 2
  fi
  IFS=$' \t\r\n' read -rd '' -a branches <<<"$INPUT_ONTO" || true
  if [ ${#branches[@]} = 0 ]; then
    while IFS= read -r label; do
      [[ $label != cherry-pick/* ]] || branches+=("${label#cherry-pick/}")
    done <<<"$INPUT_LABELS"
  fi
  exec "$PROGRAM" cherry-pick "${branches[@]/#/--onto=}" -- "${revisions[@]}"
}

inputs_to_flags
case $1 in
  locate | build | run | finish_killed_run | cherry_pick) "$1" ;;
  load) run_with_list load "$INPUT_IMAGES" ;;
  *) exit 2 ;;
esac

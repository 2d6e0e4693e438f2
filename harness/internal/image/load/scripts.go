package load

import (
	_ "embed"

	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
)

// The scripts that run in a node. Each exec costs tens of milliseconds, so one script does several
// things. Names reach them only as arguments.

var prelude = unpacked.Shell + `snapshotter=$(setting '\s*snapshotter')
export CONTAINERD_NAMESPACE=k8s.io CONTAINERD_SNAPSHOTTER=${snapshotter:-overlayfs}
`

// stateScript prints what parseState reads.
const stateScript = `
stat --file-system --format '%a %S' /var/lib/containerd
if [[ -e $store/lock ]] && can_link; then
  echo store mounted
  list_layers
fi
for folder in /var/lib/containerd/$snapshots/*/fs; do
  if [[ -L $folder ]] && ! is_whole "$folder/.." && [[ -L $folder ]]; then echo link broken; fi
done
ctr images ls --quiet
ctr snapshots ls
crictl --timeout 1m images --output json
`

// importScript makes the links that its arguments name, and imports standard input.
//
//go:embed import.sh
var importScript string

// changeScript takes pairs of a verb and its arguments, which hold no spaces but those between them.
const changeScript = `
set -f
while (($#)); do
  case $1 in
  tag) ctr images tag --force $2 ;;
  remove) ctr images rm $2 ;;
  discard) crictl --timeout 1m rm $2 2>/dev/null || true ;; # The kubelet may be removing them too.
  collect) ctr leases create --expires 1m --id "$2" && ctr leases delete --sync "$2" ;;
  esac >/dev/null
  shift 2
done
set +f
`

// unpackingScript prints something that changes for as long as a layer is being unpacked.
const unpackingScript = `ctr snapshots usage -b | sed -n '/^extract-/p'`

const containersScript = `crictl --timeout 1m ps --all --output json`

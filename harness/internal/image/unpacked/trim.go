package unpacked

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// ErrBusy says that the store stayed as it is, because another process is at work on it.
var ErrBusy = errors.New("the store of unpacked layers is in use")

// inventoryScript reads the links in each node's /var volume, which works for a stopped node too.
// Its arguments are the names of the store's volume, which shows that volumes can be seen, and of those.
const inventoryScript = `
ls "/volumes/$1/_data/lock" >/dev/null
list_layers
find $store/layers -mindepth 2 -maxdepth 2 -name size -printf 'time %P %T@\n' | sed s,/size,,
for volume in "${@:2}"; do
  for folder in "/volumes/$volume/_data/lib/containerd/$snapshots"/*/fs; do
    if [[ -L $folder ]] && target=$(readlink "$folder"); then target=${target%/fs}; echo "used ${target##*/}"; fi
  done
done
`

// TrimOptions say which layers may go. One that a node links to never does.
type TrimOptions struct {
	// Limit is the size to get down to, the least recently used layers first.
	Limit int64
	// LastUse has times by chain ID. Nodes cannot write, so the store knows only when a layer was unpacked.
	LastUse map[string]time.Time
	DryRun  bool
}

// TrimIfOver is Trim, if the store was over the limit when it was last measured and nobody else is at work.
func (s *Store) TrimIfOver(ctx context.Context, limit int64, lastUse func() map[string]time.Time) error {
	s.mu.Lock()
	image, size := s.image, s.size
	s.mu.Unlock()
	if size <= limit {
		return nil
	}
	_, err := s.trim(ctx, image, TrimOptions{Limit: limit, LastUse: lastUse()})
	if errors.Is(err, ErrBusy) {
		return nil
	}
	return err
}

// Trim returns the bytes that it has freed. It leaves a volume that this cache has never used.
func (s *Store) Trim(ctx context.Context, options TrimOptions) (freed int64, err error) {
	if ours, err := s.isOurs(ctx); err != nil || !ours {
		return 0, err
	}
	return s.trim(ctx, s.readRecord().Image, options)
}

func (s *Store) isOurs(ctx context.Context) (bool, error) {
	volume, err := s.Volume(ctx)
	return volume.ID != "" && volume.ID == s.readRecord().Volume, err
}

// Remove removes the volume unless a container has it, and reports whether it did or would.
func (s *Store) Remove(ctx context.Context, dryRun bool) (bool, error) {
	if ours, err := s.isOurs(ctx); err != nil || !ours {
		return false, err
	}
	if _, users, err := s.users(ctx); err != nil || len(users) > 0 || dryRun {
		return err == nil && len(users) == 0, err
	}
	gone, err := s.engine.RemoveVolume(ctx, s.volume)
	if gone {
		_ = os.Remove(s.recordFile()) // If it stays, it names a volume that is no more.
	}
	return gone, err
}

// users returns the volume's path, and the nodes that mount it, running or not.
func (s *Store) users(ctx context.Context) (string, []engine.Node, error) {
	volume, err := s.Volume(ctx)
	if err != nil || volume.Path == "" {
		return "", nil, err
	}
	nodes, err := s.engine.AllNodes(ctx)
	// An engine in a VM may report the path under a prefix of its own.
	return volume.Path, slices.DeleteFunc(nodes, func(n engine.Node) bool { return !strings.HasSuffix(n.Mounts[Dir], volume.Path) }), err
}

// trim does nothing if Docker has no image left to run a session in.
func (s *Store) trim(ctx context.Context, image string, options TrimOptions) (freed int64, err error) {
	dir, nodes, err := s.users(ctx)
	if err != nil || dir == "" {
		return 0, err
	}
	if len(nodes) > 0 {
		image = nodes[0].Image
	}
	if _, found, err := s.engine.ImageID(ctx, image); err != nil || !found {
		return 0, err
	}
	// Mounted by its name, a node's volume would be in use, and stay behind if the node were deleted now.
	session, err := s.start(ctx, image, "trim", map[string]string{"/volumes": path.Join(dir, "../..")})
	if err != nil {
		return 0, err
	}
	defer func() {
		session.Close()
		err = errors.Join(err, s.Wait(ctx))
	}()
	if session.sidecar.Said != "ready" {
		return 0, ErrBusy
	}
	// No node can link while we have the lock, so this list has all that did.
	if _, nodes, err = s.users(ctx); err != nil {
		return 0, err
	}
	volumes := []string{s.volume}
	for _, node := range nodes {
		volumes = append(volumes, node.Mounts["/var"])
	}
	inventory, err := session.run(ctx, nil, inventoryScript, volumes...)
	if err != nil {
		return 0, err
	}
	going, freed := choose(string(inventory), options)
	if len(going) > 0 && !options.DryRun {
		// Each layer leaves in one step. The session deletes its files when it ends.
		if _, err := session.run(ctx, nil, `cd $store/layers; mv -- "$@" /run/session/trash/`, going...); err != nil {
			return 0, err
		}
	}
	return freed, nil
}

// choose returns the folders of the layers that are to go, from what inventoryScript has printed.
func choose(inventory string, options TrimOptions) (going []string, freed int64) {
	layers, used, lastUse := Layers{}, map[string]bool{}, map[string]float64{}
	for line := range strings.Lines(inventory) {
		var hex string
		var seconds float64
		if _, err := fmt.Sscanf(line, "time %s %f", &hex, &seconds); err == nil {
			lastUse["sha256:"+hex] = max(seconds, float64(options.LastUse["sha256:"+hex].Unix()))
		} else if _, err := fmt.Sscanf(line, "used %s", &hex); err == nil {
			used["sha256:"+hex] = true
		} else {
			layers.Add(line)
		}
	}
	excess := layers.Bytes() - options.Limit
	// Of layers that were used together, the larger goes first.
	for _, id := range slices.SortedFunc(maps.Keys(layers), func(a, b string) int {
		return cmp.Or(cmp.Compare(lastUse[a], lastUse[b]), cmp.Compare(layers[b], layers[a]))
	}) {
		if freed < excess && !used[id] {
			going, freed = append(going, strings.TrimPrefix(id, "sha256:")), freed+layers[id]
		}
	}
	return going, freed
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/image/store"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
)

// bench is the cluster and the image that all cases use.
type bench struct {
	options
	kind      string // the peer's program
	engine    *engine.Engine
	store     *store.Store
	layers    *unpacked.Store
	nodeImage string
	manager   *cluster.Manager
	cluster   *cluster.Cluster

	stored       v1.Image // options.image, in our layer store
	imageSize    int64
	imageSummary string
	preloaded    []string // names of the images that nodes start with
	tags         []string // those that we have made in Docker
}

func (b *bench) setUp(ctx context.Context) (err error) {
	logf("preparing kind, the image and the cluster")
	if b.kind, err = proc.Output(proc.Command(ctx, "go", "tool", "-n", "kind")); err != nil {
		return err
	}
	cacheDir, err := cachedir.Root()
	if err != nil {
		return err
	}
	if b.engine, err = engine.Connect(ctx); err != nil {
		return err
	}
	if b.store, err = store.Open(filepath.Join(cacheDir, "store")); err != nil {
		return err
	}
	if err := b.prepareImage(ctx); err != nil {
		return err
	}
	if b.nodeImage, err = proc.Output(proc.Command(ctx, b.runner, "node-image")); err != nil {
		return err
	}
	b.manager, b.layers = cluster.NewManager(b.engine, cacheDir), unpacked.New(b.engine, unpacked.VolumeName, cacheDir)
	if b.cluster, err = b.newCluster(ctx, "bench", 1); err != nil {
		return err
	}
	names, err := b.inNode(ctx, b.cluster.Nodes[0], "ctr -n k8s.io images ls --quiet")
	b.preloaded = strings.Fields(names)
	return err
}

func (b *bench) newCluster(ctx context.Context, prefix string, workers int) (*cluster.Cluster, error) {
	return b.manager.Ensure(ctx, cluster.Spec{Name: fmt.Sprint(prefix, "-", os.Getpid()), NodeImage: b.nodeImage, Workers: workers, Layers: b.layers})
}

func (b *bench) prepareImage(ctx context.Context) (err error) {
	if b.image == "" {
		if b.image, err = proc.Output(proc.Command(ctx, b.runner, "build", "pytorch", "--profile", "trainer")); err != nil {
			return err
		}
	}
	inspected, found, err := b.engine.Inspect(ctx, b.image)
	if err != nil {
		return err
	}
	if !found {
		return fault.Usage("Docker has no image %q", b.image)
	}
	b.imageSize = inspected.Size
	b.imageSummary = fmt.Sprintf("%s in %d layers", units.HumanSizeWithPrecision(float64(inspected.Size), 3), len(inspected.DiffIDs))
	b.stored, _, err = b.store.Ensure(ctx, "bench "+inspected.ID, func(ctx context.Context) (v1.Image, error) {
		saved, err := b.engine.Save(ctx, inspected.ID)
		if err != nil {
			return nil, err
		}
		defer func() { _ = saved.Close() }()
		return b.store.ReadArchive(ctx, saved, b.engine.Arch())
	})
	return err
}

func (b *bench) tearDown(ctx context.Context) (err error) {
	for _, tag := range b.tags {
		err = errors.Join(err, b.engine.RemoveImage(ctx, tag))
	}
	if b.cluster != nil {
		err = errors.Join(err, b.manager.Delete(ctx, b.cluster.Name))
	}
	return err
}

// newTag returns a name that tearDown removes from Docker.
func (b *bench) newTag() string {
	b.tags = append(b.tags, fmt.Sprintf("trainyard.local/%s:%d", b.cluster.Name, len(b.tags)))
	return b.tags[len(b.tags)-1]
}

func (b *bench) inNode(ctx context.Context, node engine.Node, script string, args ...string) (string, error) {
	output, err := b.engine.Exec(ctx, node.Name, nil, append([]string{"bash", "-ec", script, "bench"}, args...)...)
	return strings.TrimSpace(string(output)), err
}

// empty removes all that has been loaded, and waits until containerd has freed it.
func (b *bench) empty(ctx context.Context) error {
	const script = `export CONTAINERD_NAMESPACE=k8s.io
for name in $(ctr images ls --quiet); do [[ " $* " == *" $name "* ]] || ctr images rm "$name"; done
ctr leases create --id bench
ctr leases delete --sync bench`
	for _, node := range b.cluster.Nodes {
		if _, err := b.inNode(ctx, node, script, b.preloaded...); err != nil {
			return err
		}
	}
	return nil
}

// forget empties the nodes, and takes an image's layers out of the store, as if this machine had never seen it.
func (b *bench) forget(ctx context.Context, ref string) error {
	inspected, _, err := b.engine.Inspect(ctx, ref)
	if err != nil {
		return err
	}
	return b.forgetLayers(ctx, ref, inspected.DiffIDs)
}

func (b *bench) forgetLayers(ctx context.Context, ref string, diffIDs []v1.Hash) error {
	if err := b.empty(ctx); err != nil || len(diffIDs) == 0 {
		return err
	}
	others, _, err := b.layers.List(ctx, b.nodeImage)
	if err != nil {
		return err
	}
	var size int64
	for _, id := range archive.ChainIDs(diffIDs) {
		size += others[id.String()]
		delete(others, id.String())
	}
	options := unpacked.TrimOptions{Limit: others.Bytes(), LastUse: map[string]time.Time{}}
	for id := range others {
		options.LastUse[id] = time.Now().Add(time.Hour)
	}
	if size == 0 {
		return nil
	}
	if _, err := b.layers.Trim(ctx, options); err != nil {
		return err
	}
	left, _, err := b.layers.List(ctx, b.nodeImage)
	for _, id := range archive.ChainIDs(diffIDs) {
		if left[id.String()] > 0 {
			return fault.Usage("another cluster links to layers of %s", ref).WithFix("Delete the kept clusters first.")
		}
	}
	return errors.Join(err, b.layers.Wait(ctx))
}

// diskUsed returns the bytes that containerd takes in all nodes, and the store once.
func (b *bench) diskUsed(ctx context.Context) (total float64, err error) {
	for i, node := range b.cluster.Nodes {
		script := "du --summarize --one-file-system --exclude trainyard-store --block-size 1 /var/lib/containerd"
		if i == 0 {
			script += " " + unpacked.Dir + "/layers"
		}
		output, err := b.inNode(ctx, node, script)
		if err != nil {
			return 0, err
		}
		for line := range strings.Lines(output) {
			var used float64
			if _, err := fmt.Sscan(line, &used); err != nil {
				return 0, err
			}
			total += used
		}
	}
	return total, nil
}

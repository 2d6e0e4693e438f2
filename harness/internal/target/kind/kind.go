// Package kind gives a run Kind clusters on the local engine.
package kind

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/image/store"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/target"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/doctor"
)

// Lifetime says how long clusters of ours stay.
type Lifetime int

// The lifetimes of a cluster. One that an earlier run has kept stays in any case.
const (
	// Temporary clusters are deleted by Release.
	Temporary Lifetime = iota
	// UntilExit is Temporary, and they also go if the process dies.
	UntilExit
	// Kept clusters are created if need be, and stay.
	Kept
	// Existing is Kept, but the main cluster must be there and is taken as it is.
	Existing
)

// Options say which clusters a run gets.
type Options struct {
	// Name is the main cluster's. The others get their names from it.
	Name     string
	Lifetime Lifetime
	// DiskBudget limits what loaded images take, if it is above zero.
	DiskBudget int64
	// Layers is the store that nodes share. Without it, images are streamed.
	Layers *unpacked.Store
	// Flags, if set, are stored with a kept cluster, which later commands in the same folder then find.
	Flags map[string][]string
	// KeepFailed leaves a failed spec's namespace on a kept cluster of ours.
	KeepFailed bool
	// Sweep removes what dead runs have left. It is called before any cluster is looked for.
	Sweep func(context.Context)
}

func (o Options) keeps() bool { return o.Lifetime == Kept || o.Lifetime == Existing }

// Target is a target.Target.
type Target struct {
	options  Options
	engine   *engine.Engine
	store    *store.Store
	prefetch *prefetch

	// Preflight sets the rest.
	plan     *plan.Plan
	run      target.Run
	timeouts config.Timeouts
	machine  engine.Machine
	location engine.Location
	// manager marks the clusters that it made as in use, for as long as it lives.
	manager     *cluster.Manager
	mainName    string
	clusters    []*kindCluster
	stopMonitor func()
	// unlock is set while other runs must keep off the clusters.
	unlock func()
}

// New returns a target that has done nothing yet.
func New(docker *engine.Engine, layers *store.Store, options Options) *Target {
	return &Target{options: options, engine: docker, store: layers, prefetch: &prefetch{byID: map[string]*prefetched{}}}
}

// Preflight does the checks of the machine that need no container. Since a run may get by on little
// memory or disk, those only make it say so.
func (t *Target) Preflight(ctx context.Context, p *plan.Plan, run target.Run) (_ target.Platform, err error) {
	t.plan, t.run, t.timeouts = p, run, p.Timeouts()
	t.manager = cluster.NewManager(t.engine, p.Workspace.CacheDir)
	t.stopMonitor = t.engine.Monitor(t.timeouts.Engine.Duration, run.Abort)
	if err := doctor.Program(ctx, t.engine).Err(); err != nil {
		return target.Platform{}, err
	}
	if t.machine, err = t.engine.Machine(ctx); err != nil {
		return target.Platform{}, err
	}
	for _, check := range []doctor.Check{doctor.Memory(t.machine), doctor.CacheDisk(p.Workspace.CacheDir)} {
		if check.Status != doctor.OK {
			run.Note("doctor", check.Detail+". "+check.Fix)
		}
	}
	t.location = t.engine.Locate(ctx)
	t.nameClusters(ctx)
	return target.Platform{Arch: t.engine.Arch()}, nil
}

// nameClusters prepares the work that clusters share, for whichever first needs it. ctx lasts until
// they have all been acquired.
func (t *Target) nameClusters(ctx context.Context) {
	main := clusterName(t.plan.Workspace, t.options)
	t.mainName = main
	lock := sync.OnceValue(func() error {
		t.options.Sweep(ctx)
		return t.lock(ctx, main)
	})
	nodeImages := map[string]func() (string, error){}
	for _, planned := range t.plan.Clusters {
		if nodeImages[planned.Kubernetes] == nil {
			nodeImages[planned.Kubernetes] = sync.OnceValues(func() (string, error) { return t.buildNodeImage(ctx, planned.Kubernetes) })
		}
		c := &kindCluster{Cluster: planned, name: siblingName(main, planned.Key), standIn: nodeImages[planned.Kubernetes]}
		c.isTakenAsItIs = sync.OnceValues(func() (bool, error) {
			if err := lock(); err != nil {
				return false, err
			}
			return t.mustExist(c) || t.isAdopted(ctx, c), nil
		})
		t.clusters = append(t.clusters, c)
	}
}

// lock keeps two runs from replacing each other's controllers. The main cluster's lock covers the
// others, so that no two runs can each hold what the other waits for.
func (t *Target) lock(ctx context.Context, main string) error {
	if !t.options.keeps() && t.options.Name == "" {
		return nil
	}
	notice := time.AfterFunc(time.Second, func() { t.run.Note("cluster/"+config.MainCluster, "waiting for another run on cluster "+main) })
	defer notice.Stop()
	return target.AwaitLock(ctx, t.timeouts, main, func(ctx context.Context) (err error) {
		t.unlock, err = cachedir.Lock(ctx, filepath.Join(t.plan.Workspace.CacheDir, "turns", url.PathEscape(main)))
		return err
	})
}

// Publish leaves the image as it is, since images are loaded under their own references.
func (t *Target) Publish(ctx context.Context, image build.Image) (build.Image, error) {
	t.prefetch.add(ctx, image)
	return image, nil
}

// Version is the plan's, unless the run will not create the cluster.
func (t *Target) Version(_ context.Context, planned plan.Cluster) (string, error) {
	if asItIs, err := t.clusterFor(planned).isTakenAsItIs(); err != nil || asItIs {
		return "", err
	}
	return planned.Kubernetes, nil
}

func (t *Target) clusterFor(planned plan.Cluster) *kindCluster {
	return t.clusters[slices.IndexFunc(t.clusters, func(c *kindCluster) bool { return c.Key == planned.Key })]
}

// Diagnose returns the death of the engine or of a node.
func (t *Target) Diagnose(ctx context.Context) error {
	death := t.engine.Check(ctx, t.timeouts.Engine.Duration)
	for _, c := range t.clusters {
		if c.watch != nil && t.engine.Lost() == nil {
			c.death = c.watch.Death(ctx)
		}
		death = cmp.Or(death, c.death)
	}
	return cmp.Or(t.engine.Lost(), death)
}

// StopWatching stops to watch the engine and the nodes.
func (t *Target) StopWatching() {
	if t.stopMonitor != nil {
		t.stopMonitor()
		t.stopMonitor = nil
	}
	for _, c := range t.clusters {
		if c.watch != nil {
			c.watch.Stop()
			c.watch = nil
		}
	}
}

// Needs returns what the machine must offer a cluster.
func Needs(c plan.Cluster) doctor.Cluster {
	return doctor.Cluster{
		Minor: kindconfig.MinorVersion(c.Kubernetes, c.NodeImage), SetsFailCgroupV1: c.Kind.SetsFailCgroupV1(),
		SetsAPIServer: c.Kind.SetsAPIServer(), KeepsAPIServerOnLoopback: c.Kind.KeepsAPIServerOnLoopback(),
	}
}

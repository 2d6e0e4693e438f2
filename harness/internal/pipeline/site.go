package pipeline

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/build"
	"github.com/trainyard-ci/trainyard/harness/internal/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/cluster"
	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/load"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/specrun"
)

// site is one cluster of a run.
type site struct {
	PlannedCluster
	name string
	// up sets the fields below it.
	up       *task
	cluster  *cluster.Cluster
	kube     *kube.Client
	podNodes []engine.Node
	loader   *load.Loader
	// dismissGuard is set for a cluster that must go when the process does.
	dismissGuard func()

	mu sync.Mutex
	// loads holds, by reference, the images that are on the nodes or on their way.
	loads map[string]*task
}

// stageName tells the stages of further clusters from those of the main one.
func (s *site) stageName(name string) string {
	if s.Key == config.MainCluster {
		return name
	}
	return name + "@" + s.Key
}

// startSites starts all that the suites need, and returns the tasks to wait for.
func (r *run) startSites(g *graph) []*task {
	main := clusterName(r.plan.Workspace, r.options)
	turn := g.start(func(ctx context.Context) error { return r.takeTurn(ctx, main) })
	for _, planned := range r.plan.Clusters {
		s := &site{PlannedCluster: planned, name: siblingName(main, planned.Key), loads: map[string]*task{}}
		s.up = g.start(func(ctx context.Context) error {
			if err := waitAll(ctx, turn); err != nil {
				return err
			}
			return r.bringUp(ctx, s)
		})
		r.sites = append(r.sites, s)
	}
	loaded, installed := r.startComponents(g)
	loaded = append(loaded, r.startSuiteInstalls(g)...)
	for _, s := range r.sites {
		loaded = append(loaded, s.up)
	}
	return append(installed, g.start(func(ctx context.Context) error {
		if err := waitAll(ctx, loaded...); err != nil {
			return err
		}
		return r.loadFirstWave(ctx, g)
	}))
}

func (r *run) bringUp(ctx context.Context, s *site) (err error) {
	timeouts := r.plan.Workspace.Config.Timeouts
	spec := cluster.Spec{Name: s.name, NodeImage: s.NodeImage, Workers: s.Workers, Kind: s.kind, Timeout: timeouts.Cluster.Duration, Keep: r.options.Keep}
	takeAsItIs := r.options.MustExist && s.Key == config.MainCluster
	if !takeAsItIs && spec.NodeImage == "" && !r.isAdopted(ctx, s) {
		if spec.NodeImage, err = r.images.node(s.Kubernetes).get(ctx); err != nil {
			return err
		}
	}
	return r.record.stage(ctx, "cluster/"+s.Key, func(ctx context.Context, stage *report.Stage) (err error) {
		if err := r.guard(s); err != nil {
			return err
		}
		if takeAsItIs {
			s.cluster, err = r.clusters.Find(ctx, s.name)
		} else {
			s.cluster, err = r.clusters.Ensure(ctx, spec)
		}
		if errors.Is(err, cluster.ErrNotFound) {
			return fault.Usage("there is no cluster %s to test on", s.name).WithFix("Run e2e-runner up first, or e2e-runner run.")
		}
		if err != nil {
			return err
		}
		markCached(stage, takeAsItIs || s.cluster.Reused || s.cluster.Adopted)
		if s.kube, err = kube.Connect(s.cluster.Kubeconfig); err != nil {
			return err
		}
		if s.cluster.Reused {
			if err := specrun.RemoveLeftovers(ctx, s.kube); err != nil {
				return err
			}
		}
		s.podNodes, err = s.cluster.PodNodes(ctx)
		s.loader = load.New(r.engine, s.podNodes, load.Options{Budget: r.options.DiskBudget, Stall: timeouts.Stall.Duration})
		return err
	})
}

// isAdopted reports whether the user named a cluster that is somebody else's.
func (r *run) isAdopted(ctx context.Context, s *site) bool {
	if r.options.Cluster == "" {
		return false
	}
	found, err := r.clusters.Find(ctx, s.name)
	return err == nil && found.Adopted
}

// takeTurn keeps two runs from replacing each other's controllers. The main cluster's turn covers
// the others, so that no two runs can each hold what the other waits for.
func (r *run) takeTurn(ctx context.Context, main string) (err error) {
	if !r.options.Keep && r.options.Cluster == "" {
		return nil
	}
	notice := time.AfterFunc(time.Second, func() {
		r.record.observer.StageNote("cluster/"+config.MainCluster, "waiting for another run on cluster "+main)
	})
	defer notice.Stop()
	r.endTurn, err = cachedir.Lock(ctx, filepath.Join(r.options.Source.CacheDir, "turns", url.PathEscape(main)))
	return err
}

// load returns the task that puts an image on the site's nodes, starting it if need be.
func (s *site) load(g *graph, image build.Image) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads[image.Reference] == nil {
		s.loads[image.Reference] = g.start(func(ctx context.Context) error {
			if err := waitAll(ctx, s.up); err != nil {
				return err
			}
			return g.record.stage(ctx, s.stageName("load/"+image.Name), func(ctx context.Context, stage *report.Stage) error {
				result, err := s.loader.Load(ctx, loadable(image)...)
				for _, node := range result.Nodes {
					stage.BytesSent += node.BytesSent
					stage.BytesSkipped += node.BytesSkipped
				}
				markCached(stage, stage.BytesSent == 0)
				return err
			})
		})
	}
	return s.loads[image.Reference]
}

func loadable(images ...build.Image) []load.Image {
	converted := make([]load.Image, len(images))
	for i, image := range images {
		converted[i] = load.Image{Refs: []string{image.Reference}, Image: image.Image}
	}
	return converted
}

package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/cluster"
	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

const teardownLimit = 2 * time.Minute

// closeSites deletes the clusters that are not kept, and returns the others.
func (r *run) closeSites(ctx context.Context) ([]LiveCluster, error) {
	ctx, cancel := context.WithTimeout(ctx, teardownLimit)
	defer cancel()
	if r.endTurn != nil {
		defer r.endTurn()
	}
	var live []LiveCluster
	var closing errgroup.Group
	for _, s := range r.sites {
		switch {
		case s.cluster == nil:
		case s.cluster.Adopted || s.cluster.Kept:
			live = append(live, LiveCluster{Name: s.name, Kubeconfig: s.cluster.Kubeconfig})
			if !s.cluster.Adopted && len(s.loads) > 0 {
				closing.Go(func() error { return s.loader.DropSuperseded(ctx, slices.Collect(maps.Keys(s.loads))...) })
			}
		default:
			closing.Go(func() error {
				return r.record.stage(ctx, "teardown/"+s.Key, func(ctx context.Context, _ *report.Stage) error {
					return r.clusters.Delete(ctx, s.name)
				})
			})
		}
	}
	return live, closing.Wait()
}

// Down deletes the kept clusters that go with the options, and returns their names.
func Down(ctx context.Context, options Options) ([]string, error) {
	options.Keep = true
	main, keys := options.Cluster, []string{config.MainCluster}
	// A cluster that is named can be deleted whatever has become of the config.
	workspace, err := source.Resolve(ctx, options.Source)
	if err == nil {
		main, keys = clusterName(workspace, options), mainFirst(workspace.Config.Clusters)
	} else if main == "" {
		return nil, err
	}
	docker, err := engine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	clusters := cluster.NewManager(docker, options.Source.CacheDir)
	deleted := []string{}
	var failures []error
	for _, key := range keys {
		name := siblingName(main, key)
		if _, err := clusters.Find(ctx, name); errors.Is(err, cluster.ErrNotFound) {
			continue
		}
		if err := clusters.Delete(ctx, name); err != nil {
			failures = append(failures, err)
		} else {
			deleted = append(deleted, name)
		}
	}
	return deleted, errors.Join(failures...)
}

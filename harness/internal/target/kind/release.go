package kind

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
	"github.com/trainyard-ci/trainyard/harness/internal/target"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
)

const hintTimeout = 2 * time.Second

// Release deletes the clusters that are not kept, and returns the others.
func (t *Target) Release(ctx context.Context) ([]target.Kept, error) {
	if t.unlock != nil {
		defer t.unlock()
	}
	t.StopWatching()
	if len(t.clusters) == 0 {
		return nil, nil
	}
	// The clean-up ends if the engine goes.
	defer t.engine.Monitor(t.timeouts.Engine.Duration, func(error) {})()
	ctx, cancel := t.engine.CleanupContext(ctx, t.timeouts.Teardown.Duration)
	defer cancel()
	lost := t.engine.Lost() != nil
	var kept []target.Kept
	var closing errgroup.Group
	for _, c := range t.clusters {
		if c.session != nil {
			closing.Go(func() error { return c.session.Keep(ctx) })
		}
		switch {
		case c.found == nil:
		case !c.found.Adopted && !c.found.Kept && t.options.Lifetime != Existing:
			closing.Go(func() error { return t.delete(ctx, c, lost) })
		case !lost && c.death == nil:
			kept = append(kept, target.Kept{Name: c.name, Kubeconfig: c.found.Kubeconfig, Failed: t.failedNamespaces(ctx, c)})
			if !c.found.Adopted && c.host != nil {
				closing.Go(func() error { return c.host.dropSuperseded(ctx) })
			}
		}
	}
	// After a failure the guards stay, to try again when the process ends.
	if err := closing.Wait(); err != nil {
		return kept, err
	}
	for _, c := range t.clusters {
		if c.dismissGuard != nil {
			c.dismissGuard()
		}
	}
	return kept, nil
}

// failedNamespaces only serves a hint, so it gives up soon.
func (t *Target) failedNamespaces(ctx context.Context, c *kindCluster) []session.FailedNamespace {
	if !t.keepsFailed(c) || c.host == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, hintTimeout)
	defer cancel()
	failed, _ := session.FailedNamespaces(ctx, c.host.client)
	return failed
}

func (t *Target) delete(ctx context.Context, c *kindCluster, engineIsLost bool) error {
	return t.run.Stage(ctx, "teardown/"+c.Key, func(ctx context.Context, _ *report.Stage) error {
		if engineIsLost {
			return fault.Machine("cluster %s was not deleted, because Docker cannot be reached", c.name)
		}
		return t.manager.Delete(ctx, c.name)
	})
}

// Delete deletes those of the named clusters that exist, and returns their names.
func Delete(ctx context.Context, manager *cluster.Manager, names []string, limit config.Duration) ([]string, error) {
	deleted := []string{}
	var failures []error
	for _, name := range names {
		failures = append(failures, limit.Within(ctx, "teardown", "deleting cluster "+name, func(ctx context.Context) error {
			_, err := manager.Find(ctx, name)
			if errors.Is(err, cluster.ErrNotFound) {
				return nil
			}
			if err = manager.Delete(ctx, name); err == nil {
				deleted = append(deleted, name)
			}
			return err
		}))
	}
	return deleted, errors.Join(failures...)
}

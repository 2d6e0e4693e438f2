package app

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/target/existing"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/prune"
)

// Down deletes the kept clusters that go with the options, and returns their names.
func Down(ctx context.Context, o Options) ([]string, error) {
	// A cluster that is named can be deleted whatever has become of the config, which only names its siblings.
	o.Source.DefaultAnywhere = o.Cluster != ""
	names := []string{o.Cluster}
	workspace, err := source.Resolve(ctx, o.Source)
	if err == nil {
		names = kind.KeptNames(workspace, o.Cluster)
	} else if o.Cluster == "" {
		return nil, err
	}
	provenances := cluster.Provenances(o.Source.CacheDir)
	for _, name := range slices.Sorted(maps.Keys(provenances)) {
		if provenances[name].Main == names[0] && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	_, manager, err := o.connectManager(ctx)
	if err != nil {
		return nil, err
	}
	return kind.Delete(ctx, manager, names, timeoutsOf(o.Source).Teardown)
}

// Uninstall is Down for an existing cluster. It returns the components that it removed.
func Uninstall(ctx context.Context, o Options) ([]string, error) {
	timeouts := timeoutsOf(o.Source)
	return existing.Uninstall(diagnose.WithGracePeriod(ctx, timeouts.GracePeriod), o.Kubeconfig, timeouts)
}

// Prune removes what the options ask for. Without an engine it still removes the files, and then fails.
func Prune(ctx context.Context, request source.Request, options prune.Options) (result prune.Result, err error) {
	timeouts := timeoutsOf(request)
	err = timeouts.Teardown.Within(ctx, "teardown", "pruning", func(ctx context.Context) (err error) {
		var noEngine error
		options.Engine, noEngine = engine.ConnectWithin(ctx, timeouts.Engine.Duration)
		result, err = prune.Run(ctx, options)
		return errors.Join(noEngine, err)
	})
	return result, err
}

// sweep removes what dead runs have left. What it cannot remove is no reason for this run to fail.
func sweep(ctx context.Context, docker *engine.Engine, cacheDir string, timeouts config.Timeouts, note func(topic, text string)) {
	err := timeouts.Teardown.Within(ctx, "teardown", "cleaning up", func(ctx context.Context) error {
		result, err := prune.Run(ctx, prune.Options{CacheDir: cacheDir, Engine: docker})
		for _, item := range result.Removed {
			note("prune", "removed "+item.Kind+" "+item.Name+", which a killed run left behind")
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		note("prune", err.Error())
	}
}

// Package suite runs suites on clusters that are ready, and reads their results. Each kind of suite
// has a Driver, in a package below this one.
package suite

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/onsi/ginkgo/v2/types"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/monitor"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
)

// Cluster is a cluster that is ready for specs.
type Cluster = session.Cluster

// Image is an image that is on the nodes.
type Image = session.Image

// Env is what the suites run on.
type Env struct {
	Workspace *source.Workspace
	// Clusters and Images are keyed by their names in the config.
	Clusters map[string]Cluster
	Images   map[string]Image
	// Published are the components' images that nothing replaced.
	Published []string
	// Monitors are keyed as Clusters are, and expect these images.
	Monitors monitor.Set
	// Secrets, if set, are those that the run knows already. It learns the clusters'.
	Secrets   *diagnose.Secrets
	Artifacts string
	Offline   bool
	// Installs is for suites that install components themselves.
	Installs *session.Installs
	// Loader is nil if the main cluster's nodes are out of reach.
	Loader Loader
	// Exclusive says that no one else uses the main cluster, so that what tests leave there may be removed.
	Exclusive bool
	// Pool is nil if the suite runs by itself. Otherwise the caller clears the monitors, once all its suites have ended.
	Pool *Pool
}

// Options choose what runs. The filters apply only to the suites of a Lister.
type Options struct {
	Suites []string
	// Focus holds regular expressions, one of which must match "SUITE SPEC".
	Focus       []string
	LabelFilter string
	// Sharded says that Focus names one shard's part of what ListGroups returned.
	Sharded bool
	// Args go to the program of a suite that is not compiled in.
	Args  []string
	Procs int
	// Retries is how often a failed spec runs again. Repeat is how often every spec runs, if above 1.
	Retries, Repeat int
	// FailFast ends a compiled suite at the first spec that has failed with all its retries.
	FailFast bool
	// Invocation, if set, starts the command that a failed spec gets for running it again.
	Invocation []string
	// OnSpec, if set, gets each result as it comes, one at a time.
	OnSpec func(report.Spec)
}

// Result is what the suites found.
type Result struct {
	Specs []report.Spec
	// Verified names the images that pods were seen to run.
	Verified []string
}

// Runner runs each suite with the first of its drivers that handles it.
type Runner []Driver

func (r Runner) driver(workspace *source.Workspace, name string) Driver {
	for _, d := range r {
		if named, isNamed := d.(Named); d.Handles(workspace.Config.Suites[name]) && (!isNamed || named.Name() == name) {
			return d
		}
	}
	return nil
}

// Run runs the suites in order. A failed spec is not an error, unless the machine is behind every
// failure of its suite. With an error, such as the context's, the result holds what had finished.
func (r Runner) Run(ctx context.Context, env Env, options Options) (Result, error) {
	if err := r.check(env.Workspace, options); err != nil {
		return Result{}, err
	}
	var err error
	if env.Artifacts, err = filepath.Abs(env.Artifacts); err != nil {
		return Result{}, err
	}
	env.Secrets = cmp.Or(env.Secrets, &diagnose.Secrets{})
	var result Result
	verified := map[string]bool{}
	for _, name := range options.Suites {
		var specs []report.Spec
		specs, err = r.runSuite(ctx, env, name, options, verified)
		result.Specs = append(result.Specs, specs...)
		if err != nil {
			break
		}
	}
	result.Verified = slices.Sorted(maps.Keys(verified))
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return result, err
}

// List returns the specs that the filters select, of the suites that have a Lister.
func (r Runner) List(ctx context.Context, workspace *source.Workspace, options Options) ([]report.Spec, error) {
	groups, err := r.list(ctx, workspace, options, false)
	return slices.Concat(groups...), err
}

// ListGroups is List, with the specs that must run together in one group.
func (r Runner) ListGroups(ctx context.Context, workspace *source.Workspace, options Options) ([][]report.Spec, error) {
	return r.list(ctx, workspace, options, true)
}

func (r Runner) list(ctx context.Context, workspace *source.Workspace, options Options, grouped bool) ([][]report.Spec, error) {
	if err := r.check(workspace, options); err != nil {
		return nil, err
	}
	lists := make([][][]report.Spec, len(options.Suites))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range options.Suites {
		lister, ok := r.driver(workspace, name).(Lister)
		if !ok {
			continue
		}
		group.Go(func() error {
			s, err := newSession(Env{Workspace: workspace}, name, options)
			if err == nil {
				s.LabelGroups = grouped
				lists[i], err = lister.List(ctx, &Attempt{Session: s, Workspace: workspace, Args: options.Args})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(lists...), nil
}

// SkipAfterFailure returns the specs that Run would, as skipped because of --fail-fast.
func (r Runner) SkipAfterFailure(ctx context.Context, workspace *source.Workspace, options Options) ([]report.Spec, error) {
	specs, err := r.List(ctx, workspace, options)
	if err != nil {
		return nil, err
	}
	for _, name := range options.Suites {
		if _, listed := r.driver(workspace, name).(Lister); !listed {
			specs = append(specs, report.NewSpec(name, CommandSpec))
		}
	}
	for i, spec := range specs {
		specs[i] = Stop(spec, FailedFast)
	}
	return specs, nil
}

func (r Runner) check(workspace *source.Workspace, o Options) error {
	for _, name := range o.Suites {
		if _, ok := workspace.Config.Suites[name]; !ok {
			return fault.Usage("the config has no suite %q", name)
		} else if r.driver(workspace, name) == nil {
			return fault.Usage("this build of e2e-runner does not support the kind of suite that %q is", name)
		}
	}
	for _, focus := range o.Focus {
		if _, err := regexp.Compile(focus); err != nil {
			return fault.Usage("--focus %q: %w", focus, err)
		}
	}
	if _, err := types.ParseLabelFilter(o.LabelFilter); err != nil {
		return fault.Usage("--label-filter %q is not a label expression", o.LabelFilter).
			WithFix("Join labels with &&, || and !, as in 'kind:JobSet && !rule:immutable'.")
	}
	return nil
}

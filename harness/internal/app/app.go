// Package app wires the parts of a run together, and has a function for each command that needs them.
package app

import (
	"context"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind"
)

// Options are what the user asked for.
type Options struct {
	plan.Request
	run.TestOptions
	TargetOptions
	// Artifacts is the folder for reports, if not a new one in the cache.
	Artifacts string
	// StoreLimit is what the layer store is trimmed to afterwards.
	StoreLimit int64
	// Remember makes the run its folder's last, for --failed and report.
	Remember bool
	// DebugPort is the first that the caller forwards under Debug.
	DebugPort int
	// OnReady, if set, gets the paths of the clusters' kubeconfigs once they are set up. Its error ends the run.
	OnReady func(ctx context.Context, kubeconfigs []string) error
}

// TargetOptions choose the clusters.
type TargetOptions struct {
	// Kubeconfig names an existing cluster to use in place of Kind.
	Kubeconfig string
	// Cluster names the main Kind cluster.
	Cluster string
	// Keep leaves the clusters up, or the components on an existing one.
	Keep       bool
	DiskBudget int64
	// Flags and KeepFailed are those of kind.Options.
	Flags      map[string][]string
	KeepFailed bool
}

// lifetime returns kind.Kept under Keep, and otherwise what it is given.
func (o TargetOptions) lifetime(otherwise kind.Lifetime) kind.Lifetime {
	if o.Keep {
		return kind.Kept
	}
	return otherwise
}

// Run sets up, tests and tears down. Whatever happens, it writes a report and deletes the clusters
// that are not to be kept. Cancelling ctx interrupts it.
func Run(ctx context.Context, o Options, observer run.Observer) run.Outcome {
	return o.test(ctx, o.lifetime(kind.Temporary), observer)
}

// Test is Run on the cluster that Up has kept.
func Test(ctx context.Context, o Options, observer run.Observer) run.Outcome {
	return o.test(ctx, kind.Existing, observer)
}

func (o Options) test(ctx context.Context, lifetime kind.Lifetime, observer run.Observer) run.Outcome {
	artifacts, err := PrepareArtifacts(o.Artifacts, o.Source.CacheDir)
	r := run.Begin(ctx, o.Request, artifacts, observer)
	var planned *plan.Plan
	if err == nil {
		_, err = o.setup(ctx, r, func(ctx context.Context, request plan.Request) (_ *plan.Plan, err error) {
			planned, err = Planner.ForTests(ctx, request)
			return planned, err
		}, lifetime)
	}
	if err == nil {
		err = r.Test(ctx, o.TestOptions)
	}
	outcome := r.Close(ctx, err)
	// A command that was refused must not hide the report of the run before it.
	if refused := outcome.Blame == fault.BlameUsage && len(outcome.Report.Specs) == 0; o.Remember && outcome.Artifacts != "" && !refused {
		if err := o.remember(ctx, planned, outcome); err != nil {
			r.Note("report", "cannot record this run for --failed and e2e-runner report: "+err.Error())
		}
	}
	return outcome
}

// Up sets up kept clusters for the suites. It writes no report.
func Up(ctx context.Context, o Options, observer run.Observer) run.Outcome {
	r := run.Begin(ctx, o.Request, "", observer)
	_, err := o.setup(ctx, r, Planner.ForSetup, kind.Kept)
	if err == nil {
		err = r.Check(ctx)
	}
	return r.Close(ctx, err)
}

// setup plans a run, and sets it up.
func (o Options) setup(ctx context.Context, r *run.Run, makePlan func(context.Context, plan.Request) (*plan.Plan, error), lifetime kind.Lifetime) (run.Parts, error) {
	var p *plan.Plan
	if err := timeoutsOf(o.Source).Build.Within(ctx, "build", "fetching the code under test and listing its specs", func(ctx context.Context) (err error) {
		p, err = makePlan(ctx, o.Request)
		return err
	}); err != nil {
		return run.Parts{}, err
	}
	r.Planned(p)
	parts, err := o.wire(ctx, p, lifetime, r.Note)
	if err != nil {
		return parts, err
	}
	if err := r.Setup(ctx, p, parts); err != nil || o.OnReady == nil {
		return parts, err
	}
	return parts, o.OnReady(ctx, r.Kubeconfigs())
}

// timeoutsOf returns the config's timeouts, or the defaults if it cannot be loaded.
func timeoutsOf(request source.Request) config.Timeouts {
	if c, err := request.Config(); err == nil {
		return c.Timeouts
	}
	return config.DefaultTimeouts()
}

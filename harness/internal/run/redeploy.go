package run

import (
	"context"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// redeployFor gives a suite's clusters that suite's components, patches and values, in place of the last one's.
func (r *Run) redeployFor(ctx context.Context, suite string) error {
	steps := r.plan.StepsBefore(r.env.deployed, suite)
	if len(steps) > 0 {
		// The pods that are about to go must have stayed up to the very end of the last suite.
		if err := r.Stage(ctx, "check/before-"+suite, func(ctx context.Context, _ *report.Stage) error { return r.check(ctx) }); err != nil {
			return err
		}
	}
	// As in Setup, a rollout judges its pods until it is ready, and what needs it may be down meanwhile.
	for _, step := range steps {
		if err := r.parts.Monitors.Watch(ctx, step.Cluster, step.Component, nil); err != nil {
			return err
		}
	}
	for _, step := range steps {
		if err := r.take(ctx, step); err != nil {
			return err
		}
	}
	r.plan.MarkDeployed(r.env.deployed, suite)
	r.tuned(r.plan.SuiteTunings(suite))
	return nil
}

func (r *Run) take(ctx context.Context, step plan.Step) error {
	name, c := step.Component, r.env.clusters[slices.IndexFunc(r.env.clusters, func(c *cluster) bool { return c.Key == step.Cluster })]
	label := plan.ForVariant(name, step.Before)
	switch step.Action {
	case plan.Remove:
		return r.Stage(ctx, plan.StageName("remove/"+label, c.Key), func(ctx context.Context, _ *report.Stage) error {
			return r.remove(ctx, c, "what an earlier suite needed", name)
		})
	case plan.Deploy:
		label = name
	}
	return r.install(ctx, c, step.Action, label, c.variants[name][r.plan.DeployedVariant(name, step.Before)].value, nil)
}

// remove does not blame the change, which a user's install would never take through this.
func (r *Run) remove(ctx context.Context, c *cluster, what string, components ...string) error {
	err := r.parts.Installer.Remove(ctx, c.live.Client, components)
	if err == nil || fault.Explain(err).Blame == fault.BlameUsage {
		return err
	}
	return fault.Machine("cluster %s still has %s: %w", c.live.Name, what, err).WithFix("Delete the cluster with e2e-runner down.")
}

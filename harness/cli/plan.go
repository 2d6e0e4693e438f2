package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func newPlanCommand(a *console) *cobra.Command {
	var check bool
	cmd := newSuitesCommand(a, &cobra.Command{
		Use:   "plan [SUITE...]",
		Short: "Check the config and show what run would do",
		Long: `Check the config and the files that it names, and show what run would do with
the same arguments. This command does not need Docker or a cluster.`,
		Example: `  e2e-runner plan
  e2e-runner plan all --install helm`,
	}, func(ctx context.Context, options app.Options) error {
		var result checkedPlan
		var err error
		if result.Plan, err = app.Planner.ForTests(ctx, options.Request); err != nil {
			return err
		}
		a.display.Planned(result.Plan)
		if check {
			if result.Unchecked, err = result.Verify(ctx); err != nil {
				return err
			}
		}
		return a.print(result, describePlan(result))
	})
	cmd.Flags().BoolVar(&check, "check", true, "render the manifests, and look for the packages and files that the run needs")
	return cmd
}

type checkedPlan struct {
	*plan.Plan
	Unchecked []plan.Unchecked `json:"unchecked,omitempty"`
}

func describePlan(plan checkedPlan) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(verb, name, detail string) { _, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", verb, name, detail) }
	if shard := plan.Shard; shard != nil {
		row("shard", fmt.Sprintf("%d/%d", shard.Index, shard.Count), "of split "+shard.Split)
	}
	for _, cluster := range plan.Clusters {
		if plan.Registry != "" {
			row("cluster", cluster.Key, "an existing cluster, which pulls from "+plan.Registry)
			continue
		}
		image := cmp.Or(cluster.NodeImage, "a stand-in node image for Kubernetes "+cluster.Kubernetes)
		if cluster.KindConfig != "" {
			image += ", as in " + cluster.KindConfig
		}
		row("cluster", cluster.Key, fmt.Sprintf("%d × %s", cluster.Nodes(), image))
	}
	for _, image := range plan.Images {
		detail := image.From
		if image.InPlaceOf != "" {
			detail += fmt.Sprintf(", in place of %s (%s)", image.InPlaceOf, image.Reason)
		}
		row("build", image.Name, detail)
	}
	for _, cluster := range plan.Clusters {
		for _, reference := range plan.Preloads(cluster.Key) {
			row("preload", reference, "on "+cluster.Key)
		}
	}
	for _, cluster := range plan.Clusters {
		for _, component := range plan.ComponentsFor(cluster, plan.DeployedBySetup()[cluster.Key]) {
			detail := "on " + cluster.Key
			if manifest.UsesHelm(plan.Workspace.Config.Components[component], plan.Install) {
				detail += ", with Helm"
			}
			row("deploy", component, detail)
		}
	}
	for _, name := range plan.Suites {
		detail := "compiled specs"
		if command := plan.Workspace.Config.Suites[name].Command; command != nil {
			detail = fmt.Sprintf("%q", command.Run)
		}
		if chainsaw := plan.Workspace.Config.Suites[name].Chainsaw; chainsaw != nil {
			detail = fmt.Sprintf("the Chainsaw tests in %q", chainsaw.Dirs)
		}
		if tests := plan.Workspace.Config.Suites[name].GoTest; tests != nil {
			detail = "the Go tests of " + strings.Join(tests.Packages, " ")
		}
		if deploys := plan.Workspace.Config.Suites[name].Deploys; len(deploys) > 0 {
			detail += ", which deploy " + strings.Join(deploys, ", ") + " from a copy of the code"
		}
		for _, step := range plan.Between {
			if step.Before == name {
				row(string(step.Action), step.Component, "on "+step.Cluster+", for suite "+name)
			}
		}
		if patched := plan.Patched[name]; len(patched) > 0 {
			detail += ", with its own patches or values for " + strings.Join(patched, ", ")
		}
		row("test", name, detail)
		for _, assigned := range cmp.Or(plan.Shard, &report.Shard{}).Assigned {
			if assigned.Suite == name && assigned.Name != "" {
				row("", "", assigned.Name)
			}
		}
	}
	for _, spec := range plan.Skipped {
		row("skip", spec.Suite, spec.Name+": "+spec.Message)
	}
	for _, part := range plan.Unchecked {
		row("unchecked", part.Name, part.Reason)
	}
	_ = table.Flush()
	return report.Printable(text.String())
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func newStatusCommand(a *console) *cobra.Command {
	return showOnly(newConfigCommand(a, &cobra.Command{
		Use:   "status",
		Short: "List Trainyard's clusters and what is installed on them",
		Example: `  e2e-runner status
  e2e-runner status --cluster dev --output json`,
		Args: cobra.NoArgs,
	}, func(ctx context.Context, options app.Options) error {
		clusters, err := app.Status(ctx, options)
		if err != nil {
			return err
		}
		return a.print(map[string]any{"clusters": clusters}, describeClusters(clusters))
	}), "cluster")
}

func describeClusters(clusters []app.ClusterStatus) string {
	if len(clusters) == 0 {
		return "no clusters\n"
	}
	size := func(bytes int64) string {
		if bytes == 0 {
			return ""
		}
		return units.HumanSizeWithPrecision(float64(bytes), 3)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(strings.NewReplacer("\t", `\t`, "\n", `\n`).Replace(report.Printable(cell)), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("NAME", "STATE", "AGE", "KUBERNETES", "NODES", "DISK", "MEMORY", "INSTALLED", "SOURCE")
	for _, c := range clusters {
		var age string
		if !c.Created.IsZero() {
			age = duration.HumanDuration(time.Since(c.Created))
		}
		var installed []string
		for _, component := range c.Components {
			if component.Install == manifest.Helm {
				component.Name += " (helm)"
			}
			installed = append(installed, component.Name)
		}
		source := c.Source
		if source == "" && c.Project != "" {
			source = "a release of " + c.Project
		}
		row(c.Name, c.State+", "+c.Lifetime, age, c.Kubernetes, fmt.Sprint(c.Nodes), size(c.DiskBytes), size(c.MemoryBytes), strings.Join(installed, ", "), source)
	}
	_ = table.Flush()
	return text.String()
}

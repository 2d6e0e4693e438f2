package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

func newDownCommand(a *console) *cobra.Command {
	return newKeptCommand(a, &cobra.Command{
		Use:   "down",
		Short: "Delete the kept cluster",
		Long: `Delete the cluster that up, watch or run --keep left for this folder.

With --kubeconfig, down deletes no cluster. It uninstalls what earlier runs left
on that cluster.`,
		Example: `  e2e-runner down
  e2e-runner down --cluster dev`,
		Args: cobra.NoArgs,
	}, false, func(ctx context.Context, options app.Options) error {
		if options.Kubeconfig != "" {
			return a.uninstall(ctx, options)
		}
		deleted, err := app.Down(ctx, options)
		if err != nil {
			return err
		}
		return a.print(map[string]any{"deleted": deleted}, cmp.Or(lines("deleted cluster ", deleted), "no cluster to delete\n"))
	})
}

func (a *console) uninstall(ctx context.Context, options app.Options) error {
	removed, err := app.Uninstall(progress.WithStage(ctx, "down", a.display), options)
	if err != nil {
		return err
	}
	return a.print(map[string]any{"removed": append([]string{}, removed...)}, cmp.Or(lines("removed component ", removed), "nothing to remove\n"))
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/prune"
)

func newPruneCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove what killed runs left behind, or empty the caches",
		Long: `Remove what killed runs left behind and, if you ask, the caches.

prune never removes a kept cluster, anything that a running command uses, or
anything that Trainyard did not create.`,
		Example: `  e2e-runner prune

  # See everything that could be removed
  e2e-runner prune --all --dry-run`,
		Args: cobra.NoArgs,
	}
	var options prune.Options
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only list what would be removed")
	cmd.Flags().BoolVar(&options.Caches, "caches", false, "also empty the caches")
	cmd.Flags().BoolVar(&options.All, "all", false, "also remove the caches, the reports in the cache folder, and Trainyard's Docker images and volume")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.CacheDir, err = cachedir.Root(); err != nil {
			return err
		}
		request := source.Request{Profiles: a.program.Profiles, DefaultProfile: a.program.DefaultProfile}
		request.WorkDir, _ = os.Getwd() // It serves only to find the timeouts.
		result, err := app.Prune(cmd.Context(), request, options)
		return errors.Join(err, a.print(result, describePruned(result)))
	}
	return cmd
}

func describePruned(result prune.Result) string {
	verb := "removed"
	if result.DryRun {
		verb = "would remove"
	}
	var text strings.Builder
	for _, item := range result.Removed {
		fmt.Fprintf(&text, "%s %s %s", verb, item.Kind, report.Printable(item.Name))
		if item.Bytes > 0 {
			fmt.Fprintf(&text, " (%s)", units.HumanSizeWithPrecision(float64(item.Bytes), 3))
		}
		text.WriteString("\n")
	}
	if result.InUse {
		text.WriteString("another run is in progress, so the caches, reports and images stay, except for unused image layers\n")
	}
	return cmp.Or(text.String(), "nothing to remove\n")
}

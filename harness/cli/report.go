package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func newReportCommand(a *console) *cobra.Command {
	var open bool
	cmd := showOnly(newConfigCommand(a, &cobra.Command{
		Use:   "report",
		Short: "Open the last run's report",
		Long: `Open the report of this folder's last run, and print its path.

The report opens in $BROWSER or, from a terminal, in the desktop's browser.`,
		Example: `  e2e-runner report

  # Only print the path
  e2e-runner report --open=false`,
		Args: cobra.NoArgs,
	}, func(_ context.Context, options app.Options) error {
		last, page, err := app.LastReport(options)
		if err != nil {
			return err
		}
		a.display.Line("%s", last.Verdict())
		if open {
			if err := openPage(page); err != nil {
				a.display.Line("cannot open a browser: %v", err)
			}
		}
		return a.print(last, page+"\n")
	}))
	cmd.Flags().BoolVar(&open, "open", true, "open the report in a browser")
	cmd.AddCommand(newMergeCommand(a), newRenderCommand(a))
	return cmd
}

func newMergeCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge DIR_OR_FILE...",
		Short: "Merge the reports of a run's shards",
		Long: `Merge the reports of a run's shards, and exit with the code of the merged result.

Folders are searched at any depth. The result is "failed" if a shard is missing,
is repeated or belongs to another run, or if a spec did not run exactly once.`,
		Example: `  e2e-runner report merge downloads --artifacts merged`,
		Args:    cobra.MinimumNArgs(1),
	}
	asked := cmd.Flags().String("artifacts", "", "`DIR` for the merged report and the shards' logs (default: a new folder in the cache)")
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		outcome, err := app.MergeReports(paths, *asked, a.display.Line)
		if err != nil {
			return err
		}
		return a.conclude(outcome)
	}
	return cmd
}

func newRenderCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render DIR_OR_FILE",
		Short: "Write report.html, summary.md and junit.xml from a report.json",
		Long: `Write report.html, summary.md and junit.xml from a report.json. The command
succeeds even if the report is of a failed run.`,
		Example: `  e2e-runner report render artifacts/report.json --artifacts rendered`,
		Args:    cobra.ExactArgs(1),
	}
	asked := cmd.Flags().String("artifacts", "", "`DIR` for the files and a copy of the logs (default: the folder of report.json)")
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		file := paths[0]
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			file = filepath.Join(file, "report.json")
		}
		out := cmp.Or(*asked, filepath.Dir(file))
		rendered, err := report.Render(file, out)
		if err != nil {
			return err
		}
		a.display.Line("report: %s", filepath.Join(out, "report.html"))
		return a.print(rendered, rendered.Verdict()+"\n")
	}
	return cmd
}

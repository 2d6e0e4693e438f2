package cli

import (
	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/scaffold"
)

func newInitCommand(a *console) *cobra.Command {
	var options scaffold.Options
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first e2e.yaml for your operator",
		Long: `Read a repository's Dockerfiles, Makefile, manifests and tests, and write a first
e2e.yaml. The command lists what it found and what is left for you to decide. It
does not need Docker.`,
		Example: `  e2e-runner init
  e2e-runner init --source ../my-operator --force`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Offline = a.offline
			result, err := scaffold.Write(cmd.Context(), options)
			if err != nil {
				return err
			}
			text := "wrote " + result.File + "\n" + lines("found: ", result.Findings) + lines("to decide: ", result.Decisions)
			return a.print(result, report.Printable(text)+"next: e2e-runner run\n")
		},
	}
	cmd.Flags().StringVar(&options.Dir, "source", "", "`DIR` of the operator's repository (default: this folder)")
	cmd.Flags().BoolVar(&options.Force, "force", false, "replace an existing e2e.yaml")
	return cmd
}

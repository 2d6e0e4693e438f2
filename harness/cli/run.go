package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func newRunCommand(a *app) *cobra.Command {
	return newPipelineCommand(a, &cobra.Command{
		Use:     "run [SUITE...]",
		Short:   "Create a cluster, build, load, deploy, test, report and tear down",
		Long:    "Create a cluster, build, load, deploy, test, report and tear down.\n\nWith no suite, the config's default suites run. \"all\" runs every suite that can run.",
		Example: "  e2e-runner run\n  e2e-runner run managedby --source ../trainer --keep",
	}, a.runSuites)
}

// newPipelineCommand completes a command that takes suites and the shared flags.
func newPipelineCommand(a *app, cmd *cobra.Command, run func(context.Context, pipeline.Options) error) *cobra.Command {
	flags := addSharedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := flags.resolveForWork(a, cmd, args)
		if err != nil {
			return err
		}
		return run(cmd.Context(), options)
	}
	return cmd
}

// runSuites does a run and prints its verdict.
func (a *app) runSuites(ctx context.Context, options pipeline.Options) error {
	outcome := pipeline.Run(ctx, options, a.display)
	a.display.Outcome(outcome)
	a.publishRun(outcome)
	if err := a.print(outcome.Report, outcome.Report.Verdict()+"\n"); err != nil {
		return err
	}
	return exitFor(outcome)
}

func exitFor(outcome pipeline.Outcome) error {
	switch outcome.Report.Result {
	case report.Passed:
		return nil
	case report.Interrupted:
		return exitCode(exitInterrupted)
	}
	return exitCode(outcome.Blame)
}

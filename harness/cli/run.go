package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
)

func newRunCommand(a *console) *cobra.Command {
	return newSuitesCommand(a, &cobra.Command{
		Use:   "run [SUITE...]",
		Short: "Build, deploy and test the operator on a new cluster",
		Long: `Create a Kind cluster, build and load the images, deploy the operator, run the
suites, write the reports and delete the cluster.

If you name no suite, the config's default suites run. "all" runs every suite
that is available. Arguments after -- go to the suite's test program.`,
		Example: `  # Run the default suites on the code in this repository
  e2e-runner run

  # Run one suite on another checkout, and keep the cluster for the next run
  e2e-runner run managedby --source ../trainer --keep`,
	}, a.runSuites)
}

func (a *console) runSuites(ctx context.Context, options app.Options) error {
	return a.conclude(app.Run(ctx, a.withDebugger(options, false), a.display))
}

// conclude prints a run's verdict, and returns its exit code.
func (a *console) conclude(outcome run.Outcome) error {
	a.display.Outcome(outcome)
	a.publishRun(outcome)
	if err := a.print(outcome.Report, outcome.Report.Verdict()+"\n"); err != nil {
		return err
	}
	return exitFor(outcome)
}

func exitFor(outcome run.Outcome) error {
	switch outcome.Report.Result {
	case report.Passed:
		return nil
	case report.Interrupted:
		return exitCode(exitInterrupted)
	}
	return exitCode(outcome.Blame)
}

func newUpCommand(a *console) *cobra.Command {
	return newSuitesCommand(a, &cobra.Command{
		Use:   "up [SUITE...]",
		Short: "Create a cluster, deploy the operator and leave both running",
		Long: `Create a cluster, deploy what the suites need, and print the path of the
cluster's kubeconfig. No tests run.

The cluster is kept until you run down. The commands test, watch, logs and
kubeconfig find it from the same folder.`,
		Example: `  export KUBECONFIG="$(e2e-runner up)"
  e2e-runner up --cluster dev --install helm`,
	}, func(ctx context.Context, options app.Options) error {
		options.EditLoop = !app.InCI()
		// If it cannot tell, there is only no hint.
		earlier, _, _ := app.FindKept(ctx, options, true)
		outcome := app.Up(ctx, a.withDebugger(options, true), a.display)
		a.display.Outcome(outcome)
		if len(outcome.Clusters) > 0 && earlier != "" && options.Kubeconfig == "" && !strings.HasPrefix(outcome.Clusters[0].Name+"--", earlier+"--") {
			a.display.Line("this folder also has cluster %s; to use that one, pass --cluster %[1]s", earlier)
		}
		if err := exitFor(outcome); err != nil {
			return err
		}
		if err := a.print(map[string]any{"clusters": outcome.Clusters}, outcome.Clusters[0].Kubeconfig+"\n"); err != nil || !options.Debug {
			return err
		}
		a.display.Line("forwarding the debugger's port; press Ctrl-C to stop and leave the cluster running")
		<-ctx.Done()
		return nil
	})
}

func newTestCommand(a *console) *cobra.Command {
	return newKeptCommand(a, &cobra.Command{
		Use:   "test [SUITE...]",
		Short: "Rebuild what changed and run suites on the kept cluster",
		Long: `Rebuild and redeploy what changed, then run the suites on the cluster that up,
watch or run --keep left for this folder. With no such cluster, test exits 2.

The flags that set up the cluster, such as --install, are remembered. You don't
have to repeat them.`,
		Example: `  e2e-runner test

  # Run only the specs that failed last time
  e2e-runner test --failed`,
	}, true, func(ctx context.Context, options app.Options) error {
		options.EditLoop = !app.InCI()
		return a.conclude(app.Test(ctx, a.withDebugger(options, false), a.display))
	})
}

package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/doctor"
)

func newDoctorCommand(a *console) *cobra.Command {
	return newConfigCommand(a, &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run the tests",
		Long: `Check that this machine and Docker can run the Kind clusters in the config.

doctor exits 3 if a check fails. A warning does not change the exit code.`,
		Example: `  e2e-runner doctor
  e2e-runner doctor --kubernetes 1.35 --builder dockerfile`,
		Args: cobra.NoArgs,
	}, func(ctx context.Context, options app.Options) error {
		options.Offline = a.offline
		checks, err := app.Doctor(progress.WithStage(ctx, "doctor", a.display), options.Request)
		if err != nil {
			return err
		}
		passed := !slices.ContainsFunc(checks, func(check doctor.Check) bool { return check.Status == doctor.Failed })
		if err := a.print(map[string]any{"passed": passed, "checks": checks}, describeChecks(checks)); err != nil || passed {
			return err
		}
		return exitCode(fault.BlameMachine)
	})
}

func describeChecks(checks []doctor.Check) (text string) {
	for _, check := range checks {
		text += fmt.Sprintf("%-8s %-11s %s\n", check.Status, check.Name, report.OneLine(check.Detail))
		if check.Fix != "" {
			text += fmt.Sprintf("%20s fix: %s\n", "", check.Fix)
		}
	}
	return text
}

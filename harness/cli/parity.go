package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/parity"
)

// driftShownPerObject keeps one stale CRD from burying the other findings. The JSON has them all.
const driftShownPerObject = 20

func newParityCommand(a *console) *cobra.Command {
	return newSuitesCommand(a, &cobra.Command{
		Use:   "parity",
		Short: "Compare the Helm chart with the kustomize overlay",
		Long: `Render the Helm chart and the kustomize overlay, and compare their objects.
This command does not need a cluster.

The exit code is 1 if the config does not list a difference under
parity.accepted. An entry there that matches no difference is reported, and
fails only with --strict.`,
		Example: `  e2e-runner parity
  e2e-runner parity --source ../trainer --output json`,
		Args: cobra.NoArgs,
	}, a.checkParity)
}

func (a *console) checkParity(ctx context.Context, options app.Options) error {
	output, err := app.Parity(ctx, options, a.display.Planned, a.display.Stage)
	if err != nil {
		return err
	}
	if err := a.print(output, describeParity(output)); err != nil || output.Verdict == report.Passed {
		return err
	}
	return exitCode(fault.BlameChange)
}

func describeParity(output app.ParityResult) string {
	var text strings.Builder
	block := func(heading string, d parity.Difference) {
		text.WriteString(heading + "\n")
		for _, line := range [][2]string{{"object:", d.Object}, {"field:", d.Field}, {"chart:", d.Chart}, {"overlay:", d.Overlay}} {
			fmt.Fprintf(&text, "  %-8s %s\n", line[0], strings.ReplaceAll(line[1], "\n", `\n`))
		}
	}
	shown, hidden := map[string]int{}, 0
	for _, difference := range output.Drift {
		if shown[difference.Object]++; shown[difference.Object] > driftShownPerObject {
			hidden++
		} else {
			block("drift", difference)
		}
	}
	if hidden > 0 {
		fmt.Fprintf(&text, "and %d more differences in the same objects; --output json lists them all\n", hidden)
	}
	for _, entry := range output.Unmatched {
		block(fmt.Sprintf("parity.accepted entry %q matches nothing", entry.Name),
			parity.Difference{Object: entry.Object, Field: entry.Field, Chart: entry.Chart, Overlay: entry.Overlay})
	}
	fmt.Fprintf(&text, "%s: %d drifted, %d accepted", strings.ToUpper(string(output.Verdict)), len(output.Drift), len(output.Accepted))
	if len(output.Unmatched) > 0 {
		fmt.Fprintf(&text, ", %d listed but not found", len(output.Unmatched))
	}
	if len(output.Substitutions) > 0 {
		text.WriteString("; with stand-ins")
	}
	return report.Printable(text.String()) + "\n"
}

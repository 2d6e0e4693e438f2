package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/trainyard-ci/trainyard/harness/internal/display/actions"
	"github.com/trainyard-ci/trainyard/harness/internal/image/load"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
)

// publish gives a step of GitHub Actions outputs and a summary. Failing to does not change the verdict.
func (a *console) publish(outputs map[string]string, summary string) {
	err := actions.SetOutputs(outputs)
	if summary != "" {
		err = errors.Join(err, actions.AddSummary(summary))
	}
	if err != nil {
		a.display.Line("cannot write the GitHub Actions outputs or summary: %v", err)
	}
}

func (a *console) publishRun(outcome run.Outcome) {
	outputs := map[string]string{"result": string(outcome.Report.Result), "verdict": outcome.Report.Verdict()}
	if len(outcome.Clusters) > 0 {
		outputs["kubeconfig"] = outcome.Clusters[0].Kubeconfig
	}
	a.publish(outputs, outcome.Report.Markdown())
}

func (a *console) publishLoad(sources []string, result load.Result) {
	var summary strings.Builder
	fmt.Fprintf(&summary, "### Loaded %s\n\n| Node | Sent | Skipped |\n| --- | ---: | ---: |\n", report.MarkdownText(strings.Join(sources, ", ")))
	row := func(name string, sent, skipped int64) {
		fmt.Fprintf(&summary, "| %s | %s | %s |\n", name, units.HumanSize(float64(sent)), units.HumanSize(float64(skipped)))
	}
	if result.BytesUnpacked > 0 {
		row("(the store)", result.BytesUnpacked, 0)
	}
	for _, node := range result.Nodes {
		row(report.MarkdownText(node.Name), node.BytesSent, node.BytesSkipped+node.BytesLinked)
	}
	sent, skipped := result.Totals()
	row("**All**", sent, skipped)
	a.publish(map[string]string{"bytes-sent": strconv.FormatInt(sent, 10), "bytes-skipped": strconv.FormatInt(skipped, 10)}, summary.String())
}

package display

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// messageLines is how much of a failed spec's message is shown. The report has all of it.
const messageLines = 40

// Planned says what is tested.
func (d *Display) Planned(plan *pipeline.Plan) {
	d.noteDirs(plan.Workspace)
	subject := plan.Subject
	origin := "the release " + plan.Source
	if !plan.Workspace.Released {
		origin = "the checkout in " + plan.Source
		if subject.Commit != "" {
			origin += fmt.Sprintf(" at %.12s", subject.Commit)
		}
		if subject.Dirty {
			origin += ", with uncommitted edits"
		}
	}
	d.Line("testing %s: %s", strings.TrimSpace(subject.Profile+" "+subject.Version), origin)
	d.Line("config: %s", cmp.Or(plan.Workspace.ConfigFile, "built-in profile "+subject.Profile))
	if plan.Offline {
		d.Line("offline: stand-ins take the place of published images and manifests")
	}
	for _, suite := range slices.Sorted(maps.Keys(plan.LeftOut)) {
		d.Line("leaving out suite %s: %s", suite, plan.LeftOut[suite])
	}
}

// SpecEnded shows a spec's result.
func (d *Display) SpecEnded(spec report.Spec) {
	state := yellow
	switch spec.State {
	case report.SpecPassed:
		state = green
	case report.SpecFailed:
		state = red
	}
	text := fmt.Sprintf("%s %s: %s (%.1fs)\n", d.paint(state, fmt.Sprintf("%-9s", spec.State)), spec.Suite, oneLine(spec.Name), spec.Seconds)
	if spec.State != report.SpecPassed {
		lines := strings.SplitN(strings.TrimSpace(spec.Location+"\n"+spec.Message), "\n", messageLines+1)
		if len(lines) > messageLines {
			lines[messageLines] = "(the report has the rest)"
		}
		text += quoted(strings.Join(lines, "\n"))
	}
	if spec.ClosedGap != "" {
		text += fmt.Sprintf("    known gap %s is closed\n", oneLine(spec.ClosedGap))
	}
	d.writeProgress(text, spec.State == report.SpecFailed)
}

// Outcome shows why a run failed, and what it left.
func (d *Display) Outcome(outcome pipeline.Outcome) {
	d.annotate(outcome.Report)
	for _, diagnosis := range outcome.Report.Diagnosis {
		d.diagnosis(diagnosis)
	}
	for _, cluster := range outcome.Clusters {
		d.Line("cluster %s is up; its kubeconfig is %s", cluster.Name, cluster.Kubeconfig)
	}
	if outcome.Artifacts != "" {
		d.Line("report: %s", filepath.Join(outcome.Artifacts, "report.html"))
	}
}

// Failure shows an error, and returns who is to blame.
func (d *Display) Failure(err error) fault.Blame {
	explained := fault.Explain(err)
	diagnosis := report.Diagnosis{Cause: explained.Error(), Evidence: explained.Evidence, Fix: explained.Fix}
	d.annotate(&report.Report{Diagnosis: []report.Diagnosis{diagnosis}})
	d.diagnosis(diagnosis)
	return explained.Blame
}

func (d *Display) diagnosis(diagnosis report.Diagnosis) {
	cause, rest, _ := strings.Cut(diagnosis.Cause, "\n")
	text := d.paint(red, "error:") + " " + report.Printable(cause) + "\n" + quoted(rest) + quoted(diagnosis.Evidence)
	if diagnosis.Fix != "" {
		text += "fix: " + oneLine(diagnosis.Fix) + "\n"
	}
	d.write(text)
}

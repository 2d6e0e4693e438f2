package display

import (
	"path/filepath"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// notRunRanges is how many ranges of changed lines are shown. The report has all of them.
const notRunRanges = 20

// Outcome shows why a run failed, how to run each failed spec again, and what the run left.
func (d *Display) Outcome(outcome pipeline.Outcome) {
	r := outcome.Report
	d.annotate(r)
	shown := map[report.Diagnosis]bool{}
	for _, finding := range r.Findings() {
		shown[finding.Diagnosis] = true
		d.diagnosis(d.paint(red, "error:"), finding.Diagnosis)
		for _, spec := range finding.Specs {
			d.write(d.specLine(spec) + nextSteps(spec, outcome.Artifacts))
		}
	}
	for _, spec := range r.Specs {
		if spec.IsUnexplained() {
			d.write(d.specLine(spec) + "    " + report.NoKnownCause + "\n" + nextSteps(spec, outcome.Artifacts))
		}
	}
	for _, spec := range r.Specs {
		if spec.State != report.SpecFlaky {
			continue
		}
		if spec.Diagnosis != nil && !shown[*spec.Diagnosis] {
			shown[*spec.Diagnosis] = true
			d.diagnosis(d.paint(yellow, "warning:"), *spec.Diagnosis)
		}
		d.write(d.specLine(spec) + nextSteps(spec, outcome.Artifacts))
	}
	if c := r.Coverage; c != nil {
		d.write("coverage: " + oneLine(c.Summary()) + "\n" + quoted(c.ListNotRun(notRunRanges)))
		if c.Profile != "" && outcome.Artifacts != "" {
			d.Line("profile: %s", filepath.Join(outcome.Artifacts, c.Profile))
		}
	}
	for _, cluster := range outcome.Clusters {
		d.Line("cluster %s is up; its kubeconfig is %s", cluster.Name, cluster.Kubeconfig)
	}
	if outcome.Artifacts != "" {
		d.Line("report: %s", filepath.Join(outcome.Artifacts, "report.html"))
	}
}

// nextSteps points at a spec's logs and gives the command that runs it alone.
func nextSteps(spec report.Spec, artifacts string) (lines string) {
	// These are for copying, so their spaces stay as they are.
	literal := func(text string) string { return strings.ReplaceAll(report.Printable(text), "\n", `\n`) }
	if spec.Artifacts != "" {
		lines += "    logs: " + literal(filepath.Join(artifacts, spec.Artifacts)) + "\n"
	}
	if spec.Rerun != "" {
		lines += "    rerun: " + literal(spec.Rerun) + "\n"
	}
	return lines
}

// Failure shows an error, and returns who is to blame.
func (d *Display) Failure(err error) fault.Blame {
	explained := fault.Explain(err)
	diagnosis := report.DiagnosisOf(explained)
	d.annotate(&report.Report{Diagnosis: []report.Diagnosis{diagnosis}})
	d.diagnosis(d.paint(red, "error:"), diagnosis)
	return explained.Blame
}

func (d *Display) diagnosis(label string, diagnosis report.Diagnosis) {
	cause, rest, _ := strings.Cut(diagnosis.Cause, "\n")
	text := label + " " + report.Printable(cause) + "\n" + quoted(rest) + quoted(diagnosis.Evidence)
	if diagnosis.Fix != "" {
		text += "fix: " + oneLine(diagnosis.Fix) + "\n"
	}
	d.write(text)
}

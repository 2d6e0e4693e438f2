package display

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
	"github.com/trainyard-ci/trainyard/harness/internal/target"
)

// notRunRanges is how many ranges of changed lines are shown. The report has all of them.
const notRunRanges = 20

// Decided shows the results and the verdict, so that nobody need wait for the teardown.
func (d *Display) Decided(outcome run.Outcome) {
	WithoutVerdict{d}.Decided(outcome)
	d.Line("verdict: %s", outcome.Report.Verdict())
}

// WithoutVerdict is a Display for a run that is only one step towards a command's verdict.
type WithoutVerdict struct{ *Display }

// Decided shows the results alone.
func (d WithoutVerdict) Decided(outcome run.Outcome) {
	d.results(outcome)
	d.reportPath(outcome)
	d.decided = &outcome
}

// Outcome shows why a run failed, how to run each failed spec again, and what the run left. After
// Decided, it shows only what the teardown has added.
func (d *Display) Outcome(outcome run.Outcome) {
	decided := d.decided
	if d.decided = nil; decided == nil {
		d.results(outcome)
	} else {
		added := slices.DeleteFunc(slices.Clone(outcome.Report.Diagnosis), func(found report.Diagnosis) bool { return slices.Contains(decided.Report.Diagnosis, found) })
		d.annotate(&report.Report{Diagnosis: added})
		for _, diagnosis := range added {
			d.diagnosis(d.paint(red, "error:"), diagnosis)
		}
	}
	for _, cluster := range outcome.Clusters {
		d.Line("cluster %s is up; its kubeconfig is %s", cluster.Name, cluster.Kubeconfig)
		d.failedNamespaces(cluster)
	}
	if decided == nil {
		d.reportPath(outcome)
	}
}

func (d *Display) results(outcome run.Outcome) {
	r := outcome.Report
	d.annotate(r)
	if !r.FailuresFirst() {
		d.runDiagnoses(r)
	}
	d.failures(r, outcome.Artifacts)
	if r.FailuresFirst() {
		d.runDiagnoses(r)
	}
	d.stopped(r)
	d.flaky(r, outcome.Artifacts)
	d.shown.reset()
	if c := r.Coverage; c != nil {
		d.write("coverage: " + report.OneLine(c.Summary()) + "\n" + quoted(c.ListNotRun(notRunRanges)))
		if c.Profile != "" && outcome.Artifacts != "" {
			d.Line("profile: %s", filepath.Join(outcome.Artifacts, c.Profile))
		}
	}
}

func (d *Display) reportPath(outcome run.Outcome) {
	if outcome.Artifacts != "" {
		d.Line("report: %s", filepath.Join(outcome.Artifacts, "report.html"))
	}
}

// failedNamespaces says how to look at what failed specs have left.
func (d *Display) failedNamespaces(cluster target.Kept) {
	for _, namespace := range cluster.Failed[:min(len(cluster.Failed), mostCauses)] {
		d.Line("namespace %s is kept until the next run, because this spec failed in it: %s", namespace.Name, report.Excerpt(report.OneLine(namespace.Spec), 1))
		d.Line("    look: %s", shellescape.QuoteCommand([]string{"kubectl", "--kubeconfig", cluster.Kubeconfig, "--namespace", namespace.Name, "get", "all,events"}))
	}
	if more := len(cluster.Failed) - mostCauses; more > 0 {
		d.Line("%d more namespaces are kept too", more)
	}
}

func (d *Display) runDiagnoses(r *report.Report) {
	for _, diagnosis := range r.RunDiagnoses() {
		d.diagnosis(d.paint(red, "error:"), diagnosis)
	}
}

// stopped counts the specs that a failure kept from running, by the reason.
func (d *Display) stopped(r *report.Report) {
	counts := map[string]int{}
	for _, spec := range report.SpecsWhere(r.Specs, report.Spec.WasStopped) {
		counts[report.OneLine(spec.Message)]++
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		d.write(fmt.Sprintf("%s %d more (%s)\n", d.paint(yellow, fmt.Sprintf("%-9s", report.SpecSkipped)), counts[reason], reason))
	}
}

func (d *Display) flaky(r *report.Report, artifacts string) {
	told := map[string]bool{}
	for _, diagnosis := range r.Diagnosis {
		told[diagnosis.Cause] = true
	}
	flaky := report.SpecsWhere(r.Specs, func(spec report.Spec) bool { return spec.State == report.SpecFlaky })
	for _, spec := range flaky[:min(len(flaky), mostCauses)] {
		if spec.Diagnosis != nil && !told[spec.Diagnosis.Cause] {
			told[spec.Diagnosis.Cause] = true
			d.diagnosis(d.paint(yellow, "warning:"), *spec.Diagnosis)
		}
		d.write(d.specLine(spec) + nextSteps(spec, artifacts))
	}
	if more := len(flaky) - mostCauses; more > 0 {
		d.Line("and %d more flaky specs", more)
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
		text += "fix: " + report.OneLine(diagnosis.Fix) + "\n"
	}
	d.write(text)
}

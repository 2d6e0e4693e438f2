package display

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func TestARunEndsWithEachDiagnosisOnceAndEachRerunCommand(t *testing.T) {
	panicked := report.Diagnosis{Cause: "the controller panicked", Evidence: "panic: nil map", Fix: "Make the map."}
	specs := []report.Spec{
		{Suite: "s", Name: "passes", State: report.SpecPassed},
		{Suite: "s", Name: "wavers", State: report.SpecFlaky, Diagnosis: &panicked, Rerun: "run wavers", Runs: 5, FailedRuns: 2},
		{Suite: "s", Name: "resumes", State: report.SpecFailed, Rerun: "run resumes", Artifacts: "suites/s/resumes"},
		{Suite: "s", Name: "a", State: report.SpecFailed, Diagnosis: &panicked, Rerun: "run 'two  spaces'"},
		{Suite: "s", Name: "b", State: report.SpecFailed, Diagnosis: &panicked, Rerun: "run '\x1b[2J\nerror: forged'"},
	}
	var log strings.Builder
	d := &Display{out: &log}
	d.SpecEnded(specs[1])
	d.Outcome(pipeline.Outcome{Artifacts: "/out", Report: &report.Report{
		Specs: specs, Diagnosis: []report.Diagnosis{panicked, {Cause: "3 of 5 specs failed"}},
		Coverage: &report.Coverage{Profile: "c.out", Statements: 4, Covered: 1, Base: "abc", ChangedLines: 3, NotRun: []report.Lines{{File: "a.go", First: 3, Last: 4}}},
	}})
	want := `flaky     s: wavers (0.0s, failed 2 of 5 runs)
error: the controller panicked
    | panic: nil map
fix: Make the map.
failed    s: a
    rerun: run 'two  spaces'
failed    s: b
    rerun: run '\x1b[2J\nerror: forged'
error: 3 of 5 specs failed
failed    s: resumes
    No known cause matched.
    logs: /out/suites/s/resumes
    rerun: run resumes
flaky     s: wavers (failed 2 of 5 runs)
    rerun: run wavers
coverage: 25.0% of statements (1 of 4); no spec ran 2 of 3 lines changed since abc
    | a.go:3-4
profile: /out/c.out
report: /out/report.html
`
	if diff := cmp.Diff(want, log.String()); diff != "" {
		t.Error(diff)
	}
}

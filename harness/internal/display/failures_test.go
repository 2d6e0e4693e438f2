package display

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
)

func shownOf(specs ...report.Spec) string {
	var log strings.Builder
	d := &Display{out: &log}
	for _, spec := range specs {
		d.SpecEnded(spec)
	}
	d.Outcome(run.Outcome{Artifacts: "/out", Report: &report.Report{Result: report.Failed, Specs: specs}})
	return log.String()
}

func expectParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

func TestAFailuresFirstTenLinesHoldTheAnswer(t *testing.T) {
	t.Parallel()
	yaml := strings.Repeat("    status: unchanged\n", 200)
	shown := shownOf(report.Spec{
		Suite: "s", Name: "trains", State: report.SpecFailed, Location: "a.go:1", Artifacts: "suites/s", Rerun: "run s",
		Message:   "Expected\n    <string>: Running\n" + yaml + "to equal\n    <string>: Succeeded\n" + yaml,
		Diagnosis: &report.Diagnosis{Cause: "rank 1 waits for rank 0", Evidence: "MASTER_PORT=29501\nlistening on 29500\n" + yaml},
	})
	firstTen := strings.Join(strings.SplitN(shown, "\n", 11)[:10], "\n")
	expectParts(t, firstTen, "Running", "to equal", "Succeeded", "rank 1 waits for rank 0", "MASTER_PORT=29501", "listening on 29500")
	expectParts(t, shown, "report.json", "a.go:1", "/out/suites/s", "run s")
}

func TestThousandsOfResultsMakeAShortLog(t *testing.T) {
	t.Parallel()
	var specs []report.Spec
	for i := range 5000 {
		message := fmt.Sprintf("job %d is Running, not Succeeded\n%s", i, strings.Repeat("a frame of the stack\n", 200))
		specs = append(specs,
			report.Spec{Suite: "s", Name: fmt.Sprint("fails ", i), State: report.SpecFailed, Message: message, Rerun: "run s"},
			report.Spec{Suite: "s", Name: fmt.Sprint("passes ", i), State: report.SpecPassed})
	}
	for i := range 20 {
		specs = append(specs, report.Spec{Suite: "s", Name: "differs", State: report.SpecFailed, Diagnosis: &report.Diagnosis{Cause: fmt.Sprint("cause ", i), Evidence: "its evidence"}})
	}
	shown := shownOf(specs...)
	expectParts(t, shown, "job 0 is Running", "and 4997 more failed in the same way", "its evidence", "cause 8", "and 11 more failures, with 11 other causes")
	if len(shown) > 32<<10 {
		t.Errorf("the log has %d bytes", len(shown))
	}
}

package resilience

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/trial"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var createJob = trial.Case{Fault: trial.Kill, Point: model.Point{Verb: model.Create, Object: "Job q-*"}}

func TestList(t *testing.T) {
	dir := t.TempDir()
	const queue = "{apiVersion: example.com/v1, kind: Queue, metadata: {name: q}}"
	const nameless = queue + "\n---\n{apiVersion: batch/v1, kind: Job, metadata: {generateName: j-}}"
	for name, text := range map[string]string{"nameless.yml": "---\n" + nameless, "a.yaml": queue, "b.yaml": queue, "kustomization.yaml": "resources: []", "empty.yml": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct{ param, value, focus, labels, want string }{
		{want: "a.yaml, b.yaml"},
		{param: "samples", value: "config:*.yaml, !config:b.yaml", want: "config:a.yaml"},
		{focus: "b.yaml", want: "b.yaml"},
		{focus: "Job"},
		{focus: suite.FocusOn("resilience", "a.yaml/"+createJob.String()), want: "a.yaml/kill at create Job q-*"},
		{labels: "sample:a && rule:kill && kind:Job", want: "a.yaml"},
		{labels: "rule:immutable"},
		{param: "controller", value: "manager", want: `param controller of suite resilience: "manager" is not NAMESPACE/DEPLOYMENT`},
		{param: "samples", want: "param samples of suite resilience: it lists no manifest"},
		{param: "samples", value: "empty.yml", want: "param samples of suite resilience: sample empty.yml: it holds no object"},
		{param: "samples", value: "nameless.yml", want: "param samples of suite resilience: sample nameless.yml: its Job needs an apiVersion and a metadata.name"},
		{param: "ignore", value: "status", want: `param ignore of suite resilience: "status" is not KIND, KIND/NAME, or one of those followed by a field`},
		{param: "notRecreated", value: "Job spec", want: "param notRecreated of suite resilience: it must list child objects, not fields"},
		{param: "gracePeriod", value: "30", want: `param gracePeriod of suite resilience: "30" is not a duration above zero, such as 90s`},
		{param: "parallel", value: "0", want: `param parallel of suite resilience: "0" is not a number above zero`},
	} {
		s := &session.Session{Suite: "resilience", LabelFilter: test.labels, Params: map[string]config.Param{"controller": {Text: "system/manager"}, "samples": {Text: "*.yaml"}}}
		if test.param != "" {
			s.Params[test.param] = config.Param{Text: test.value}
		}
		if test.focus != "" {
			s.Focus = []string{test.focus}
		}
		groups, err := Driver{}.List(t.Context(), &suite.Attempt{Session: s, Workspace: &source.Workspace{Dir: dir, ConfigDir: dir, Config: &config.Config{}}})
		var got []string
		for _, group := range groups {
			got = append(got, group[0].Name)
		}
		if err != nil {
			got = []string{err.Error()}
		}
		equal(t, test.param+test.focus+test.labels, strings.Join(got, ", "), test.want)
	}
}

func TestANamedCaseRunsAloneOrFails(t *testing.T) {
	s := newSelection(&session.Session{Suite: "resilience", Focus: []string{suite.FocusOn("resilience", "a.yaml/"+createJob.String())}})
	equal(t, "the case, though it is an alias", s.selects("a.yaml", createJob, true), true)
	equal(t, "another", s.selects("a.yaml", trial.Case{Fault: trial.DeleteWhileDown}, false), false)
	specs := s.specs([]trial.Result{{Sample: "a.yaml", Case: trial.Case{Fault: trial.None}, State: report.SpecPassed}})
	equal(t, "a case that is not learned again fails", report.AnyFailed(specs), true)
}

func TestAGapExcusesOnlyItsOwnFindings(t *testing.T) {
	gap := config.KnownGap{Assertion: "doubled", SpecMatch: config.SpecMatch{Labels: []string{"resilience", "rule:kill", "kind:Job"}, Reason: "It forgets."}}
	s := newSelection(&session.Session{Suite: "resilience", Gaps: map[string]config.KnownGap{"forgets": gap}})
	doubled, refused := model.Finding{Assertion: model.Doubled, Text: "two"}, trial.Case{Fault: trial.Refuse, Point: createJob.Point}
	specOf := func(c trial.Case, state report.SpecState, findings ...model.Finding) report.Spec {
		return s.specs([]trial.Result{{Sample: "a.yaml", Case: c, State: state, Outcome: trial.Outcome{Disturbance: "killed", Findings: findings}}})[0]
	}
	excused := specOf(createJob, report.SpecFailed, doubled, model.Finding{Assertion: model.StuckStatus, Text: "so", Follows: true})
	equal(t, "with what follows from it", string(excused.State)+": "+excused.Message, "known-gap: It forgets.\nkilled\ndoubled: two\nstuck-status: so")
	equal(t, "with a crash", specOf(createJob, report.SpecFailed, doubled, model.Finding{Assertion: model.Crash}).State, report.SpecFailed)
	equal(t, "in another case", specOf(refused, report.SpecFailed, doubled).State, report.SpecFailed)
	equal(t, "when it does not show", specOf(createJob, report.SpecPassed).ClosedGap, "forgets")
	equal(t, "a case that never ran", specOf(createJob, "").SkipReason, report.SkipStopped)
}

func TestALabelFilterThatSelectsNoCasePassesNothing(t *testing.T) {
	own := trial.Result{Sample: "a.yaml", Case: trial.Case{Fault: trial.None}, State: report.SpecPassed}
	stateOf := func(filter string, results ...trial.Result) report.SpecState {
		return newSelection(&session.Session{Suite: "resilience", LabelFilter: filter}).specs(results)[0].State
	}
	equal(t, "with no case", stateOf("kind:Jbo", own), report.SpecSkipped)
	equal(t, "with one", stateOf("kind:Job", own, trial.Result{Sample: "a.yaml", Case: createJob, State: report.SpecPassed}), report.SpecPassed)
	equal(t, "by itself", stateOf("rule:undisturbed", own), report.SpecPassed)
}

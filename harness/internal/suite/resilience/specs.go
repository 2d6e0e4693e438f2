package resilience

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/trial"
)

// mostFindings of a case are in its message.
const mostFindings = 6

// gapsFor names the known gaps that excuse findings, or none unless they excuse them all.
func (s selection) gapsFor(labels []string, findings []model.Finding) (names []string) {
	for _, finding := range findings {
		if finding.Follows {
			continue
		}
		all := slices.Sorted(maps.Keys(s.Gaps))
		i := slices.IndexFunc(all, func(name string) bool {
			return s.Gaps[name].Assertion == string(finding.Assertion) && sets.New(labels...).HasAll(s.Gaps[name].Labels...)
		})
		if i < 0 {
			return nil
		}
		if !slices.Contains(names, all[i]) {
			names = append(names, all[i])
		}
	}
	return names
}

func (s selection) excuses(sample string, c trial.Case, findings []model.Finding) bool {
	return len(s.gapsFor(s.newSpec(sample, c).Labels, findings)) > 0
}

// specs turns results into the report's, and adds a failure for each case that was named and is none of them.
func (s selection) specs(results []trial.Result) (specs []report.Spec) {
	shown := sets.New[string]()
	for _, result := range results {
		spec := s.newSpec(result.Sample, result.Case)
		spec.State, spec.Message, spec.Seconds, spec.Writes = result.State, result.Note, result.Took.Seconds(), result.Timeline
		if result.Tries > 1 {
			spec.Runs, spec.FailedRuns = result.Tries, result.FailedTries
		}
		if len(result.Findings) > 0 {
			spec.Message, spec.Artifacts = describe(result), result.Evidence
		}
		if gaps := s.gapsFor(spec.Labels, result.Findings); len(gaps) > 0 {
			var reasons string
			for _, name := range gaps {
				reasons += s.Gaps[name].Reason + "\n"
			}
			spec.State, spec.Message = report.SpecKnownGap, reasons+spec.Message
			shown.Insert(gaps...)
		}
		isCase := func(other trial.Result) bool { return other.Sample == result.Sample && other.Case.Fault != trial.None }
		if spec.State == report.SpecPassed && !s.byLabels(spec.Labels) && !slices.ContainsFunc(results, isCase) {
			spec.State, spec.Message = report.SpecSkipped, "not tested: the label filter selects none of its cases"
		}
		// A finding that has had no second try stands.
		if spec.State == "" && len(result.Findings) > 0 {
			spec.State = report.SpecFailed
		}
		specs = append(specs, suite.Stop(spec, "not run: the suite ended early"))
	}
	if s.isWhole() && !report.AnyFailed(specs) {
		s.markClosedGaps(specs, shown)
	}
	for _, result := range results {
		for _, name := range s.named(result.Sample) {
			if result.State != "" && !slices.ContainsFunc(specs, func(spec report.Spec) bool { return spec.Name == name }) {
				absent := report.NewSpec(s.Suite, name)
				absent.State, absent.Message = report.SpecFailed, "This case was not run, because the sample no longer has it. Run the whole sample to see its current cases."
				specs = append(specs, absent)
			}
		}
	}
	return specs
}

// markClosedGaps gives each gap of this suite that no case has shown to the first that might have.
func (s selection) markClosedGaps(specs []report.Spec, shown sets.Set[string]) {
	for _, name := range slices.Sorted(maps.Keys(s.Gaps)) {
		labels := s.Gaps[name].Labels
		i := slices.IndexFunc(specs, func(spec report.Spec) bool {
			return spec.State == report.SpecPassed && spec.ClosedGap == "" && sets.New(spec.Labels...).HasAll(labels...)
		})
		if i >= 0 && !shown.Has(name) && slices.Contains(labels, s.Suite) {
			specs[i].ClosedGap = name
		}
	}
}

// describe says what was disturbed, and how the end differs. Each line starts with its assertion.
func describe(result trial.Result) string {
	lines := []string{result.Disturbance}
	switch {
	case slices.ContainsFunc(result.Findings, func(f model.Finding) bool { return f.Assertion == model.Unsettled }):
		lines[0] = "the sample ends in a different state each time, so it cannot be tested; this does not mean that the controller has a bug"
	case result.Case.Fault == trial.None:
		lines[0] = "with nothing disturbed"
	case result.Disturbance == "":
		lines[0] = "before anything was disturbed"
	}
	lines = append(lines, report.ListSome(result.Findings, mostFindings, func(f model.Finding) string { return string(f.Assertion) + ": " + f.Text })...)
	switch first := result.Findings[0].Assertion; {
	case first == model.Unsettled:
		lines = append(lines, "List the fields that vary under the suite's params.ignore, or raise params.settle.")
	case first == model.Missing && result.Case.Fault == trial.DeleteChild:
		lines = append(lines, "If the controller is not meant to recreate this child, list it under the suite's params.notRecreated.")
	}
	return strings.Join(lines, "\n")
}

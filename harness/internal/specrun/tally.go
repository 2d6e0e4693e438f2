package specrun

import (
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// tally joins the results of several passes over a suite.
type tally struct {
	// excuses makes a spec that has both failed and passed flaky. Otherwise it has failed.
	excuses bool
	order   []string
	specs   map[string]*tallied
}

// tallied holds the most telling of a spec's results: its first failure, or else a known gap.
type tallied struct {
	report.Spec
	runs, failedRuns int
	seconds          float64
	machineAtFault   bool
	// gap is set if a run ended in a known gap.
	gap *report.Spec
}

var telling = []report.SpecState{report.SpecSkipped, report.SpecPassed, report.SpecFlaky, report.SpecKnownGap, report.SpecFailed}

func (t *tally) add(pass []report.Spec, machineAtFault map[string]bool) {
	for _, spec := range pass {
		sum := t.specs[spec.ID]
		if sum == nil {
			sum = &tallied{Spec: spec, machineAtFault: machineAtFault[spec.ID]}
			t.specs[spec.ID], t.order = sum, append(t.order, spec.ID)
		} else if slices.Index(telling, spec.State) > slices.Index(telling, sum.State) {
			sum.Spec, sum.machineAtFault = spec, machineAtFault[spec.ID]
		}
		sum.seconds += spec.Seconds
		if spec.State != report.SpecSkipped {
			sum.runs += max(1, spec.Runs)
		}
		switch spec.State {
		case report.SpecFailed:
			sum.failedRuns++
		case report.SpecFlaky:
			sum.failedRuns += spec.FailedRuns
		case report.SpecKnownGap:
			sum.gap = &spec
		}
	}
	// A spec that stands for the whole suite may be reported only when it fails.
	for id, sum := range t.specs {
		if standsForSuite(sum.Spec) && len(pass) > 0 && !slices.ContainsFunc(pass, func(spec report.Spec) bool { return spec.ID == id }) {
			sum.runs++
		}
	}
}

func standsForSuite(spec report.Spec) bool {
	return spec.Name == suiteSpec || spec.Name == commandSpec || report.IsSuiteStep(spec.Name)
}

func (t *tally) results() (specs []report.Spec) {
	for _, id := range t.order {
		sum := t.specs[id]
		spec := sum.Spec
		spec.Seconds = sum.seconds
		if sum.runs > 1 {
			spec.Runs, spec.FailedRuns = sum.runs, sum.failedRuns
		}
		if t.excuses && sum.failedRuns > 0 && sum.failedRuns < sum.runs {
			spec.State = report.SpecFlaky
			if sum.gap != nil {
				spec.State, spec.Message = report.SpecKnownGap, sum.gap.Message+"\n\nAnother run failed with: "+spec.Message
			}
		}
		specs = append(specs, spec)
	}
	return specs
}

// machineFault returns a diagnosis that blames the machine, if every failed spec has one.
func (t *tally) machineFault() (found *report.Diagnosis) {
	for _, spec := range t.results() {
		if spec.State != report.SpecFailed {
			continue
		}
		if !t.specs[spec.ID].machineAtFault {
			return nil
		}
		found = spec.Diagnosis
	}
	return found
}

package specrun

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/specrun/session"
)

// reporter turns, in a child process, Ginkgo's reports into events.
type reporter struct {
	*session.Session
	events string
}

func (r reporter) register() {
	ginkgo.BeforeEach(func() {
		current := ginkgo.CurrentSpecReport()
		if reason, ok := r.WhyUnsupported(r.Labels(current)); ok {
			ginkgo.Skip(reason)
		}
		r.send(event{Started: r.convert(current)})
	})
	ginkgo.ReportAfterEach(func(spec ginkgo.SpecReport) {
		// A skip with no reason is Ginkgo's own: the spec was filtered out, or the suite is ending.
		if spec.State == types.SpecStatePending || (spec.State == types.SpecStateSkipped && spec.Failure.Message == "") {
			return
		}
		finished := event{Finished: r.convert(spec)}
		if found, ok := session.Diagnosed(spec); ok && finished.Finished.State == report.SpecFailed {
			finished.Finished.Diagnosis, finished.MachineAtFault = &found.Diagnosis, found.MachineAtFault
		}
		r.send(finished)
	})
	ginkgo.ReportAfterSuite("", func(suite ginkgo.Report) {
		end := &ending{Problems: suite.SpecialSuiteFailureReasons}
		for _, node := range suite.SpecReports {
			if node.LeafNodeType != types.NodeTypeIt && node.Failed() {
				end.Problems = append(end.Problems, fmt.Sprintf("%s, at %s: %s", node.LeafNodeType, node.Failure.Location, failures(node)))
			}
		}
		r.send(event{Ended: end})
	})
}

func (r reporter) send(e event) {
	if err := appendEvent(r.events, e); err != nil {
		ginkgo.AbortSuite(err.Error())
	}
}

func (r reporter) convert(from types.SpecReport) *report.Spec {
	spec := newSpec(r.Suite, from.FullText())
	spec.Labels = r.Labels(from)
	if r.DryRun {
		if reason, ok := r.WhyUnsupported(spec.Labels); ok {
			spec.State, spec.Message = report.SpecSkipped, reason
		}
		return &spec
	}
	spec.Seconds, spec.Curves = from.RunTime.Seconds(), session.Curves(from)
	gap, excused := r.Excuse(from)
	switch {
	case from.State == types.SpecStatePassed && len(from.AdditionalFailures) > 0:
		// Ginkgo has tried again by itself, as FlakeAttempts asks.
		first := firstAttemptsFailure(from)
		spec.State, spec.Message, spec.Location = report.SpecFlaky, describe(first), first.Location.String()
		spec.Runs, spec.FailedRuns, spec.Artifacts = from.NumAttempts, from.NumAttempts-1, session.ArtifactFolder(from)
	case from.State == types.SpecStatePassed:
		spec.State, spec.ClosedGap = report.SpecPassed, r.ClosedGap(from)
	case from.State == types.SpecStateInterrupted:
		spec.State, spec.Message = report.SpecSkipped, "interrupted"
	case from.State == types.SpecStateSkipped && len(from.AdditionalFailures) == 0:
		spec.State, spec.Message = report.SpecSkipped, from.Failure.Message
	case excused:
		spec.State, spec.Message, spec.Location = report.SpecKnownGap, gap.Reason, from.Failure.Location.String()
	default:
		spec.State, spec.Message, spec.Location = report.SpecFailed, failures(from), from.Failure.Location.String()
		spec.Artifacts = session.ArtifactFolder(from)
	}
	spec.Message = session.WithNotes(spec.Message, from)
	return &spec
}

// firstAttemptsFailure passes over the failures of the attempt's clean-up, which Ginkgo lists before its own.
func firstAttemptsFailure(spec types.SpecReport) types.Failure {
	i := slices.IndexFunc(spec.AdditionalFailures, func(later types.AdditionalFailure) bool {
		return strings.HasPrefix(later.Failure.Message, "Failure recorded during attempt")
	})
	return spec.AdditionalFailures[max(i, 0)].Failure
}

// failures returns a spec's first failure, followed by any that came after it.
func failures(spec types.SpecReport) string {
	texts := []string{describe(spec.Failure)}
	for _, later := range spec.AdditionalFailures {
		texts = append(texts, fmt.Sprintf("Then, at %s: %s", later.Failure.Location, describe(later.Failure)))
	}
	return strings.Join(texts, "\n\n")
}

func describe(failure types.Failure) string {
	text := failure.Message
	if failure.ForwardedPanic != "" {
		text = "panic: " + failure.ForwardedPanic
	}
	// After a timeout, this is what the spec was waiting for.
	if failure.AdditionalFailure != nil {
		text += "\n" + describe(failure.AdditionalFailure.Failure)
	}
	return text
}

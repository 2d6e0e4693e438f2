package report

import (
	"fmt"
	"slices"
	"strings"
)

// NoKnownCause is what is said of a failed spec that has no diagnosis.
const NoKnownCause = "No known cause matched."

// Finding is a diagnosis and the failed specs, if any, that it explains.
type Finding struct {
	Diagnosis
	Specs []Spec
}

// Findings returns each diagnosis of the run and of its failed specs once, the run's first.
func (r *Report) Findings() []Finding {
	var findings []Finding
	position := map[Diagnosis]int{}
	find := func(d Diagnosis) *Finding {
		if _, seen := position[d]; !seen {
			position[d], findings = len(findings), append(findings, Finding{Diagnosis: d})
		}
		return &findings[position[d]]
	}
	for _, d := range r.Diagnosis {
		find(d)
	}
	for _, spec := range r.specsIn(SpecFailed) {
		if spec.Diagnosis != nil {
			finding := find(*spec.Diagnosis)
			finding.Specs = append(finding.Specs, spec)
		}
	}
	return findings
}

// explainsASpec tells a spec's diagnosis from one that is about the run.
func (r *Report) explainsASpec(d Diagnosis) bool {
	return slices.ContainsFunc(r.Specs, func(spec Spec) bool { return spec.Diagnosis != nil && *spec.Diagnosis == d })
}

// IsUnexplained says that a spec failed and nothing is known of why.
func (s Spec) IsUnexplained() bool { return s.State == SpecFailed && s.Diagnosis == nil }

// Title names a spec with its suite.
func (s Spec) Title() string { return s.Suite + ": " + s.Name }

// Tally says how a spec fared over its runs, such as "failed 2 of 5 runs". It is empty for one that
// ran once.
func (s Spec) Tally() string {
	switch {
	case s.Runs < 2:
		return ""
	case s.FailedRuns == 0:
		return fmt.Sprintf("ran %d times", s.Runs)
	}
	return fmt.Sprintf("failed %d of %d runs", s.FailedRuns, s.Runs)
}

// Account tells in plain text why a spec failed, and how to run it again. Each part is cut to about
// limit bytes, so that a long one does not push out the rest.
func (s Spec) Account(limit int) string {
	var lines []string
	add := func(label, text string) {
		if text = strings.Trim(Printable(text), "\n"); text != "" {
			lines = append(lines, label+clip(text, limit))
		}
	}
	if d := s.Diagnosis; d != nil {
		add("", d.Cause)
		add("", d.Evidence)
		add("Fix: ", d.Fix)
		add("\n", s.Message)
	} else {
		add("", s.Message)
	}
	add("At: ", s.Location)
	add("Runs: ", s.Tally())
	if s.IsUnexplained() {
		add("", NoKnownCause)
	}
	add("Logs: ", s.Artifacts)
	add("Rerun: ", s.Rerun)
	return strings.Join(lines, "\n")
}

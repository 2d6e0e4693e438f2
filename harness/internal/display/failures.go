package display

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// Limits on what one run shows. The report has the rest.
const (
	// mostExplained causes get full details as they occur, and mostCauses a place in the outcome.
	mostExplained = 5
	mostCauses    = 10
	// mostFailureLines limits the failed specs that are named as they end, but for new causes that get details.
	mostFailureLines = 20
	// mostSpecLines limits a suite's other specs.
	mostSpecLines = 500
	// longLines limits evidence and a message in full details, and shortLines a message elsewhere.
	longLines  = 24
	shortLines = 4
)

// shown counts what has been shown of a run. Its zero value has counted nothing.
type shown struct {
	mu       sync.Mutex
	failures int
	// causes counts the failures of each cause that got details, and specs the other specs of each suite.
	causes, specs map[string]int
}

func (s *shown) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures, s.causes, s.specs = 0, nil, nil
}

func (s *shown) countSpec(suite string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.specs == nil {
		s.specs = map[string]int{}
	}
	s.specs[suite]++
	return s.specs[suite]
}

// countFailure returns a failure's number among all, and among those of its cause. The second is 0
// if the cause came too late for details.
func (s *shown) countFailure(cause string) (ofAll, ofCause int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.causes == nil {
		s.causes = map[string]int{}
	}
	if s.failures++; s.causes[cause] > 0 || len(s.causes) < mostExplained {
		s.causes[cause]++
	}
	return s.failures, s.causes[cause]
}

func (s *shown) hasFailures() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failures > 0
}

// failure returns what to show of a failed spec as it ends: less for each further one.
func (d *Display) failure(spec report.Spec) (text string) {
	ofAll, ofCause := d.shown.countFailure(spec.CauseKey())
	if ofAll == mostFailureLines+1 {
		text = fmt.Sprintf("%-9s further failures are not listed here; see the summary at the end\n", "")
	}
	if ofAll > mostFailureLines && ofCause != 1 {
		return text
	}
	text += d.specLine(spec, fmt.Sprintf("%.1fs", spec.Seconds))
	switch {
	case ofCause == 1:
		return text + details(spec)
	case ofCause == 0 || ofCause > report.PerCause:
		return text
	}
	text += quoted(report.Excerpt(spec.Message, shortLines))
	if spec.Diagnosis != nil {
		text += field("cause", spec.Diagnosis.Cause)
	}
	return text
}

// details opens with what was expected and seen, and the best evidence.
func details(spec report.Spec) string {
	brief, whole := spec.Brief()
	text := quoted(brief)
	if found := spec.Diagnosis; found != nil {
		text += field("cause", found.Cause) + quoted(report.Excerpt(found.Evidence, longLines)) + field("fix", found.Fix)
	}
	if more := report.Excerpt(report.Printable(spec.Message), longLines); !whole && more != brief {
		text += "    more of the message:\n" + quoted(more)
	}
	if strings.Contains(text, "[… ") {
		text += "    the full text is in report.json\n"
	}
	return text + field("at", spec.Location)
}

func field(label, text string) string {
	if text == "" {
		return ""
	}
	return "    " + label + ": " + report.Excerpt(report.OneLine(text), 1) + "\n"
}

// failures sums up the failed specs by cause, with their logs and the commands that run them again.
func (d *Display) failures(r *report.Report, artifacts string) {
	groups, left := r.FailuresByCause(), 0
	// Those of merged shards have not been shown as they ended.
	if !d.shown.hasFailures() {
		for _, spec := range slices.Concat(groups...) {
			d.SpecEnded(spec)
		}
	}
	for i, group := range groups {
		if i >= mostCauses {
			left += len(group)
			continue
		}
		var text, lastSteps string
		if found := group[0].Diagnosis; found != nil {
			text = d.paint(red, "error:") + " " + report.Excerpt(report.OneLine(found.Cause), 1) + "\n"
			if found.Fix != "" {
				text += "fix: " + report.OneLine(found.Fix) + "\n"
			}
		}
		for j, spec := range group[:min(len(group), report.PerCause)] {
			if text += d.specLine(spec); j == 0 && spec.Diagnosis == nil {
				text += quoted(report.Excerpt(spec.Message, shortLines))
			}
			// The cases of a command share both.
			if steps := nextSteps(spec, artifacts); steps != lastSteps {
				text, lastSteps = text+steps, steps
			}
		}
		if more := len(group) - report.PerCause; more > 0 {
			text += fmt.Sprintf("%-9s and %d more failed in the same way\n", "", more)
		}
		d.write(text)
	}
	if left > 0 {
		d.Line("and %d more failures, with %d other causes", left, len(groups)-mostCauses)
	}
}

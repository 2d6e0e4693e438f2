package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// messageLines is how much of a failed spec's message is shown. The report has all of it.
const messageLines = 40

// Planned says what is tested.
func (d *Display) Planned(plan *pipeline.Plan) {
	d.noteDirs(plan.Workspace)
	subject := plan.Subject
	origin := "the release " + plan.Source
	if !plan.Workspace.Released {
		origin = "the checkout in " + plan.Source
		if subject.Commit != "" {
			origin += fmt.Sprintf(" at %.12s", subject.Commit)
		}
		if subject.Dirty {
			origin += ", with uncommitted edits"
		}
	}
	d.Line("testing %s: %s", strings.TrimSpace(subject.Profile+" "+subject.Version), origin)
	d.Line("config: %s", cmp.Or(plan.Workspace.ConfigFile, "built-in profile "+subject.Profile))
	if plan.Offline {
		d.Line("offline: stand-ins take the place of published images and manifests")
	}
	for _, suite := range slices.Sorted(maps.Keys(plan.LeftOut)) {
		d.Line("leaving out suite %s: %s", suite, plan.LeftOut[suite])
	}
}

// SpecEnded shows a spec's result. Its diagnosis waits for the outcome.
func (d *Display) SpecEnded(spec report.Spec) {
	text := d.specLine(spec, fmt.Sprintf("%.1fs", spec.Seconds))
	if spec.State != report.SpecPassed {
		lines := strings.SplitN(strings.TrimSpace(spec.Location+"\n"+spec.Message), "\n", messageLines+1)
		if len(lines) > messageLines {
			lines[messageLines] = "(the report has the rest)"
		}
		text += quoted(strings.Join(lines, "\n"))
	}
	if spec.ClosedGap != "" {
		text += fmt.Sprintf("    known gap %s is closed\n", oneLine(spec.ClosedGap))
	}
	d.writeProgress(text, spec.State == report.SpecFailed)
}

// specLine gives a spec's state and title, and after them the notes and how often it failed.
func (d *Display) specLine(spec report.Spec, notes ...string) string {
	state := yellow
	switch spec.State {
	case report.SpecPassed:
		state = green
	case report.SpecFailed:
		state = red
	}
	line := d.paint(state, fmt.Sprintf("%-9s", spec.State)) + " " + oneLine(spec.Title())
	if tally := spec.Tally(); tally != "" {
		notes = append(notes, tally)
	}
	if len(notes) > 0 {
		line += " (" + strings.Join(notes, ", ") + ")"
	}
	return line + "\n"
}

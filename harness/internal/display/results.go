package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// Planned says what is tested.
func (d *Display) Planned(plan *plan.Plan) {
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
	if plan.Request.OnlyFailed {
		d.Line("this run is %s", report.PartialNote)
	}
	for _, suite := range slices.Sorted(maps.Keys(plan.LeftOut)) {
		d.Line("leaving out suite %s: %s", suite, plan.LeftOut[suite])
	}
	for _, suite := range slices.Sorted(maps.Keys(plan.Patched)) {
		d.Line("suite %s has its own patches or values for %s", suite, strings.Join(plan.Patched[suite], ", "))
	}
}

// SpecEnded shows a spec's result, as far as the limits allow. Paths and commands wait for the outcome.
func (d *Display) SpecEnded(spec report.Spec) {
	switch {
	case spec.State == report.SpecFailed:
		if text := d.failure(spec); text != "" {
			d.write(text)
		}
	case spec.SkipReason == report.SkipStopped:
		// The outcome counts these, which would push the failure out of sight.
	default:
		switch count := d.shown.countSpec(spec.Suite); {
		case count <= mostSpecLines:
			d.writeProgress(d.result(spec), false)
		case count == mostSpecLines+1:
			d.writeProgress(fmt.Sprintf("%-9s from here on, suite %s shows only failures; the report lists every spec\n", "", report.OneLine(spec.Suite)), false)
		}
	}
}

// result tells of a spec that did not fail.
func (d *Display) result(spec report.Spec) string {
	text := d.specLine(spec, fmt.Sprintf("%.1fs", spec.Seconds))
	if spec.State != report.SpecPassed {
		text += quoted(report.Excerpt(spec.Message, shortLines))
	}
	if spec.ClosedGap != "" {
		text += fmt.Sprintf("    known gap %s is closed: the expected failure did not happen\n", report.OneLine(spec.ClosedGap))
	}
	return text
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
	line := d.paint(state, fmt.Sprintf("%-9s", spec.State)) + " " + report.Excerpt(report.OneLine(spec.Title()), 1)
	if count := spec.RunCount(); count != "" {
		notes = append(notes, count)
	}
	if len(notes) > 0 {
		line += " (" + strings.Join(notes, ", ") + ")"
	}
	return line + "\n"
}

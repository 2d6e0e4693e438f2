package actions

import (
	"fmt"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// GitHub keeps this many annotations of each level from a step, and 4096 characters of a message.
const (
	mostAnnotations = 10
	messageLength   = 4000
	titleLength     = 200
	// partLength keeps evidence or a spec's message from pushing the fix or the rerun command out.
	partLength = 1000
)

type level string

const (
	levelError   level = "error"
	levelWarning level = "warning"
	levelNotice  level = "notice"
)

type annotation struct {
	title, message string
	at             place
}

// Annotate points at what went wrong in a run. Relative paths are looked for in dirs, the last of
// which is the root of the code under test.
func (l *Log) Annotate(r *report.Report, dirs []string) {
	files := newLocator(dirs)
	// Finding a place takes the disk, so it is done only for as many as can be shown.
	ofSpec := func(count int, spec report.Spec, prefix string) (a annotation) {
		if count < mostAnnotations {
			a = annotation{title: spec.Title(), message: prefix + spec.Details(partLength), at: files.first(spec.Location + "\n" + spec.Message)}
		}
		return a
	}
	var failures, warnings []annotation
	for _, diagnosis := range r.RunDiagnoses() {
		failures = append(failures, explain(diagnosis, files)...)
	}
	placed := map[place]bool{{}: true}
	for _, spec := range r.FailuresDistinctFirst() {
		failures = append(failures, ofSpec(len(failures), spec, ""))
		if spec.Diagnosis == nil || len(failures) >= mostAnnotations {
			continue
		}
		// A diagnosis may point into the code under test, as a panic does.
		for _, a := range explain(*spec.Diagnosis, files) {
			if !placed[a.at] {
				placed[a.at], failures = true, append(failures, a)
			}
		}
	}
	for _, spec := range r.Specs {
		switch {
		case spec.State == report.SpecFlaky:
			warnings = append(warnings, ofSpec(len(warnings), spec, "flaky: "))
		case spec.ClosedGap != "":
			message := fmt.Sprintf("The known gap %s did not occur. Narrow its versions, or remove it from the config.", spec.ClosedGap)
			warnings = append(warnings, annotation{title: spec.Title(), message: message})
		}
	}
	l.annotate(levelError, failures)
	l.annotate(levelWarning, warnings)
	l.annotate(levelNotice, coverageNotes(r.Coverage, files))
}

// coverageNotes gives the figures, and points at each range of changed lines that no spec ran.
func coverageNotes(coverage *report.Coverage, files locator) []annotation {
	if coverage == nil {
		return nil
	}
	all := []annotation{{title: "Coverage", message: coverage.Summary()}}
	for _, lines := range coverage.NotRun {
		all = append(all, annotation{title: "No spec ran this change", message: lines.String(), at: files.inCodeUnderTest(lines.File, lines.First)})
	}
	return all
}

// explain returns an annotation for the whole diagnosis, and one for each further error that its
// evidence lists as a compiler does.
func explain(diagnosis report.Diagnosis, files locator) []annotation {
	text := strings.TrimSpace(diagnosis.Cause + "\n" + diagnosis.Evidence)
	title, _, _ := strings.Cut(diagnosis.Cause, "\n")
	whole := annotation{title: title, message: strings.TrimSpace(report.Shorten(text, messageLength-partLength) + "\n" + diagnosis.Fix), at: files.first(text)}
	all, placed := []annotation{whole}, map[place]bool{whole.at: true}
	for line := range strings.Lines(diagnosis.Evidence) {
		at := files.first(line)
		if at.leadsMessage && !placed[at] {
			placed[at], all = true, append(all, annotation{title: title, message: strings.TrimSpace(line), at: at})
		}
	}
	return all
}

func (l *Log) annotate(level level, all []annotation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	room := mostAnnotations - l.annotated[level]
	if room == 0 {
		return
	}
	if len(all) > room {
		rest := annotation{title: "More annotations", message: fmt.Sprintf("%d more are left out. The report has them all.", len(all)-room+1)}
		all = append(all[:room-1], rest)
	}
	for _, a := range all {
		l.emit("", a.command(level))
	}
	l.annotated[level] += len(all)
}

func (a annotation) command(level level) string {
	properties := "title=" + escapeProperty(shorten(a.title, titleLength))
	if a.at.file != "" {
		properties += fmt.Sprintf(",file=%s,line=%d", escapeProperty(a.at.file), a.at.line)
	}
	if a.at.column > 0 {
		properties += fmt.Sprintf(",col=%d", a.at.column)
	}
	return fmt.Sprintf("::%s %s::%s\n", level, properties, escapeData(shorten(a.message, messageLength)))
}

func shorten(text string, length int) string {
	return fmt.Sprintf("%.*s", length, report.Printable(text))
}

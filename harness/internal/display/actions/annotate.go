package actions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// GitHub keeps this many annotations of each level from a step, and 4096 characters of a message.
const (
	mostAnnotations = 10
	messageLength   = 4000
	titleLength     = 200
)

type level string

const (
	levelError   level = "error"
	levelWarning level = "warning"
)

type annotation struct {
	title, message string
	at             place
}

// Annotate points at what went wrong in a run. Relative paths are looked for in dirs.
func (l *Log) Annotate(r *report.Report, dirs []string) {
	files := newLocator(dirs)
	var failures, warnings []annotation
	for _, diagnosis := range r.Diagnosis {
		failures = append(failures, explain(diagnosis, files)...)
	}
	for _, spec := range r.Specs {
		a := annotation{title: spec.Suite + ": " + spec.Name, message: strings.TrimSpace(spec.Location + "\n" + spec.Message)}
		switch {
		case spec.State == report.SpecFailed:
			a.at = files.first(a.message)
			failures = append(failures, a)
		case spec.State == report.SpecFlaky:
			a.at, a.message = files.first(a.message), "It passed only on a retry.\n"+a.message
			warnings = append(warnings, a)
		case spec.ClosedGap != "":
			a.message = fmt.Sprintf("The known gap %s did not show. Narrow its versions, or remove it.", spec.ClosedGap)
			warnings = append(warnings, a)
		}
	}
	l.annotate(levelError, failures)
	l.annotate(levelWarning, warnings)
}

// explain returns an annotation for the whole diagnosis, and one for each further error that its
// evidence lists as a compiler does.
func explain(diagnosis report.Diagnosis, files locator) []annotation {
	text := strings.TrimSpace(diagnosis.Cause + "\n" + diagnosis.Evidence)
	title, _, _ := strings.Cut(diagnosis.Cause, "\n")
	whole := annotation{title: title, message: strings.TrimSpace(text + "\n" + diagnosis.Fix), at: files.first(text)}
	all := []annotation{whole}
	for line := range strings.Lines(diagnosis.Evidence) {
		at := files.first(line)
		if at.leadsMessage && !slices.ContainsFunc(all, func(a annotation) bool { return a.at == at }) {
			all = append(all, annotation{title: title, message: strings.TrimSpace(line), at: at})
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
		rest := annotation{title: "More annotations", message: fmt.Sprintf("%d more are left out. The log has them all.", len(all)-room+1)}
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

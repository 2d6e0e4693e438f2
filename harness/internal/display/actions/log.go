// Package actions speaks to GitHub Actions: groups, annotations, outputs and the step summary.
package actions

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Running tells if this process is part of a step of a workflow.
func Running() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// Log is a step's log. Only its methods can write a workflow command. It is safe for concurrent use.
type Log struct {
	mu  sync.Mutex
	out io.Writer
	// group is the title of the open group. Groups cannot nest, so there is one at most.
	group     string
	annotated map[level]int
}

// NewLog returns a log that writes to out.
func NewLog(out io.Writer) *Log { return &Log{out: out, annotated: map[level]int{}} }

// Write writes whole lines as text, folded under a title unless that is empty.
func (l *Log) Write(group, lines string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.emit(group, Inert(lines))
}

func (l *Log) emit(group, lines string) {
	if group != l.group {
		if group != "" {
			lines = "::group::" + escapeData(group) + "\n" + lines
		}
		if l.group != "" {
			lines = "::endgroup::\n" + lines
		}
		l.group = group
	}
	_, _ = io.WriteString(l.out, lines)
}

// GitHub's runner ends a line at a carriage return too, and trims any Unicode space from its start.
var commandStart = regexp.MustCompile(`(?m)((?:^|\r)[\t\v\f\x{85}\p{Z}]*)::`)

// Inert puts a backslash into whatever GitHub would take for a command: "::" at the start of a
// line, and "##[" anywhere.
func Inert(text string) string {
	return strings.ReplaceAll(commandStart.ReplaceAllString(text, `$1\::`), "##[", `##\[`)
}

// Guard is Inert under GitHub Actions, and leaves text as it is anywhere else.
func Guard(text string) string {
	if Running() {
		return Inert(text)
	}
	return text
}

// InertJSON is Inert for JSON, whose values it leaves as they are. No line of JSON starts with "::".
func InertJSON(text string) string { return strings.ReplaceAll(text, "##[", `##\u005b`) }

var (
	dataEscapes     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscapes = strings.NewReplacer(":", "%3A", ",", "%2C")
)

func escapeData(text string) string     { return dataEscapes.Replace(Inert(text)) }
func escapeProperty(text string) string { return propertyEscapes.Replace(escapeData(text)) }

// summaryLimit is the size above which GitHub drops a step's whole summary.
const summaryLimit = 1 << 20

const summaryLeftOut = "A summary is left out here, because GitHub limits a step's summary to 1 MiB.\n"

// AddSummary adds Markdown to the step's summary, if it fits beside what is there.
func AddSummary(markdown string) error {
	file := os.Getenv("GITHUB_STEP_SUMMARY")
	room := summaryLimit
	if info, err := os.Stat(file); err == nil {
		room -= int(info.Size())
	}
	for _, text := range []string{markdown, summaryLeftOut} {
		// A blank line ends whatever block came before.
		if text = "\n\n" + text; len(text) <= room {
			return appendTo(file, text)
		}
	}
	return nil
}

// SetOutputs sets outputs of the step. A value may be any text.
func SetOutputs(outputs map[string]string) error {
	var text strings.Builder
	end := rand.Text()
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		fmt.Fprintf(&text, "%s<<%s\n%s\n%s\n", name, end, outputs[name], end)
	}
	return appendTo(os.Getenv("GITHUB_OUTPUT"), text.String())
}

func appendTo(file, text string) error {
	if file == "" || !Running() {
		return nil
	}
	opened, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = opened.WriteString(text)
	return errors.Join(err, opened.Close())
}

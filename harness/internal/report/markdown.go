package report

import (
	"fmt"
	"regexp"
	"strings"
)

// GitHub drops a step summary of over 1 MiB whole. Twelve sections of this size stay under that,
// and a long one cannot crowd out those after it.
const (
	maxSectionBytes = 80 << 10
	maxBlockBytes   = 8 << 10
	maxInlineBytes  = 1 << 10
	// maxNotRun limits the ranges of changed lines in summary.md and junit.xml.
	maxNotRun = 50
)

func renderMarkdown(r *Report) ([]byte, error) { return []byte(r.Markdown()), nil }

// Markdown returns the text of summary.md.
func (r *Report) Markdown() string {
	diagnoses, failures := section("Diagnosis", "", r.RunDiagnoses(), diagnosisItem), section("Failed specs", "", r.FailuresByCause(), causeItem)
	opening := diagnoses + failures
	if r.FailuresFirst() {
		opening = failures + diagnoses
	}
	return fmt.Sprintf("# %s\n\nTested %s.\n", MarkdownText(r.Verdict()), MarkdownText(r.describeSubject())) + opening +
		section("Flaky specs", "", r.specsIn(SpecFlaky), failureItem) +
		coverageSection(r.Coverage) +
		section("Known gaps", header("Suite", "Spec", "Reason"), r.specsIn(SpecKnownGap), messageRow) +
		section("Closed gaps", "These known gaps did not occur. Narrow their versions, or remove them from the config.\n\n"+header("Gap", "Suite", "Spec"),
			r.specsOfClosedGaps(), func(s Spec) string { return row(s.ClosedGap, s.Suite, s.Name) }) +
		section("Pending specs", header("Suite", "Spec"), r.specsSkippedAs(SkipPending), func(s Spec) string { return row(s.Suite, s.Name) }) +
		section("Kinds and rules", "", r.matrices(), matrixItem) +
		section("Stages", header("Stage", "Result", "Start", "Time", "Transfer"), r.Stages, func(s Stage) string {
			return row(s.Name, string(s.Result), duration(s.Start), duration(s.Seconds), transfer(s))
		}) +
		section("Images", header("Image", "Reference", "ID", "Seen running"), r.Images, imageRow) +
		section("Stand-ins", header("Wanted", "Used"), r.Substitutions, func(s Substitution) string { return row(s.Wanted, s.Used) }) +
		section("Tunings", "The run made these changes to the manifests. To prevent them, pass --as-written.\n\n"+header("Component", "Object", "Change"),
			SortedTunings(r.Tunings), func(t Tuning) string { return row(t.Component, t.Object, t.Change) })
}

// section renders as many items as fit, and nothing at all if there are none.
func section[T any](title, lead string, items []T, render func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("\n## " + title + "\n\n" + lead)
	for i, item := range items {
		text := render(item)
		if out.Len()+len(text) > maxSectionBytes {
			fmt.Fprintf(&out, "\n%d more left out: see report.html.\n", len(items)-i)
			break
		}
		out.WriteString(text)
	}
	return strings.TrimRight(out.String(), "\n") + "\n"
}

func diagnosisItem(d Diagnosis) string {
	return labelled("Cause", d.Cause) + block(d.Evidence) + labelled("Fix", d.Fix)
}

// causeItem shows the first of the specs that failed for one cause.
func causeItem(specs []Spec) string {
	var text string
	for _, spec := range specs[:min(len(specs), PerCause)] {
		// The first spec's details take under half of a section, so that one always fits.
		if len(text) > maxSectionBytes/4 {
			break
		}
		text, specs = text+failureItem(spec), specs[1:]
	}
	if len(specs) > 0 {
		text += fmt.Sprintf("%d more failed in the same way: see report.html.\n\n", len(specs))
	}
	return text
}

func failureItem(s Spec) string {
	brief, whole := s.Brief()
	text := "### " + MarkdownText(s.Title()) + "\n\n" + block(brief)
	if s.Diagnosis != nil {
		text += diagnosisItem(*s.Diagnosis)
	}
	if !whole {
		text += "**More of the message (the full text is in report.json):**\n\n" + block(s.Message)
	}
	return text + labelled("Runs", s.RunCount()) + labelled("At", s.Location) + labelled("Logs", s.Artifacts) + prefixed("**Rerun:**\n\n", block(s.Rerun))
}

func coverageSection(c *Coverage) string {
	if c == nil {
		return ""
	}
	return section("Coverage", "", []*Coverage{c}, func(c *Coverage) string {
		return labelled("Covered", c.Summary()) + prefixed("Changed lines that no spec ran:\n\n", block(c.ListNotRun(maxNotRun)))
	})
}

func messageRow(s Spec) string { return row(s.Suite, s.Name, s.Message) }

func imageRow(image Image) string {
	reference, running := image.Reference, "no"
	if image.Digest != "" && !strings.Contains(reference, "@") {
		reference += "@" + image.Digest
	}
	if image.VerifiedRunning {
		running = "yes"
	}
	return row(image.Name, reference, shortID(image.ID), running)
}

// shortID abbreviates an image ID as Docker does.
func shortID(id string) string { return fmt.Sprintf("%.12s", strings.TrimPrefix(id, "sha256:")) }

func matrixItem(m matrix) string {
	var out strings.Builder
	out.WriteString("### " + MarkdownText(m.Suite) + "\n\n" + header(append([]string{"Kind"}, m.Rules...)...))
	for _, kind := range m.Kinds {
		out.WriteString("| " + MarkdownText(kind))
		for _, rule := range m.Rules {
			switch state := m.State(kind, rule); state {
			case SpecFailed, SpecKnownGap, SpecFlaky:
				out.WriteString(" | **" + string(state) + "**")
			default:
				out.WriteString(" | " + MarkdownText(string(state)))
			}
		}
		out.WriteString(" |\n")
	}
	return out.String() + "\n"
}

func header(titles ...string) string {
	return row(titles...) + strings.Repeat("| --- ", len(titles)) + "|\n"
}

func row(cells ...string) string {
	var out strings.Builder
	for _, cell := range cells {
		out.WriteString("| " + MarkdownText(cell) + " ")
	}
	return out.String() + "|\n"
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return "**" + label + ":** " + MarkdownText(text) + "\n\n"
}

var (
	markup    = regexp.MustCompile("[\\\\`*_~\\[\\]<>&|#$]")
	backticks = regexp.MustCompile("`{3,}")
)

// MarkdownText makes text literal anywhere but at the start of a line.
func MarkdownText(text string) string {
	return markup.ReplaceAllString(clipLine(OneLine(text), maxInlineBytes), `\$0`)
}

// block makes text a code block, with a fence that nothing in it can close.
func block(text string) string {
	text = strings.TrimRight(Shorten(text, maxBlockBytes), "\n")
	if text == "" {
		return ""
	}
	longest := 2
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "text\n" + text + "\n" + fence + "\n\n"
}

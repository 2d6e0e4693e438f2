package report

import (
	"fmt"
	"regexp"
	"strings"
)

// GitHub drops a step summary of over 1 MiB whole. Ten sections of this size stay under that,
// and a long one cannot crowd out those after it.
const (
	maxSectionBytes = 100 << 10
	maxBlockBytes   = 8 << 10
	maxInlineBytes  = 1 << 10
	// maxNotRun limits the ranges of changed lines in summary.md and junit.xml.
	maxNotRun = 50
)

func renderMarkdown(r *Report) ([]byte, error) { return []byte(r.Markdown()), nil }

// Markdown returns the text of summary.md.
func (r *Report) Markdown() string {
	return fmt.Sprintf("# %s\n\nTested %s.\n", inline(r.Verdict()), inline(r.byline())) +
		section("Diagnosis", "", r.Findings(), diagnosisItem) +
		section("Failed specs", "", r.specsIn(SpecFailed), failureItem) +
		section("Flaky specs", "", r.specsIn(SpecFlaky), failureItem) +
		coverageSection(r.Coverage) +
		section("Known gaps", header("Suite", "Spec", "Reason"), r.specsIn(SpecKnownGap), messageRow) +
		section("Closed gaps", "These known gaps did not show. Narrow their versions, or remove them from the config.\n\n"+header("Gap", "Suite", "Spec"),
			r.specsOfClosedGaps(), func(s Spec) string { return row(s.ClosedGap, s.Suite, s.Name) }) +
		section("Kinds and rules", "", r.matrices(), matrixItem) +
		section("Stages", header("Stage", "Result", "Start", "Time", "Transfer"), r.Stages, func(s Stage) string {
			return row(s.Name, string(s.Result), duration(s.Start), duration(s.Seconds), transfer(s))
		}) +
		section("Images", header("Image", "Reference", "ID", "Seen running"), r.Images, imageRow) +
		section("Stand-ins", header("Wanted", "Used"), r.Substitutions, func(s Substitution) string { return row(s.Wanted, s.Used) })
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

func diagnosisItem(d Finding) string {
	return labelled("Cause", d.Cause) + block(d.Evidence) + labelled("Fix", d.Fix)
}

func failureItem(s Spec) string {
	text := "### " + inline(s.Title()) + "\n\n" + labelled("Runs", s.Tally())
	switch {
	case s.IsUnexplained():
		text += NoKnownCause + "\n\n"
	case s.State == SpecFailed:
		// The evidence and the fix are in the first section.
		text += labelled("Cause", s.Diagnosis.Cause)
	case s.Diagnosis != nil:
		text += diagnosisItem(Finding{Diagnosis: *s.Diagnosis})
	}
	return text + block(s.Message) + labelled("At", s.Location) + labelled("Logs", s.Artifacts) + prefixed("**Rerun:**\n\n", block(s.Rerun))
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
	out.WriteString("### " + inline(m.Suite) + "\n\n" + header(append([]string{"Kind"}, m.Rules...)...))
	for _, kind := range m.Kinds {
		out.WriteString("| " + inline(kind))
		for _, rule := range m.Rules {
			switch state := m.State(kind, rule); state {
			case SpecFailed, SpecKnownGap, SpecFlaky:
				out.WriteString(" | **" + string(state) + "**")
			default:
				out.WriteString(" | " + inline(string(state)))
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
		out.WriteString("| " + inline(cell) + " ")
	}
	return out.String() + "|\n"
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return "**" + label + ":** " + inline(text) + "\n\n"
}

var (
	markup    = regexp.MustCompile("[\\\\`*_~\\[\\]<>&|#$]")
	backticks = regexp.MustCompile("`{3,}")
)

// MarkdownText makes text literal in the Markdown of other commands, as inline does in a report.
func MarkdownText(text string) string { return inline(text) }

// inline makes text literal anywhere but at the start of a line.
func inline(text string) string {
	oneLine := strings.Join(strings.Fields(Printable(text)), " ")
	return markup.ReplaceAllString(clip(oneLine, maxInlineBytes), `\$0`)
}

// block makes text a code block, with a fence that nothing in it can close.
func block(text string) string {
	text = clip(strings.TrimRight(Printable(text), "\n"), maxBlockBytes)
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

package backport

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/pick"
)

// These keep the text and the Markdown readable. The JSON has all.
const (
	// mostShown is how many files of a conflict or of an adaptation, and how many hunks of each, are quoted.
	mostShown     = 5
	mostLines     = 12
	mostLineRunes = 200
	contextLines  = 2
)

// item is a line of a result's details, and the lines of code that go with it.
type item struct {
	text string
	code []string
}

func items(lines []string) (all []item) {
	for _, line := range lines {
		all = append(all, item{text: line})
	}
	return all
}

// ConflictText returns what is known of a conflict before the search for prerequisites.
func (r Result) ConflictText() string {
	return oneLine(r.Branch) + ": " + oneLine(r.Reason) + "\n" + itemsAsText(slices.Concat(adaptations(r.Adapted), r.conflicts())) + "\n"
}

func (r Result) conflicts() (all []item) {
	quoted := 0
	for _, c := range r.ConflictDetails[:min(len(r.ConflictDetails), mostListed)] {
		entry := item{text: fmt.Sprintf("conflict: %s (%s)", c.Path, strings.TrimSuffix(string(c.Kind)+": "+c.Explanation(), ": "))}
		if c.Kind != pick.NeverOnBranch && len(c.Hunks) > 0 {
			if quoted++; quoted <= mostShown {
				entry.code = quoteHunks(c, r.Branch)
			} else {
				entry.text += ", in " + report.Plural(len(c.Hunks), "hunk")
			}
		}
		all = append(all, entry)
	}
	if more := len(r.ConflictDetails) - mostListed; more > 0 {
		all = append(all, item{text: fmt.Sprintf("and %d more", more)})
	}
	return all
}

// quoteHunks marks the sides as git's diff3 style does.
func quoteHunks(c pick.Conflict, branch string) (lines []string) {
	for _, hunk := range c.Hunks[:min(len(c.Hunks), mostShown)] {
		// Of a long hunk, the part in which the pick changes something is shown.
		same := 0
		for same < min(len(hunk.Base), len(hunk.Pick)) && hunk.Base[same] == hunk.Pick[same] {
			same++
		}
		side := func(lines []string) []string {
			if skip := same - contextLines; skip > contextLines && max(len(hunk.Base), len(hunk.Pick)) > mostLines {
				return append([]string{"… " + report.Plural(skip, "line") + " that the pick keeps"}, quote(lines[skip:])...)
			}
			return quote(lines)
		}
		lines = slices.Concat(lines,
			[]string{fmt.Sprintf("<<<<<<< %s, line %d", oneLine(branch), hunk.Line)}, quote(hunk.Branch),
			[]string{"||||||| before " + git.Short(c.Commit)}, side(hunk.Base),
			[]string{"======="}, side(hunk.Pick), []string{">>>>>>> " + git.Short(c.Commit)})
	}
	if more := len(c.Hunks) - mostShown; more > 0 {
		lines = append(lines, "… and "+report.Plural(more, "more hunk"))
	}
	return lines
}

func quote(lines []string) (quoted []string) {
	for _, line := range lines[:min(len(lines), mostLines)] {
		if short := fmt.Sprintf("%.*s", mostLineRunes, line); short != line {
			line = short + "…"
		}
		quoted = append(quoted, report.Printable(strings.TrimSuffix(line, "\r")))
	}
	if more := len(lines) - mostLines; more > 0 {
		quoted = append(quoted, "… and "+report.Plural(more, "more line"))
	}
	return quoted
}

func adaptations(adapted []pick.Adaptation) (all []item) {
	for _, a := range adapted[:min(len(adapted), mostListed)] {
		all = append(all, item{text: fmt.Sprintf("adapted: %s as %s %s (by %s)", git.Short(a.Commit), git.Short(a.As), a.Subject, a.By)})
		all = append(all, items(report.ListSome(a.LeftOut, mostShown, func(file string) string { return "not in " + git.Short(a.As) + ": a change to " + file }))...)
		// What the backport lacks matters more than what else it does.
		differences := slices.Clone(a.Differences)
		slices.SortStableFunc(differences, func(x, y pick.Difference) int { return min(1, len(y.OnlyInPick)) - min(1, len(x.OnlyInPick)) })
		for _, d := range differences[:min(len(differences), mostShown)] {
			entry := item{text: "differs: " + d.Path}
			if len(d.OnlyInPick) > 0 {
				entry.code = append([]string{"only in " + git.Short(a.Commit) + ":"}, quote(d.OnlyInPick)...)
			}
			if len(d.OnlyInBackport) > 0 {
				entry.code = slices.Concat(entry.code, []string{"only in " + git.Short(a.As) + ":"}, quote(d.OnlyInBackport))
			}
			all = append(all, entry)
		}
		if more := len(differences) - mostShown; more > 0 {
			all = append(all, item{text: fmt.Sprintf("differs: %s; see git range-diff %s^! %s^!", report.Plural(more, "more file"), git.Short(a.Commit), git.Short(a.As))})
		}
	}
	return all
}

func itemsAsText(all []item) string {
	var text strings.Builder
	for _, entry := range all {
		fmt.Fprintf(&text, "  %s\n", oneLine(entry.text))
		for _, line := range entry.code {
			fmt.Fprintf(&text, "    %s\n", line)
		}
	}
	return text.String()
}

// itemsAsMarkdown leaves out the code that would take the text beyond limit.
func itemsAsMarkdown(all []item, limit int) string {
	var text strings.Builder
	for _, entry := range all {
		fmt.Fprintf(&text, "- %s\n", markdownText(entry.text))
		code, fence := "  "+strings.Join(entry.code, "\n  "), "```"
		for strings.Contains(code, fence) {
			fence += "`"
		}
		switch {
		case len(entry.code) == 0:
		case text.Len()+len(code) > limit:
			text.WriteString("  - --output json has the lines\n")
		default:
			fmt.Fprintf(&text, "  %stext\n%s\n  %[1]s\n", fence, code)
		}
	}
	return text.String()
}

package backport

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
)

var statusHeadings = []struct {
	Status
	heading string
}{
	{StatusApplies, "Apply cleanly"},
	{StatusConflict, "Conflict"},
	{StatusAdapted, "Seem to be backported with edits"},
	{StatusError, "Could not be tried"},
	{StatusInapplicable, "Touch only code that the branch never had"},
}

func (b BranchGap) with(status Status) []Missing {
	return slices.DeleteFunc(slices.Clone(b.Missing), func(m Missing) bool { return m.Status != status })
}

func (g *Gaps) headline(b BranchGap) string {
	var counts []string
	for _, group := range statusHeadings {
		if count := len(b.with(group.Status)); count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", group.Status))
		}
	}
	text := fmt.Sprintf("%s (%s) lacks %s of %s (%s)", b.Branch, git.Short(b.Base), report.Plural(len(b.Missing), "commit"), g.From, git.Short(g.FromCommit))
	if len(counts) > 0 {
		text += ": " + strings.Join(counts, ", ")
	}
	return fmt.Sprintf("%s. It already has %d.", text, len(b.Present))
}

// notes returns what there is to say of a commit besides its status.
func (m Missing) notes() (notes []string) {
	if m.Status != StatusApplies || m.Adapted != nil {
		notes = append(notes, m.Reason)
	}
	if len(m.CRDs) > 0 {
		notes = append(notes, "changes CRD "+strings.Join(m.CRDs, ", "))
	} else if len(m.CRDTemplates) > 0 {
		notes = append(notes, "may change a CRD in "+strings.Join(m.CRDTemplates, ", "))
	}
	return append(notes, m.Warnings...)
}

// Text returns a table for each branch, oldest commit first.
func (g *Gaps) Text() string {
	var text strings.Builder
	for i, b := range g.Branches {
		if i > 0 {
			text.WriteString("\n")
		}
		fmt.Fprintln(&text, oneLine(g.headline(b)))
		if g.Filter != "" {
			fmt.Fprintln(&text, "filter:", oneLine(g.Filter))
		}
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		if len(b.Missing) > 0 {
			_, _ = fmt.Fprintln(table, "\nCOMMIT\tDATE\tSTATUS\tCRD\tSUBJECT")
		}
		for _, m := range b.Missing {
			crd := "no"
			if len(m.CRDs) > 0 {
				crd = "yes"
			} else if m.Status == StatusError || len(m.CRDTemplates) > 0 {
				crd = "maybe"
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", git.Short(m.ID), m.Date.Format(time.DateOnly), m.Status, crd, oneLine(m.Subject))
			for _, note := range m.notes() {
				_, _ = fmt.Fprintf(table, "\t\t\t\t  %s\n", oneLine(note))
			}
		}
		_ = table.Flush()
		for _, warning := range b.Warnings {
			fmt.Fprintln(&text, "warning:", oneLine(warning))
		}
	}
	return text.String()
}

// Markdown returns task lists for a tracking issue.
func (g *Gaps) Markdown() string {
	var text strings.Builder
	for _, b := range g.Branches {
		limit := text.Len() + mostIssueBytes/len(g.Branches)
		fmt.Fprintf(&text, "## Backports to %s\n\nBranch %s\n", markdownText(b.Branch), markdownText(g.headline(b)))
		if g.Filter != "" {
			fmt.Fprintf(&text, "\nFilter: %s\n", markdownText(g.Filter))
		}
		for _, warning := range report.ListSome(b.Warnings, mostListed, markdownText) {
			fmt.Fprintf(&text, "\n**Warning:** %s\n", warning)
		}
		for _, group := range statusHeadings {
			missing := b.with(group.Status)
			if len(missing) > 0 {
				fmt.Fprintf(&text, "\n### %s\n\n", group.heading)
			}
			for i, m := range missing {
				item := m.markdown()
				if text.Len()+len(item) > limit {
					fmt.Fprintf(&text, "- and %d more, which --output text and --output json list\n", len(missing)-i)
					break
				}
				text.WriteString(item)
			}
		}
		text.WriteString("\n")
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func (m Missing) markdown() string {
	item := "- [ ] "
	if m.Status == StatusInapplicable {
		item = "- "
	}
	// GitHub makes links of the ID and the number.
	item += git.Short(m.ID) + " " + markdownText(strings.TrimSuffix(m.Subject, "(#"+m.PullRequest+")"))
	if m.PullRequest != "" {
		item += " (#" + m.PullRequest + ")"
	}
	for _, note := range m.notes() {
		item += "\n  - " + markdownText(note)
	}
	return item + "\n"
}

package backport

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/pick"
)

// mostListed keeps each list short enough for a comment on a pull request. The JSON has all.
const mostListed = 40

// mostIssueBytes keeps the Markdown within the 65,536 characters that GitHub takes for an issue or a comment.
const mostIssueBytes = 60_000

// markdownText is literal text that GitHub does not take for a mention of a user either.
func markdownText(text string) string {
	return strings.ReplaceAll(report.MarkdownText(text), "@", "@<!-- -->")
}

func oneLine(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(report.Printable(text))
}

// Text returns the table of branches and verdicts, and then the details, for a terminal. It goes on
// from each conflict's ConflictText.
func (s *Summary) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "BRANCH\tVERDICT\tREASON")
	for _, result := range s.Results {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", oneLine(result.Branch), result.Verdict, oneLine(result.Reason))
	}
	_ = table.Flush()
	for _, result := range s.Results {
		all := slices.Concat(adaptations(result.Adapted[result.adaptedEarly:]), items(s.details(result)), items(result.whereNext()))
		if len(all) > 0 {
			fmt.Fprintf(&text, "\n%s\n%s", oneLine(result.Branch), itemsAsText(all))
		}
	}
	return text.String()
}

// whereNext names folders of this machine, which mean nothing in a pull request.
func (r Result) whereNext() (lines []string) {
	switch {
	case r.Verdict == Conflict && r.ConflictDir != "":
		lines = []string{
			"resolve: edit the files in " + r.ConflictDir + ", then run git add and git cherry-pick --continue there",
			"then: e2e-runner cherry-pick --resolved '" + strings.ReplaceAll(r.ConflictDir, "'", `'\''`) + "'",
		}
	case r.Verdict == Conflict && !r.outcome.Inapplicable:
		lines = []string{"to resolve it by hand and validate the result, add --leave-conflict"}
	}
	if r.Artifacts != "" {
		lines = append(lines, "reports: "+r.Artifacts)
	}
	return lines
}

// Markdown returns the same as ConflictText and Text, for a pull request.
func (s *Summary) Markdown() string {
	var text strings.Builder
	text.WriteString("## Cherry-pick\n\n")
	text.WriteString(itemsAsMarkdown(items(report.ListSome(s.Commits, mostListed, func(c Commit) string { return git.Short(c.ID) + " " + c.Subject })), 0))
	text.WriteString("\n| Branch | Verdict | Reason |\n| --- | --- | --- |\n")
	for _, result := range s.Results {
		fmt.Fprintf(&text, "| %s | **%s** | %s |\n", markdownText(result.Branch), result.Verdict, markdownText(result.Reason))
	}
	for _, result := range s.Results {
		if all := slices.Concat(adaptations(result.Adapted), result.conflicts(), items(s.details(result))); len(all) > 0 {
			fmt.Fprintf(&text, "\n### %s\n\n%s", markdownText(result.Branch), itemsAsMarkdown(all, mostIssueBytes/2/len(s.Results)))
		}
	}
	return text.String()
}

func (s *Summary) details(r Result) []string {
	lines := report.ListSome(r.Prerequisites, mostListed, func(id string) string { return "needs: " + git.Short(id) + " " + r.subjects[id] })
	lines = append(lines, report.ListSome(r.Droppable, mostListed, func(file string) string { return "drop: " + file })...)
	if c := r.Culprit; c != nil && c.AddsSpec {
		lines = append(lines, "adds the spec: "+git.Short(c.ID)+" "+c.Subject, "the bug that the spec finds may be in an earlier pick, or in the branch")
	} else if c != nil {
		lines = append(lines, "at fault: "+git.Short(c.ID)+" "+c.Subject)
		if c.Alone {
			lines = append(lines, "without this commit, the other commits cause no regression")
		} else {
			lines = append(lines, "the other commits depend on this commit, or regress without it too")
		}
	}
	if len(s.Commits) > 1 {
		lines = append(lines, report.ListSome(r.Present, mostListed, func(p pick.Presence) string { return "left out: " + git.Short(p.Commit) + ", " + describePresence(p) })...)
	}
	specs := func(label string, changes []SpecChange) {
		lines = append(lines, report.ListSome(changes, mostListed, func(c SpecChange) string {
			return fmt.Sprintf("%s: %s: %s (%s, then %s)", label, c.Suite, c.Name, cmp.Or(c.Before, "not run"), cmp.Or(c.After, "not run"))
		})...)
	}
	specs("regressed", r.Regressed)
	specs("fixed", r.Fixed)
	specs("remaining", r.Remaining)
	specs("dropped", r.Dropped)
	for _, diagnosis := range r.Diagnosis {
		if diagnosis.Evidence != "" {
			lines = append(lines, report.ListSome(strings.Split(strings.TrimSpace(diagnosis.Evidence), "\n"), mostListed, func(line string) string { return "evidence: " + line })...)
		}
		if diagnosis.Fix != "" {
			lines = append(lines, "fix: "+diagnosis.Fix)
		}
	}
	lines = append(lines, report.ListSome(r.Warnings, mostListed, func(warning string) string { return "warning: " + warning })...)
	if r.CreatedBranch != "" {
		lines = append(lines, "created branch: "+r.CreatedBranch)
	}
	return lines
}

func describePresence(p pick.Presence) string {
	switch p.By {
	case pick.ByAncestry:
		return "an ancestor of the branch"
	case pick.ByLine:
		return "already on the branch as " + git.Short(p.As) + `, by a "cherry picked from" line`
	case pick.ByPatchID:
		return "already on the branch as " + git.Short(p.As) + ", by patch ID"
	case pick.ByReplay:
		return "already on the branch as " + git.Short(p.As) + ", which is what picking it onto that commit's parent gives"
	}
	return "the pick is empty"
}

// Save writes the summary as JSON and Markdown among the artifacts, unless that is "".
func (s *Summary) Save(artifacts string) error {
	if artifacts == "" {
		return nil
	}
	data, err := json.MarshalIndent(s, "", "  ")
	return errors.Join(err,
		os.WriteFile(filepath.Join(artifacts, "cherry-pick.json"), append(data, '\n'), 0o644),
		os.WriteFile(filepath.Join(artifacts, "cherry-pick.md"), []byte(s.Markdown()), 0o644))
}

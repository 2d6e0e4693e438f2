package pick

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
)

const mostCommits = 250

// A number of seven digits is more likely an abbreviated ID.
var pullRequestNumber = regexp.MustCompile(`^(#\d+|[1-9]\d{0,5})$`)

// Commits resolves revisions, ranges and pull request numbers, in the order given and once each.
func (p *Picker) Commits(ctx context.Context, revisions []string) ([]git.Commit, error) {
	var all []git.Commit
	for _, revision := range p.splitLists(ctx, revisions) {
		commits, err := p.commitsOf(ctx, revision)
		if err != nil {
			return nil, err
		}
		for _, commit := range commits {
			if indexOf(all, commit.ID) < 0 {
				all = append(all, commit)
			}
		}
		if len(all) > mostCommits {
			return nil, tooMany(revision)
		}
	}
	return all, nil
}

func tooMany(revision string) error {
	return fault.Usage("%s makes more than %d commits to pick", revision, mostCommits).WithFix("Check both ends of the range, or pick it in parts.")
}

func (p *Picker) commitsOf(ctx context.Context, revision string) ([]git.Commit, error) {
	if isURL(revision) {
		named, err := p.revisionAt(ctx, revision)
		if err != nil {
			return nil, err
		}
		revision = named
	}
	if from, to, isRange := strings.Cut(revision, ".."); isRange && !strings.HasPrefix(revision, ":/") {
		return p.commitsBetween(ctx, revision, cmp.Or(from, "HEAD"), cmp.Or(to, "HEAD"))
	}
	number, isNumber := strings.TrimPrefix(revision, "#"), pullRequestNumber.MatchString(revision)
	if isNumber {
		if commits, err := p.pullRequest(ctx, number); err != nil || len(commits) > 0 {
			return commits, err
		}
	}
	id, err := p.resolve(ctx, revision)
	if err != nil {
		if isNumber && fault.Explain(err).Blame == fault.BlameUsage {
			err = fault.Usage("unknown revision %q: no commit's subject says that it merged pull request #%s", revision, number).
				WithFix("If it is merged, run %s. If it is open, run git fetch %s pull/%s/head:pr-%[3]s and pick %s..pr-%[3]s.",
					p.fetchCommand(), p.remote(), number, cmp.Or(p.DefaultBranch(), "BASE"))
		}
		return nil, err
	}
	commit, err := p.scratch.Show(ctx, id)
	return []git.Commit{commit}, err
}

// commitsBetween follows first parents, so that a merged pull request is one commit.
func (p *Picker) commitsBetween(ctx context.Context, revision, from, to string) (_ []git.Commit, err error) {
	if strings.HasPrefix(to, ".") {
		return nil, fault.Usage("%s is a three-dot range, whose commits have no order to pick them in", revision).WithFix("Write the range with two dots.")
	}
	if from, err = p.resolve(ctx, from); err != nil {
		return nil, err
	}
	if to, err = p.resolve(ctx, to); err != nil {
		return nil, err
	}
	commits, err := p.scratch.Log(ctx, []string{to, "^" + from}, "--first-parent", fmt.Sprint("--max-count=", mostCommits+1))
	if err != nil {
		return nil, err
	}
	if len(commits) > mostCommits {
		return nil, tooMany(revision)
	}
	inRange, err := p.scratch.List(ctx, to, "^"+from)
	if err != nil {
		return nil, err
	}
	// A merge that only brought a topic branch up to date holds what the range leaves out.
	commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return len(c.Parents) == 2 && !slices.Contains(inRange, c.Parents[1]) })
	if len(commits) == 0 {
		return nil, fault.Usage("the range %s has no commits", revision).WithFix("Put the older commit first, as in OLD..NEW.")
	}
	return commits, nil
}

// pullRequest returns the commit that merged a pull request, or nothing. Backports often keep its
// subject, so the main line is searched before the other branches.
func (p *Picker) pullRequest(ctx context.Context, number string) ([]git.Commit, error) {
	head, err := p.repository.Commit(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	mainLine, everything, main := []string{}, strings.Fields(head), p.DefaultBranch()
	for _, branch := range p.branches {
		if everything = append(everything, branch.Commit); branch.Name == "main" || branch.Name == "master" || branch.Name == main {
			mainLine = append(mainLine, branch.Commit)
		}
	}
	for _, tips := range [][]string{mainLine, everything} {
		if len(tips) == 0 {
			continue
		}
		found, err := p.scratch.Log(ctx, tips, "--fixed-strings", "--grep=#"+number)
		if err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(c git.Commit) bool {
			return PullRequestOf(c) != number
		})
		if len(found) > 0 {
			return p.original(ctx, number, found)
		}
	}
	return nil, nil
}

// original chooses among commits that name the same pull request, if they are copies of one.
func (p *Picker) original(ctx context.Context, number string, found []git.Commit) ([]git.Commit, error) {
	if originals := slices.DeleteFunc(slices.Clone(found), func(c git.Commit) bool { return pickedFrom.MatchString(c.Message) }); len(originals) > 0 {
		found = originals
	}
	patchIDs, err := p.scratch.PatchIDs(ctx, found...)
	if !slices.ContainsFunc(found, func(c git.Commit) bool { return patchIDs[c.ID] != patchIDs[found[0].ID] }) {
		return found[:1], err
	}
	var list strings.Builder
	for _, commit := range found {
		fmt.Fprintln(&list, git.Short(commit.ID), commit.Subject())
	}
	return nil, fault.Usage("%d different commits name pull request #%s", len(found), number).WithEvidence(list.String()).WithFix("Give the commits by their hashes.")
}

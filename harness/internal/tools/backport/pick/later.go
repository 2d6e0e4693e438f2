package pick

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
)

// mostNamed is how many files or commits a warning names.
const mostNamed = 3

// shortestBlock is how many lines are unlikely to recur in a file by chance.
const shortestBlock = 3

// standing is what has become of a change since the branch took it.
type standing struct {
	// undone says that the branch lacks all or some of it again, since the commit revert.
	undone  bool
	revert  string
	warning string
	// lost has the files of a part that is undone. It is empty if all is.
	lost []string
}

// laterChanges judges a candidate, first by what later commits say and then by what they did to its lines.
func (h *history) laterChanges(ctx context.Context, q question, c candidate) (standing, error) {
	pick, as := git.Short(q.commit.ID), " as "+git.Short(c.ID)
	if c.ID == q.commit.ID {
		as = ""
	}
	reverted := func(by string) standing {
		return standing{undone: true, revert: by, warning: fmt.Sprintf("%s was on the branch%s, and was reverted%s", pick, as, naming(" by ", by))}
	}
	aliases := []string{q.commit.ID}
	merge, merged := h.mergeOf(c.ID)
	if merged {
		aliases = append(aliases, merge.ID)
	}
	last, isRevert, err := h.lastRevertOrReapply(ctx, c.Commit, aliases...)
	if err != nil || isRevert {
		return reverted(last), err
	}
	// An exact backport lacks what the branch had already, and that can be undone too.
	change := c.Commit
	if c.exact {
		change = q.commit
	}
	again, err := h.scratch.Try(ctx, q.trial.Onto, change)
	if err != nil || q.trial.Empty() || again.Empty() {
		return standing{}, err
	}
	files := union(q.files, c.Files, again.Paths())
	if merged && !touchesAny(merge, files) {
		return standing{undone: true, warning: fmt.Sprintf("%s is in the branch's history%s, but the merge %s took none of its changes", pick, as, git.Short(merge.ID))}, nil
	}
	later := h.after(c.ID)
	if last != "" {
		later = h.after(last)
	}
	t := &tracker{history: h, change: change, backport: c.Commit, again: again, files: files, later: touching(later, files)}
	if err := t.follow(ctx); err != nil {
		return standing{}, err
	}
	if merged && h.own[merge.ID] {
		if err := t.checkMerge(ctx, merge); err != nil {
			return standing{}, err
		}
	}
	switch {
	case t.whole:
		return reverted(t.lastCause()), nil
	case len(t.lost) > 0:
		return standing{undone: true, revert: t.lastCause(), lost: slices.Collect(maps.Keys(t.lost)), warning: fmt.Sprintf("%s was on the branch%s, but part of it was reverted in %s", pick, as, describe(t.lost))}, nil
	case len(t.rewritten) > 0:
		return standing{warning: fmt.Sprintf("%s is on the branch%s, but its lines were rewritten in %s: check that the change still has its effect", pick, as, describe(t.rewritten))}, nil
	}
	return standing{}, nil
}

// describe names files, and the commits that changed them.
func describe(commitByFile map[string]string) string {
	some := func(names []string) string {
		return strings.Join(report.ListSome(names, mostNamed, func(name string) string { return name }), ", ")
	}
	var commits []string
	for _, id := range union(slices.Collect(maps.Values(commitByFile))) {
		if id != "" {
			commits = append(commits, git.Short(id))
		}
	}
	files := some(slices.Sorted(maps.Keys(commitByFile)))
	if len(commits) == 0 {
		return files
	}
	return files + " by " + some(commits)
}

func naming(prefix, id string) string {
	if id == "" {
		return ""
	}
	return prefix + git.Short(id)
}

// tracker finds out why a change that the branch took is no longer an empty pick.
type tracker struct {
	*history
	change, backport git.Commit
	// again is the trial of change on the branch as it is now.
	again git.Trial
	files []string
	later []git.Commit
	// lines are those of change and backport, with their signs.
	lines []string

	// whole says that all of the change applies anew.
	whole bool
	// lost and rewritten give the commit that is to blame, if one is, for each file.
	lost, rewritten map[string]string
}

func (t *tracker) follow(ctx context.Context) error {
	t.lost, t.rewritten = map[string]string{}, map[string]string{}
	own := where(t.later, func(commit git.Commit) bool { return t.own[commit.ID] && len(commit.Parents) == 1 })
	edits, err := t.scratch.Edits(ctx, append([]git.Commit{t.change}, own...), t.files)
	if err != nil {
		return err
	}
	brought, err := t.scratch.Edits(ctx, []git.Commit{t.backport}, t.files)
	if err != nil {
		return err
	}
	if t.again.Clean() {
		anew, err := t.scratch.EditsBetween(ctx, t.again.Onto, t.again.Tree)
		if err != nil {
			return err
		}
		t.whole = sameEdits(anew, edits[t.change.ID]) || sameEdits(anew, brought[t.backport.ID])
	}
	now, err := t.appliesAnew(ctx, t.again)
	if err != nil {
		return err
	}
	t.lines = signedLines(slices.Concat(edits[t.change.ID], brought[t.backport.ID]))
	opposite := signedLines(inverse(slices.Concat(edits[t.change.ID], brought[t.backport.ID])))
	movedOn, err := t.changedOnMain(ctx)
	if err != nil {
		return err
	}
	originals := map[string][]string{}
	for _, commit := range own {
		if len(common(signedLines(edits[commit.ID]), opposite)) > 0 {
			if originals[commit.ID], err = t.linesOf(ctx, t.originalsOf(commit)); err != nil {
				return err
			}
		}
	}
	// fromMain accepts main's own later change to these lines, and a backport of one.
	fromMain := func(commit git.Commit, file string) bool {
		taken, original := common(signedLines(byFile(edits[commit.ID])[file]), opposite), originals[commit.ID]
		return !t.own[commit.ID] || len(taken) > 0 && len(original) > 0 && len(minus(nonTrivial(taken), original)) == 0
	}
	// A part is not lost if main does without it too.
	likeMain := func(commit git.Commit, file string) bool {
		return slices.Contains(movedOn, file) && fromMain(commit, file)
	}
	for _, commit := range own {
		if len(common(signedLines(edits[commit.ID]), opposite)) == 0 {
			continue
		}
		lost, rewritten, err := t.effectOf(ctx, commit, edits[commit.ID], edits[t.change.ID], brought[t.backport.ID])
		if err != nil {
			return err
		}
		for _, file := range common(lost, union(now, t.again.Paths())) {
			if !likeMain(commit, file) {
				t.lost[file] = commit.ID
			}
		}
		for _, file := range common(rewritten, t.again.Paths()) {
			if !fromMain(commit, file) {
				t.rewritten[file] = commit.ID
			}
		}
	}
	for _, file := range now {
		causes := touching(t.later, []string{file})
		if t.lost[file] == "" && !slices.ContainsFunc(causes, func(commit git.Commit) bool { return likeMain(commit, file) }) {
			if t.lost[file] = ""; len(causes) > 0 {
				t.lost[file] = causes[len(causes)-1].ID
			}
		}
	}
	return nil
}

// lastCause returns the newest commit that took a part of the change away, or else changed its files.
func (t *tracker) lastCause() (id string) {
	blamed := slices.Collect(maps.Values(t.lost))
	for _, commit := range t.later {
		if len(blamed) == 0 || slices.Contains(blamed, commit.ID) {
			id = commit.ID
		}
	}
	return id
}

func (t *tracker) linesOf(ctx context.Context, commits []git.Commit) (lines []string, _ error) {
	edits, err := t.scratch.Edits(ctx, commits, nil)
	for _, commit := range commits {
		lines = append(lines, signedLines(edits[commit.ID])...)
	}
	return lines, err
}

// lacking returns, for each file in which the change is not an empty pick on a tree, the lines of the
// change that the pick would bring.
func (t *tracker) lacking(ctx context.Context, tree string) (map[string][]string, error) {
	trial, err := t.scratch.Try(ctx, tree, t.change)
	if err != nil {
		return nil, err
	}
	edits, err := t.scratch.EditsBetween(ctx, trial.Onto, trial.Tree)
	files := map[string][]string{}
	for _, file := range trial.Paths() {
		files[file] = nil
	}
	for file, edits := range byFile(edits) {
		files[file] = union(common(nonTrivial(signedLines(edits)), t.lines))
	}
	return files, err
}

// changedOnMain returns the files in which main has moved on from the change at least as far as the branch.
func (t *tracker) changedOnMain(ctx context.Context) (files []string, _ error) {
	if t.main.ID == "" {
		return nil, nil
	}
	onMain, err := t.lacking(ctx, t.main.Tree)
	if err != nil || len(onMain) == 0 {
		return nil, err
	}
	// Main may have renamed a file since, so its lines are pooled.
	gone := slices.Concat(slices.Collect(maps.Values(onMain))...)
	renamed := len(minus(slices.Collect(maps.Keys(onMain)), t.files)) > 0
	onBranch, err := t.lacking(ctx, t.again.Onto)
	for file, lines := range onBranch {
		if _, changed := onMain[file]; (changed || renamed) && len(minus(lines, gone)) == 0 {
			files = append(files, file)
		} else if has, err := t.scratch.Has(ctx, t.main.Tree, file); err != nil {
			return nil, err
		} else if !has && changed {
			files = append(files, file)
		}
	}
	return files, err
}

// checkMerge finds the parts of the change that the merge which brought it has dropped, as a
// conflict that is resolved in favour of the branch does.
func (t *tracker) checkMerge(ctx context.Context, merge git.Commit) error {
	side, err := t.scratch.Show(ctx, merge.Parents[1])
	if err != nil {
		return err
	}
	var lacking [3]map[string][]string
	for i, tree := range []string{side.Tree, merge.Tree, t.again.Onto} {
		if lacking[i], err = t.lacking(ctx, tree); err != nil {
			return err
		}
	}
	for file, now := range lacking[2] {
		before, changedBefore := lacking[0][file]
		after, changedAfter := lacking[1][file]
		untouched := changedAfter && !changedBefore && !slices.Contains(merge.Files, file)
		if untouched || len(common(minus(after, before), now)) > 0 {
			t.lost[file] = merge.ID
		}
	}
	return nil
}

// appliesAnew returns the files in which a part of the change applies without a conflict. Among
// repetitive lines git may insert a block that is still there a second time, which does not count.
func (t *tracker) appliesAnew(ctx context.Context, trial git.Trial) (files []string, _ error) {
	inspection, err := t.scratch.Inspect(ctx, trial)
	if err != nil || len(inspection.Applied) == 0 {
		return nil, err
	}
	edits, err := t.scratch.EditsBetween(ctx, trial.Onto, trial.Tree)
	if err != nil {
		return nil, err
	}
	clean := byFile(where(edits, func(edit git.Edit) bool { return !slices.ContainsFunc(edit.Added, git.IsMarker) }))
	for _, file := range inspection.Applied {
		if len(clean[file]) == 0 || slices.ContainsFunc(clean[file], func(edit git.Edit) bool { return len(edit.Removed) > 0 || len(edit.Added) < shortestBlock }) {
			files = append(files, file)
			continue
		}
		then, thenErr := t.scratch.File(ctx, t.backport.Tree, file)
		now, nowErr := t.scratch.File(ctx, trial.Onto, file)
		if err := cmp.Or(thenErr, nowErr); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(clean[file], func(edit git.Edit) bool {
			block := strings.Join(edit.Added, "\n")
			return strings.Count(now, block) < max(1, strings.Count(then, block))
		}) {
			files = append(files, file)
		}
	}
	return files, nil
}

// effectOf returns the files in which a later commit put back what the change replaced, and those in
// which it made something else of the backport's lines.
func (t *tracker) effectOf(ctx context.Context, commit git.Commit, edits, change, brought []git.Edit) (lost, rewritten []string, _ error) {
	parent, err := t.scratch.TreeBefore(ctx, commit)
	if err != nil {
		return nil, nil, err
	}
	var trial git.Trial
	var applied [2][]string
	for i, tree := range []string{parent, commit.Tree} {
		if trial, err = t.scratch.Try(ctx, tree, t.change); err != nil {
			return nil, nil, err
		}
		if applied[i], err = t.appliesAnew(ctx, trial); err != nil {
			return nil, nil, err
		}
	}
	lost = minus(applied[1], applied[0])
	later, made, took := byFile(edits), byFile(change), byFile(brought)
	for _, file := range trial.Paths() {
		// A line that the commit removes and adds has only moved.
		lines := signedLines(later[file])
		lines = minus(lines, signedLines(inverse(later[file])))
		if len(made[file]) == 0 {
			made[file], took[file] = change, brought
		}
		// A revert conflicts if the same commit edits the next line.
		restores := slices.ContainsFunc(made[file], func(edit git.Edit) bool {
			opposite := nonTrivial(minus(signedLines(inverse([]git.Edit{edit})), signedLines([]git.Edit{edit})))
			if len(edit.Removed) == 0 {
				return len(opposite) > 0 && len(minus(opposite, lines)) == 0 && slices.ContainsFunc(later[file], func(cut git.Edit) bool { return deletes(cut, edit.Added) })
			}
			return len(additions(opposite)) > 0 && len(minus(opposite, lines)) == 0
		})
		if restores {
			lost = append(lost, file)
		} else if len(common(nonTrivial(signedLines(inverse(took[file]))), lines)) > 0 {
			rewritten = append(rewritten, file)
		}
	}
	return union(lost), rewritten, nil
}

// deletes reports whether an edit takes lines away and puts nothing in their place.
func deletes(edit git.Edit, lines []string) bool {
	return len(minus(lines, edit.Removed)) == 0 && len(edit.Removed)-len(edit.Added) >= len(lines)
}

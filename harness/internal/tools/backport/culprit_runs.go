package backport

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
)

// nameCulprit adds the pick that causes a regression to a result, or a warning. The verdict stays.
func (v *validation) nameCulprit(ctx context.Context, result *Result, picked, baseline Run) {
	name := func(n int) string { return git.Short(result.steps[n-1].original.ID) }
	runs := 0
	run := func(commit, what string, repeat int) (Run, error) {
		runs++
		progress.Note(ctx, "%s: looking for the pick at fault; run %d has %s", result.Branch, runs, what)
		return v.runOn(ctx, result.Branch, "with "+what, commit, filepath.Join(result.Artifacts, fmt.Sprint("bisect-", runs)), repeat)
	}
	b := &bisection{picks: len(result.steps), baseline: baseline}
	b.upTo = func(n, repeat int) (Run, error) {
		if n == 0 {
			return run(result.Base, "no pick", repeat)
		}
		return run(result.after(n), "the picks up to "+name(n), repeat)
	}
	b.without = func(n, repeat int) (Run, bool, error) {
		commit, err := v.without(ctx, result, n)
		if err != nil || commit == "" {
			return Run{}, false, err
		}
		others, err := run(commit, "all picks but "+name(n), repeat)
		return others, true, err
	}
	found, err := b.find(picked)
	if err != nil {
		warning := "cannot tell which commit is at fault: "
		if d, ok := errors.AsType[*inconclusive](err); ok && d.upTo > 0 {
			warning = fmt.Sprintf("the cause is among the picks from %s to %s: ", name(d.after+1), name(d.upTo))
		}
		result.Warnings = append(result.Warnings, warning+err.Error())
		return
	}
	culprit := result.steps[found.pick-1].original
	result.Culprit = &Culprit{Commit: Commit{culprit.ID, culprit.Subject()}, Specs: b.specs, Alone: found.alone, AddsSpec: found.addsSpec}
	if found.addsSpec {
		result.Reason = git.Short(culprit.ID) + " adds a spec that fails: " + result.Reason
	} else {
		result.Reason = git.Short(culprit.ID) + " is at fault: " + result.Reason
	}
}

// without returns a commit that has all picks but the nth, or "" if the later ones need that.
func (v *validation) without(ctx context.Context, result *Result, n int) (string, error) {
	head, err := v.scratch.Show(ctx, result.after(n-1))
	for _, later := range result.steps[n:] {
		if err != nil {
			break
		}
		var trial git.Trial
		if trial, err = v.scratch.Try(ctx, head.Tree, later.Commit); err != nil || !trial.Clean() {
			return "", err
		}
		head, err = v.scratch.Squash(ctx, head.ID, trial.Tree)
	}
	return head.ID, err
}

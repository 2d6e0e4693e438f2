package backport

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/pick"
)

// test runs the suites with the pick and, if that leaves a doubt, without it.
func (v *validation) test(ctx context.Context, result *Result, artifacts string) (err error) {
	result.Artifacts, result.Warnings = artifacts, append(result.Warnings, v.Warnings...)
	if v.left == nil {
		made, err := v.scratch.Pick(ctx, result.Base, git.IDs(result.outcome.Lacking)...)
		if err != nil {
			return err
		}
		for i, commit := range made {
			result.steps, result.Tree = append(result.steps, step{commit, result.outcome.Lacking[i]}), commit.Tree
		}
	}
	var picked, baseline Run
	progress.Note(ctx, "%s: testing with the pick", result.Branch)
	if picked, err = v.runOn(ctx, result.Branch, "with the pick", result.after(len(result.steps)), filepath.Join(artifacts, "picked"), 1); err != nil {
		return err
	}
	if picked.needsBaseline() {
		progress.Note(ctx, "%s: testing without the pick", result.Branch)
		if baseline, err = v.runOn(ctx, result.Branch, "without the pick", result.Base, filepath.Join(artifacts, "baseline"), 1); err != nil {
			return err
		}
	}
	result.Judgement = compare(picked, baseline)
	if v.Bisect && len(result.steps) > 1 && (result.Verdict == Regressed || result.Verdict == BuildFailed) {
		v.nameCulprit(ctx, result, picked, baseline)
	}
	return nil
}

// after returns the commit that the first n picks make.
func (r *Result) after(n int) string {
	if n == 0 {
		return r.Base
	}
	return r.steps[n-1].ID
}

// runOn tests a commit. The branch and which, such as "with the pick", name the run in its result.
func (v *validation) runOn(ctx context.Context, branch, which, commit, artifacts string, repeat int) (Run, error) {
	tree, err := v.scratch.Checkout(ctx, commit)
	if err != nil {
		return Run{}, err
	}
	run := v.Test(ctx, v.sourceIn(tree), artifacts, repeat)
	progress.Note(ctx, "%s: result of the run %s: %s", branch, which, run.Report.Verdict())
	return run, ctx.Err()
}

// sourceIn moves what the user said about their checkout to a tree of the branch.
func (v *validation) sourceIn(tree string) source.Request {
	code := v.Source
	code.WorkDir = filepath.Join(tree, v.repository.Prefix)
	code.Dir = code.WorkDir
	if code.ConfigFile != "" {
		code.ConfigFile = absolute(v.Source, code.ConfigFile)
		if inside, ok := within(v.repository.Root, resolveLinks(code.ConfigFile)); ok {
			code.ConfigFile = filepath.Join(tree, inside)
		}
	}
	if v.Source.Dir == "" {
		// Search upwards as run does, but never settle for a release or for a folder outside the branch.
		search := code
		search.Dir = ""
		dir := search.Checkout()
		if _, ok := within(tree, dir); ok {
			code.Dir = dir
		}
	}
	return code
}

func absolute(request source.Request, path string) string { return absoluteIn(request.WorkDir, path) }

func absoluteIn(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// resolveLinks resolves the links in the folders of a file, which may exist only on another branch.
func resolveLinks(file string) string {
	dir := filepath.Dir(file)
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil && dir != file {
		resolved = resolveLinks(dir)
	}
	return filepath.Join(resolved, filepath.Base(file))
}

func within(root, path string) (string, bool) {
	inside, err := filepath.Rel(root, path)
	return inside, err == nil && filepath.IsLocal(inside)
}

var notInName = regexp.MustCompile(`[^\p{L}\p{N}_.]+|\.\.+`)

// slug makes a revision fit for the name of a folder or a branch.
func slug(revision string) string {
	return cmp.Or(strings.Trim(fmt.Sprintf("%.50s", notInName.ReplaceAllString(revision, "-")), "-."), "branch")
}

// folderName returns a name that only targets[i] has, also where case does not count.
func folderName(targets []pick.Target, i int) string {
	name := slug(targets[i].Name)
	if slices.ContainsFunc(targets[:i], func(other pick.Target) bool { return strings.EqualFold(slug(other.Name), name) }) {
		return fmt.Sprintf("%s+%d", name, i+1)
	}
	return name
}

// keep makes a validated result a local branch, and returns its name. It never moves a branch.
func (v *validation) keep(ctx context.Context, result *Result) (string, error) {
	stem := fmt.Sprintf("backport-to-%s-%s", slug(result.Branch), git.Short(v.commits[len(v.commits)-1].ID))
	for name, number := stem, 2; ; name, number = fmt.Sprintf("%s-%d", stem, number), number+1 {
		taken, err := v.repository.Commit(ctx, "refs/heads/"+name)
		if err != nil {
			return "", err
		}
		if taken != "" {
			continue
		}
		if err := v.scratch.Keep(ctx, name, result.Base, result.after(len(result.steps))); err != nil {
			return "", fmt.Errorf("the pick is validated, but branch %s could not be made: %w", name, err)
		}
		return name, nil
	}
}

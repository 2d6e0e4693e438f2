package backport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/pick"
)

const (
	// leftConflictFile is in the folder of a conflict, where git does not see it.
	leftConflictFile    = ".git/trainyard-conflict.json"
	leftConflictVersion = 1
)

// leftConflict records what a conflict that the user is resolving was a pick of, and onto what.
type leftConflict struct {
	SchemaVersion int `json:"schemaVersion"`
	// WorkDir, Source and Config are the folder in which the command ran, and its two flags.
	WorkDir string `json:"workDir"`
	Source  string `json:"source,omitempty"`
	Config  string `json:"config,omitempty"`
	Branch  string `json:"branch"`
	Base    string `json:"base"`
	// Commits are those that the branch lacked.
	Commits []string `json:"commits"`

	// head is the commit that the user has made of them.
	head string
}

// leave makes a new folder with the pick stopped at its conflict. It will hold the user's work, so
// nothing of ours ever removes it.
func (v *validation) leave(ctx context.Context, result *Result) (string, error) {
	parent := filepath.Join(v.Source.CacheDir, "conflicts")
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", err
	}
	left := leftConflict{
		SchemaVersion: leftConflictVersion, WorkDir: v.Source.WorkDir, Source: v.Source.Dir, Config: v.Source.ConfigFile,
		Branch: result.Branch, Base: result.Base, Commits: git.IDs(result.outcome.Lacking),
	}
	data, err := json.MarshalIndent(left, "", "  ")
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, slug(result.Branch)+"-"+git.Short(left.Commits[len(left.Commits)-1])+"-")
	if err != nil {
		return "", err
	}
	if err = v.scratch.LeaveConflict(ctx, dir, left.Base, v.picker.MainCommit(ctx), left.Commits...); err == nil {
		err = os.WriteFile(filepath.Join(dir, leftConflictFile), append(data, '\n'), 0o644)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

var fullID = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// loadLeftConflict reads the record in the Resolved folder, and takes the source and config from it unless they are given.
func (v *validation) loadLeftConflict() error {
	v.Resolved, v.left = absolute(v.Source, v.Resolved), &leftConflict{}
	file := filepath.Join(v.Resolved, leftConflictFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Usage("%s is not a folder that --leave-conflict made", v.Resolved).WithFix("Pass the folder that cherry-pick --leave-conflict printed.")
	}
	if err == nil {
		err = json.Unmarshal(data, v.left)
	}
	switch left := v.left; {
	case left.SchemaVersion > leftConflictVersion:
		return fault.Usage("%s has version %d, and this e2e-runner reads up to %d", file, left.SchemaVersion, leftConflictVersion).WithFix("Upgrade e2e-runner.")
	case err != nil:
		return fault.Usage("reading %s: %w", file, err)
	case len(left.Commits) == 0 || slices.ContainsFunc(append([]string{left.Base}, left.Commits...), func(id string) bool { return !fullID.MatchString(id) }):
		return fault.Usage("%s does not name a base and commits", file)
	}
	if v.Source.ConfigFile != "" {
		v.Source.ConfigFile = absolute(v.Source, v.Source.ConfigFile)
	} else if v.left.Config != "" {
		v.Source.ConfigFile = absoluteIn(v.left.WorkDir, v.left.Config)
	}
	if v.Source.Dir == "" {
		v.Source.WorkDir, v.Source.Dir = v.left.WorkDir, v.left.Source
	}
	return nil
}

// resolveLeft returns the branch as it was when the conflict was left.
func (v *validation) resolveLeft(ctx context.Context) (_ []pick.Target, err error) {
	if v.left.head, err = v.scratch.Resolved(ctx, v.Resolved); err != nil {
		return nil, err
	}
	for _, id := range v.left.Commits {
		commit, err := v.scratch.Show(ctx, id)
		if err != nil {
			return nil, err
		}
		v.commits = append(v.commits, commit)
	}
	base, err := v.scratch.MergeBase(ctx, v.left.head, v.left.Base)
	if err != nil {
		return nil, err
	}
	if base != v.left.Base {
		return nil, fault.Usage("the commit that is checked out in %s is not based on %s at %s, where the pick started", v.Resolved, v.left.Branch, git.Short(v.left.Base))
	}
	changes, err := v.scratch.Changes(ctx, base, v.left.head)
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 {
		return nil, fault.Usage("%s holds no change to %s, so there is nothing to validate", v.Resolved, v.left.Branch).
			WithFix("If the pick was aborted or skipped by mistake, start again with --leave-conflict.")
	}
	if err := v.refuseMarkers(ctx); err != nil {
		return nil, err
	}
	target := pick.Target{Name: v.left.Branch, Commit: base}
	if now, err := v.picker.Target(ctx, target.Name); err == nil && now.Commit != base {
		target.Warning = fmt.Sprintf("%s has moved on to %s; this verdict is for %s, which the pick was resolved on", target.Name, git.Short(now.Commit), git.Short(base))
	}
	return []pick.Target{target}, nil
}

// leftMarker matches the first and last marker of a conflict as git cherry-pick labels them.
var leftMarker = regexp.MustCompile(`^(<{7,} HEAD|>{7,} [0-9a-f]{7,}[ .:])`)

// refuseMarkers finds conflicts that were committed as they were. In a document no test would.
func (v *validation) refuseMarkers(ctx context.Context) error {
	edits, err := v.scratch.EditsBetween(ctx, v.left.Base, v.left.head)
	if err != nil {
		return err
	}
	original, err := v.scratch.Edits(ctx, v.commits, nil)
	// A pick may add such a line on purpose.
	meant := map[string]bool{}
	for _, edits := range original {
		for _, edit := range edits {
			for _, line := range edit.Added {
				meant[line] = true
			}
		}
	}
	for _, edit := range edits {
		if err == nil && slices.ContainsFunc(edit.Added, func(line string) bool { return !meant[line] && leftMarker.MatchString(line) }) {
			return fault.Usage("%s still has conflict markers", filepath.Join(v.Resolved, edit.File)).WithFix("Remove them, and commit again.")
		}
	}
	return err
}

// checkResolved takes the user's commits as the pick.
func (v *validation) checkResolved(ctx context.Context, result *Result) error {
	made, err := v.scratch.Log(ctx, []string{v.left.head, "^" + result.Base}, "--first-parent")
	if err != nil {
		return err
	}
	for _, commit := range made {
		s := step{Commit: commit, original: commit}
		if i := slices.IndexFunc(v.commits, func(c git.Commit) bool { return pick.Cites(commit, c.ID) }); i >= 0 {
			s.original = v.commits[i]
		}
		result.steps = append(result.steps, s)
	}
	for i, s := range result.steps {
		if s.original.ID == s.ID {
			continue
		}
		files, err := v.picker.LeftOut(ctx, s.original, s.Commit, pick.Target{Name: result.Branch, Commit: result.Base})
		if err != nil {
			return err
		}
		for _, file := range files {
			// The user may have made up for it in a commit of their own.
			if !slices.ContainsFunc(result.steps[i+1:], func(later step) bool { return later.original.ID == later.ID && slices.Contains(later.Files, file) }) {
				result.Warnings = append(result.Warnings, fmt.Sprintf("the resolved pick seems to leave out some of what %s changes in %s", git.Short(s.original.ID), file))
			}
		}
	}
	for _, commit := range v.commits {
		if !slices.ContainsFunc(made, func(c git.Commit) bool { return pick.Cites(c, commit.ID) }) {
			result.Warnings = append(result.Warnings, fmt.Sprintf("no commit of the resolved pick says that it was picked from %s, which may have been skipped", git.Short(commit.ID)))
		}
	}
	result.Tree, result.ConflictDir = made[len(made)-1].Tree, v.Resolved
	result.Verdict, result.Reason = Applies, "resolved by hand; not tested"
	return v.warnOfCRDs(ctx, result)
}

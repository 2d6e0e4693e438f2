package pick

import (
	"cmp"
	"context"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
)

// Kind is why a file conflicts. A kind that is not listed here is git's own word, such as rename/rename.
type Kind string

// The common kinds of conflict.
const (
	Content         Kind = "content"
	Binary          Kind = "binary"
	AddedByBoth     Kind = "added-by-both"
	DeletedByPick   Kind = "deleted-by-pick"
	DeletedOnBranch Kind = "deleted-on-branch"
	NeverOnBranch   Kind = "never-on-branch"
	// Moved is a file whose code the branch has in another.
	Moved Kind = "moved"
	// NotOnBranch is a file that the branch lacks for an unknown reason.
	NotOnBranch Kind = "not-on-branch"
)

// Conflict is a file in which a commit does not apply.
type Conflict struct {
	Path   string `json:"path"`
	Commit string `json:"commit"`
	Kind   Kind   `json:"kind"`
	// Cause is the commit that added, moved or deleted a file that the branch lacks.
	Cause string `json:"cause,omitempty"`
	// BranchPath is the file that a moved one came from.
	BranchPath string     `json:"branchPath,omitempty"`
	Hunks      []git.Hunk `json:"hunks,omitempty"`

	causeSubject string
}

// Explanation says in words what the kind means.
func (c Conflict) Explanation() string {
	cause := strings.TrimSpace(git.Short(c.Cause) + " " + c.causeSubject)
	switch c.Kind {
	case Content:
		return "the pick and the branch change the same lines"
	case Binary:
		return "the pick and the branch both change it, and git cannot merge it"
	case AddedByBoth:
		return "the pick and the branch both add it"
	case DeletedByPick:
		return "the pick deletes it, and the branch's copy differs"
	case DeletedOnBranch:
		return "the branch deleted it in " + cause
	case NeverOnBranch:
		return "it was added by " + cause
	case Moved:
		return "the branch has this code in " + c.BranchPath + ", from where it moved in " + cause
	case NotOnBranch:
		return "the branch lacks it"
	}
	return ""
}

// explain describes the conflicts of a commit's trial.
func (h *history) explain(ctx context.Context, commit git.Commit, trial git.Trial) (conflicts []Conflict, _ error) {
	inspection, err := h.scratch.Inspect(ctx, trial)
	if err != nil {
		return nil, err
	}
	edits, err := h.scratch.Edits(ctx, []git.Commit{commit}, trial.Paths())
	if err != nil {
		return nil, err
	}
	origins, err := h.originsOf(ctx, commit, trial)
	if err != nil {
		return nil, err
	}
	files := byFile(edits[commit.ID])
	for _, found := range trial.Conflicts {
		c := Conflict{Path: found.Path, Commit: commit.ID, Kind: Kind(strings.ReplaceAll(cmp.Or(found.Type, "other"), " ", "-")), Hunks: inspection.Hunks[found.Path]}
		switch from, absent := origins[found.Path]; {
		case absent:
			c.Kind, c.Cause, c.causeSubject, c.BranchPath = from.kind, from.cause.ID, from.cause.Subject(), from.path
			for _, edit := range where(files[found.Path], func(edit git.Edit) bool { return !edit.Opaque }) {
				c.Hunks = append(c.Hunks, git.Hunk{Line: max(1, edit.Line), Branch: []string{}, Base: append([]string{}, edit.Removed...), Pick: append([]string{}, edit.Added...)})
			}
		case found.Type == "modify/delete":
			c.Kind = DeletedByPick
		case found.Type == "contents" && !found.InParent:
			c.Kind = AddedByBoth
		case found.Type == "contents":
			c.Kind = Content
		}
		conflicts = append(conflicts, c)
	}
	return conflicts, nil
}

package pick

import (
	"context"
	"regexp"

	"github.com/trainyard-ci/trainyard/harness/internal/backport/git"
)

var reverts = regexp.MustCompile(`(?i)this reverts commit ([0-9a-f]{7,64})\b`)

// state is what has become of a carrier's change.
type state int

const (
	standing state = iota
	partlyUndone
	undone
	// lookalike is the same patch in another place.
	lookalike
)

// stateOf judges a carrier of commit, first by the later commits and then by the files at head.
func (h *history) stateOf(ctx context.Context, c carrier, commit git.Commit, head string, trial git.Picked) (state, error) {
	if reverted, err := h.reverted(ctx, c.Commit, commit.ID); err != nil || reverted {
		return undone, err
	}
	if trial.Empty() {
		return standing, nil
	}
	// A revert may be hidden in a larger commit. Then the carrier applies anew.
	again, err := h.scratch.Pick(ctx, head, c.ID)
	switch {
	case err != nil:
		return standing, err
	case again.Empty() && trial.Clean() && c.by == ByPatchID:
		return lookalike, nil
	case !again.Changed:
		return standing, nil
	}
	restored := git.Commit{ID: again.Commit, Parents: []string{head}}
	patchIDs, err := h.scratch.BarePatchIDs(ctx, restored, c.Commit, commit)
	if id := patchIDs[restored.ID]; id == patchIDs[c.ID] || id == patchIDs[commit.ID] {
		return undone, err
	}
	return partlyUndone, err
}

// reverted reports whether the last word on a commit is a revert. A revert may cite it as original,
// when the revert is a backport too.
func (h *history) reverted(ctx context.Context, commit git.Commit, original string) (bool, error) {
	later := h.commits[indexOf(h.commits, commit.ID)+1:]
	var patchIDs map[string]string
	var inverse string
	if alike := withSameFiles(later, commit); len(alike) > 0 {
		var err error
		if patchIDs, err = h.scratch.PatchIDs(ctx, append(alike, commit)...); err != nil {
			return false, err
		}
		if inverse, err = h.scratch.InversePatchID(ctx, commit); err != nil {
			return false, err
		}
	}
	// doers made the change, and undoers took it back. Reverting one of either makes one of the other.
	doers, undoers, gone := []string{commit.ID, original}, []string{}, false
	for _, other := range later {
		patchID, hasPatchID := patchIDs[other.ID]
		names := append(cited(pickedFrom, other), other.ID)
		switch reverted := cited(reverts, other); {
		case anySame(reverted, undoers) || hasPatchID && patchID == patchIDs[commit.ID]:
			doers, gone = append(doers, names...), false
		case anySame(reverted, doers) || hasPatchID && patchID == inverse:
			undoers, gone = append(undoers, names...), true
		}
	}
	return gone, nil
}

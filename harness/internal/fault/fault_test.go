package fault_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

func TestExplain(t *testing.T) {
	inner := fault.Machine("disk: %w", fs.ErrPermission).WithEvidence("inner evidence").WithFix("Free %d%%.", 10)
	for name, c := range map[string]struct {
		err           error
		blame         fault.Blame
		evidence, fix string
	}{
		"plain":    {fs.ErrPermission, fault.BlameMachine, "", ""},
		"wrapped":  {fmt.Errorf("stage: %w", fault.Usage("flag: %w", fs.ErrPermission)), fault.BlameUsage, "", ""},
		"reblamed": {fault.Change("build: %w", fmt.Errorf("step: %w", inner)), fault.BlameChange, "inner evidence", "Free 10%."},
		"outer":    {fault.Change("%w", inner).WithEvidence("outer evidence"), fault.BlameChange, "outer evidence", "Free 10%."},
		"joined":   {errors.Join(errors.New("cleanup"), fault.Usage("%w", inner)), fault.BlameUsage, "inner evidence", "Free 10%."},
	} {
		got := fault.Explain(c.err)
		if got.Blame != c.blame || got.Evidence != c.evidence || got.Fix != c.fix {
			t.Errorf("%s: got %d, %q, %q", name, got.Blame, got.Evidence, got.Fix)
		}
		if got.Error() != c.err.Error() || !errors.Is(got, fs.ErrPermission) {
			t.Errorf("%s: lost the message or the cause: %v", name, got)
		}
	}
}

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

func TestAFailureShowsNoLogin(t *testing.T) {
	for text, want := range map[string]string{
		"docker run -e HTTPS_PROXY=http://me:p@ss@proxy:3128 -e X=a@b": "docker run -e HTTPS_PROXY=http://(omitted)@proxy:3128 -e X=a@b",
		"https://me:ab/cd@host/x https://host:443/a@b":                 "https://(omitted)@host/x https://host:443/a@b",
		"https_proxy=me:secret@proxy:3128":                             "https_proxy=(omitted)@proxy:3128",
		`Get "https://token@charts.example/index.yaml": EOF`:           `Get "https://(omitted)@charts.example/index.yaml": EOF`,
		"https://example.com/app@v1 docker-image://go:1@sha256:00":     "https://example.com/app@v1 docker-image://go:1@sha256:00",
	} {
		failure := fault.Change("%s", text).WithEvidence(text).WithFix("%s", text)
		for _, got := range []string{failure.Error(), failure.Evidence, failure.Fix, fault.Explain(errors.New(text)).Error()} {
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

package test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

type pickResult struct {
	Branch, Verdict, Tree, Base, CreatedBranch, Artifacts, ConflictDir string
	Culprit                                                            struct {
		ID    string
		Alone bool
	}
	Conflicts, Prerequisites []string
	Regressed                []struct{ Name string }
}

func (p *process) pickResults() []pickResult {
	p.t.Helper()
	var summary struct{ Results []pickResult }
	p.decode(&summary)
	return summary.Results
}

// change commits one replacement, and returns the commit's ID.
func (c checkout) change(t *testing.T, subject, file, old, replacement string) string {
	t.Helper()
	c.edit(t, file, old, replacement)
	return c.commit(t, subject)
}

func TestCherryPickWithoutAnEngine(t *testing.T) {
	t.Parallel()
	c := newExample(t)
	c.git(t, "branch", "release-1")
	needed := c.change(t, "Greet warmly (#1)", controllerFile, "Hello from", "Warm greetings from")
	c.git(t, "branch", "release-2")
	c.change(t, "Greet briefly (#2)", controllerFile, "Warm greetings from", "Hi from")
	u := c.with("DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "absent.sock"), "E2E_CACHE_DIR="+t.TempDir())

	got := u.run(t, 1, "cherry-pick", "2", "--onto=release-*", "--onto=main", "--check-only", "--output=json").
		says(`"conflicts": []`, `"prerequisites": []`).pickResults()
	if len(got) != 3 || got[0].Verdict != "conflict" || got[1].Verdict != "applies" || got[2].Verdict != "already-present" {
		t.Fatalf("got %+v", got)
	}
	if strings.Join(got[0].Conflicts, " ") != controllerFile || strings.Join(got[0].Prerequisites, " ") != needed {
		t.Errorf("got %+v, want a conflict in %s that %s resolves", got[0], controllerFile, needed)
	}
	if want := c.git(t, "rev-parse", "main^{tree}"); got[1].Tree != want {
		t.Errorf("the tree is %s, want %s", got[1].Tree, want)
	}

	artifacts := t.TempDir()
	markdown := u.run(t, 3, "cherry-pick", "main", "--onto=release-2", "--output=markdown", "--artifacts", artifacts).says("| release-2 | **error** |")
	if saved := readFile(t, filepath.Join(artifacts, "cherry-pick.md")); saved != markdown.stdout.String() {
		t.Errorf("cherry-pick.md differs from the output:\n%s", saved)
	}

	u.run(t, 2, "cherry-pick", "main", "--onto=release-2", "--suite=nope").says(`has no suite "nope"`)
	u.run(t, 2, "cherry-pick", "nope", "--onto=release-2").says(`unknown revision "nope"`)
	u.run(t, 2, "cherry-pick", "main").says("--onto")
	u.run(t, 2, "cherry-pick", "main", "--onto=release-2", "--keep").says("takes no --keep")
	u.run(t, 2, "cherry-pick", "main", "--onto=release-2", "--fail-fast").says("takes no --fail-fast")
	u.run(t, 2, "cherry-pick", "main", "--onto=release-2", "--check-only", "--create-branch").says("cannot use --create-branch with --check-only")
	u.run(t, 2, "cherry-pick", "--onto=release-2").says("at least one commit")
	u.run(t, 2, "cherry-pick", "main", "--resolved=.").says("takes no REV")

	u.run(t, 2, "cherry-pick", "2", "--onto", "release-1", "release-2", "--check-only").says("--onto release-1,release-2")
	u.run(t, 0, "cherry-pick", "release-2", "--onto", "release-1", "--check-only")
	u.run(t, 0, "cherry-pick", "--check-only", "--onto=release-1", "--", "release-2")
	u.with("E2E_ONTO=release-1\nmain").run(t, 0, "cherry-pick", "release-2", "--check-only").says("already-present")

	conflict := u.run(t, 1, "cherry-pick", "https://example.com/org/operator/pull/2", "--onto=release-1,release-2", "--check-only")
	if hunk, needs, _ := strings.Cut(conflict.stdout.String(), "BRANCH"); !strings.Contains(hunk, `"Hi from the controller"`) || !strings.Contains(needs, "needs: "+needed[:9]) {
		t.Errorf("want the hunk, the table and then what the pick needs:\n%s", conflict.stdout.String())
	}
	left := u.leaveConflict(t, "2", "release-1")
	left.resolve(t, "Hello from", "Hi from")
	// Without an engine, prune still removes files. These are the user's.
	u.run(t, 3, "prune", "--all")
	u.run(t, 0, "cherry-pick", "--resolved", left.dir, "--check-only").says("resolved by hand")
}

func TestARunOfACherryPickIsNotShownAsItsVerdict(t *testing.T) {
	t.Parallel()
	// A run gets as far as its teardown on an engine that only tells its version.
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/version") {
			_, _ = io.WriteString(w, `{"Os": "linux", "Arch": "amd64"}`)
		} else if !strings.HasSuffix(r.URL.Path, "/_ping") {
			http.Error(w, "out of order", http.StatusInternalServerError)
		}
	}))
	defer engine.Close()
	c := newExample(t)
	c.git(t, "branch", "release-1")
	c.change(t, "Greet warmly", controllerFile, "Hello from", "Warm greetings from")
	u := c.with("DOCKER_HOST=tcp://"+engine.Listener.Addr().String(), "E2E_CACHE_DIR="+t.TempDir())

	u.run(t, 3, "run").says("\nverdict: ERROR")
	pick := u.run(t, 3, "cherry-pick", "main", "--onto=release-1")
	equal(t, "lines that read as a verdict", strings.Count(pick.output(), "verdict:"), 0)
	equal(t, "paths of the run's report", strings.Count(pick.output(), "\nreport: "), 1)
	pick.says("release-1: result of the run with the pick: ERROR")
}

// leaveConflict returns the folder in which a pick has stopped.
func (u user) leaveConflict(t *testing.T, revision, onto string) checkout {
	t.Helper()
	dir := u.run(t, 1, "cherry-pick", revision, "--onto", onto, "--check-only", "--leave-conflict", "--output=json").pickResults()[0].ConflictDir
	if dir == "" {
		t.Fatal("no folder was left")
	}
	return checkout{user{dir: dir}}
}

// resolve ends a pick with the branch's controller, after replacements given as old, new, old, new.
func (c checkout) resolve(t *testing.T, replacements ...string) {
	t.Helper()
	writeFile(t, filepath.Join(c.dir, controllerFile), strings.NewReplacer(replacements...).Replace(c.git(t, "show", "HEAD:"+controllerFile))+"\n")
	c.git(t, "add", "--all")
	c.git(t, "-c", "core.editor=true", "cherry-pick", "--continue")
}

package backport

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

func (r *repository) query(filter Filter) Query {
	return Query{Branches: []string{"release"}, Source: source.Request{WorkDir: r.dir, CacheDir: r.cache}, Filter: filter}
}

// lacks returns the list, and a line for each commit in it.
func (r *repository) lacks(query Query) (gaps *Gaps, lines []string) {
	r.t.Helper()
	gaps, err := ListMissing(r.t.Context(), query)
	must(r.t, err)
	for _, m := range gaps.Branches[0].Missing {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(m.Subject, ": ", m.Status, " ", strings.Join(m.CRDs, " "))))
	}
	return gaps, lines
}

func TestWhatABranchLacks(t *testing.T) {
	fixes := Filter{Subject: regexp.MustCompile("(?i)fix")}
	each(t, map[string]func(*testing.T, *repository){
		"each status": func(t *testing.T, r *repository) {
			r.git("branch", "--force", "release", r.write("crd.yaml", taskCRD).commit("Add a CRD"))
			taken := r.set(code, 5, "one").commit("fix: taken (#1)")
			applies := r.set(code, 15, "two").commit("fix: <b>applies</b> (#2)")
			r.set(code, 25, "three").commit("fix: conflicts")
			r.write("jax/jax.txt", "one\n").commit("feat: JAX")
			r.write("jax/jax.txt", "two\n").commit("fix: JAX")
			r.write("jax/jax.txt", "three\n").set(other, 5, "both").commit("fix: JAX and more")
			r.write("crd.yaml", strings.Replace(taskCRD, "maximum: 5", "maximum: 6", 1)).commit("fix: a limit")
			r.set(code, 35, "four").commit("fix: adapted (#4)")
			r.set(code, 45, "five").set(other, 45, "six").commit("fix: partly")
			r.on("release").git("cherry-pick", "-x", taken)
			r.set(code, 45, "five").commit("[release] fix: partly")
			r.set(code, 25, "release").commit("Diverge")
			r.set(code, 35, "adapted").commit("[release] fix: adapted (#5)")
			before := snapshot(t, r.dir)
			gaps, got := r.lacks(r.query(fixes))
			wantEqual(t, []string{
				"fix: <b>applies</b> (#2): applies", "fix: conflicts: conflict", "fix: JAX: not-applicable", "fix: JAX and more: conflict",
				"fix: a limit: applies tasks.example.com", "fix: adapted (#4): adapted", "fix: partly: applies",
			}, got)
			wantEqual(t, taken, gaps.Branches[0].Present[0].Commit)
			wantText(t, gaps.Markdown(), "### Apply cleanly\n\n- [ ] "+applies[:9]+` fix: \<b\>applies\</b\> (#2)`+"\n",
				"  - changes CRD tasks.example.com\n", "  - applies without 1 file that the branch never had")
			wantText(t, gaps.Text(), "lacks 7 commits of main", "seems to have part of it", "3 applies, 2 conflict, 1 adapted, 1 not-applicable. It already has 1.", "yes  fix: a limit")
			wantEqual(t, 0, gaps.ExitCode())
			wantEqual(t, before, snapshot(t, r.dir))
		},
		"merges and reverts": func(t *testing.T, r *repository) {
			old := r.set(other, 5, "old").commit("Fix before the fork")
			r.git("branch", "--force", "release")
			r.merge("Merge pull request #7 from fork/topic\n\nTidy up", func() { r.set(code, 5, "one").commit("Fix inside") })
			r.merge("Merge pull request #8 from fork/fix\n\nA feature", func() { r.set(code, 15, "two").commit("Inside") })
			r.git("revert", "--no-commit", r.set(code, 25, "three").commit("Fix badly"))
			revert := r.commit("Back out\n\nThis reverts commit " + r.git("rev-parse", "HEAD") + ".")
			r.on("release").git("revert", "--no-edit", old)
			r.commit("Import\n\nThis reverts commit " + strings.Repeat("1", 40) + ".")
			gaps, got := r.lacks(r.query(fixes))
			wantEqual(t, []string{"Fix before the fork: applies", "Tidy up: applies", "Fix badly: applies"}, got)
			wantText(t, gaps.Markdown(), "Tidy up (#7)", "main reverted it in "+revert[:9], "was reverted by")
		},
		"ancestors that the branch has lost": func(t *testing.T, r *repository) {
			r.set(code, 5, "one").commit("fix: one (#1)")
			merge := r.merge("Handle two", func() { r.set(code, 15, "two").commit("fix: two") })
			r.git("branch", "--force", "release")
			r.set(code, 25, "three").commit("fix: three")
			r.on("release").set(code, 5, "line 5").commit(`Revert "fix: one (#1)" (#2)`)
			r.git("revert", "--no-edit", "--mainline=1", merge)
			r.git("merge", "--quiet", "--no-edit", "--strategy=ours", "main")
			r.on("main").set(code, 35, "four").commit("fix: four")
			r.on("release").git("merge", "--quiet", "--no-edit", "main")
			_, got := r.lacks(r.query(fixes))
			slices.Sort(got)
			wantEqual(t, []string{"Handle two: applies", "fix: one (#1): applies", "fix: three: applies"}, got)
		},
		"a path that main has renamed": func(t *testing.T, r *repository) {
			r.git("mv", other, "moved.txt")
			r.commit("Move")
			r.set("moved.txt", 5, "fixed").commit("Fix for @octocat")
			r.set(code, 5, "fixed").commit("Fix another")
			gaps, got := r.lacks(r.query(Filter{Subject: fixes.Subject, Paths: []string{other}}))
			wantEqual(t, []string{"Fix for @octocat: applies"}, got)
			wantNoText(t, gaps.Markdown(), "@octocat")
		},
		"filters": func(t *testing.T, r *repository) {
			for day, file := range []string{"a/one.go", "a/b/two.txt", "ab/three.go"} {
				r.write(file, "new\n").git("add", "--all")
				stream := fmt.Sprintf("commit refs/heads/main\ncommitter a <a@example.com> %d +0000\ndata <<E\n%s\nE\nfrom main^0\nM 755 inline %[2]s\ndata 4\nnew\n", (day+1)*86400, file)
				r.gitWithInput(stream, "fast-import", "--quiet")
			}
			day := func(n int64) time.Time { return time.Unix(n*86400, 0) }
			lists := func(query Query, want string) {
				t.Helper()
				_, got := r.lacks(query)
				wantEqual(t, want, strings.ReplaceAll(strings.Join(got, " "), ": applies", ""))
			}
			lists(r.query(Filter{}), "a/one.go a/b/two.txt ab/three.go")
			lists(r.query(Filter{Paths: []string{"a/"}}), "a/one.go a/b/two.txt")
			lists(r.query(Filter{Paths: []string{"*/*.go"}}), "a/one.go ab/three.go")
			lists(r.query(Filter{Since: day(2), Before: day(3)}), "a/b/two.txt")
			inside := r.query(Filter{Paths: []string{"b", filepath.Join(r.dir, "ab")}})
			inside.Source.Dir = "a"
			lists(inside, "a/b/two.txt ab/three.go")
			_, err := ListMissing(t.Context(), r.query(Filter{Paths: []string{"typo"}}))
			wantText(t, fmt.Sprint(err), `--path "typo" matches no file`)
		},
		"the default branch": func(t *testing.T, r *repository) {
			r.git("branch", "--move", "main", "trunk")
			r.set(code, 5, "fixed").commit("Fix")
			_, err := ListMissing(t.Context(), r.query(fixes))
			wantText(t, fault.Explain(err).Fix, "--from")
			clone := r.clone("--branch=trunk")
			clone.git("reset", "--quiet", "--hard", "HEAD^")
			gaps, got := clone.lacks(clone.query(fixes))
			wantEqual(t, []string{"Fix: applies"}, got)
			wantText(t, gaps.Text(), "so origin/trunk was used")
		},
		"a commit that cannot be tried": func(t *testing.T, r *repository) {
			r.set(code, 5, "one").commit("Fix one")
			r.set(other, 5, "two").commit("Fix two")
			r.lose("main:" + code)
			gaps, got := r.lacks(r.query(fixes))
			wantEqual(t, []string{"Fix one: error", "Fix two: applies"}, got)
			wantText(t, gaps.Text(), "this clone lacks a version of "+code, "--refetch")
			wantEqual(t, 3, gaps.ExitCode())
		},
		"a shallow clone": func(t *testing.T, r *repository) {
			withFix(r)
			clone := r.clone("--depth=1", "--no-single-branch")
			_, err := ListMissing(t.Context(), clone.query(fixes))
			wantText(t, fmt.Sprint(err), "this shallow clone ends")
		},
	})
}

func TestALongListFitsInAnIssue(t *testing.T) {
	t.Parallel()
	gap := BranchGap{Branch: "release"}
	for range 2000 {
		gap.Missing = append(gap.Missing, Missing{Commit: Commit{"0123456789", strings.Repeat("long ", 20)}, Status: StatusApplies})
	}
	markdown := (&Gaps{Branches: []BranchGap{gap, gap}}).Markdown()
	if wantText(t, markdown, "more, which --output text and --output json list"); len(markdown) > 65536 {
		t.Errorf("the Markdown has %d bytes", len(markdown))
	}
}

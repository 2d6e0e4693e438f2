package backport

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

func (r *repository) refuses(options Options, texts ...string) {
	r.t.Helper()
	_, err := Validate(r.t.Context(), options)
	if err == nil || fault.Explain(err).Blame != fault.BlameUsage {
		r.t.Fatalf("%q onto %q: got %v, want a usage error", options.Revisions, options.Onto, err)
	}
	wantText(r.t, err.Error()+"\n"+fault.Explain(err).Fix, texts...)
}

// lose deletes a loose object.
func (r *repository) lose(object string) {
	id := r.git("rev-parse", object)
	must(r.t, os.Remove(filepath.Join(r.dir, ".git", "objects", id[:2], id[2:])))
}

func TestNames(t *testing.T) {
	each(t, map[string]func(*testing.T, *repository){
		"patterns, remote branches and other revisions": func(t *testing.T, r *repository) {
			r.git("branch", "release-1.9")
			r.git("tag", "--annotate", "--message=One", "v1")
			r.set(code, 5, "fixed").commit("Fix")
			r.git("branch", "release-1.10")
			clone := r.clone()
			clone.git("branch", "release-0", "v1")
			var got []string
			for _, result := range clone.validate(clone.options("release-* release-1.9 release-1.10^ v1 origin/*.9", "main")).Results {
				got = append(got, fmt.Sprint(result.Branch, " ", result.Verdict))
			}
			want := []string{"release-0 applies", "release-1.9 applies", "release-1.10 already-present", "release-1.10^ applies", "v1 applies", "origin/release-1.9 applies"}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		},
		"remotes that disagree, and a stale local branch": func(t *testing.T, r *repository) {
			fix := withFix(r)
			clone := r.clone()
			backportFix(r)
			clone.git("remote", "add", "--fetch", "upstream", r.dir)
			clone.refuses(clone.options("release", fix), "upstream/release")
			clone.git("config", "checkout.defaultRemote", "upstream")
			clone.expect(AlreadyPresent, fix)
			clone.git("branch", "release", "origin/release")
			wantText(t, fmt.Sprint(clone.expect(AlreadyPresent, fix).Warnings), "so upstream/release was used")
			// A remote that the branch does not follow may be someone's fork.
			clone.git("config", "--unset", "checkout.defaultRemote")
			wantText(t, fmt.Sprint(clone.expect(Applies, fix).Warnings), "release is behind upstream/release")
		},
		"a local branch that is behind, ahead or both": func(t *testing.T, r *repository) {
			fix := withFix(r)
			backport := backportFix(r)
			clone := r.clone()
			clone.git("branch", "--no-track", "release", "origin/release^")
			got := clone.expect(AlreadyPresent, fix)
			wantEqual(t, backport, got.Base)
			wantText(t, fmt.Sprint(got.Warnings), "so origin/release was used", "heads/release")
			wantEqual(t, Applies, clone.validate(clone.options("heads/release", fix)).Results[0].Verdict)
			clone.on("release").commit("Unpushed")
			wantText(t, fmt.Sprint(clone.expect(Applies, fix).Warnings), "1 ahead of origin/release and 1 behind")
			clone.git("merge", "--quiet", "--no-edit", "origin/release")
			wantText(t, fmt.Sprint(clone.expect(AlreadyPresent, fix).Warnings), "the local release was used, which is 2 ahead")
		},
		"lists": func(t *testing.T, r *repository) {
			r.git("branch", "a,b")
			r.git("branch", "v1")
			r.set(code, 5, "one").commit("One, two (#1)")
			r.set(other, 5, "two").commit("Two (#2)")
			options := r.options("", "1,#2", ":/One, two")
			options.Onto = []string{"release,v*", "a,b", "main, release"}
			summary := r.validate(options)
			var names []string
			for _, result := range summary.Results {
				names = append(names, result.Branch)
			}
			wantEqual(t, []string{"release", "v1", "a,b", "main"}, names)
			wantEqual(t, 2, len(summary.Commits))
			r.refuses(r.options("release,nope", "main"), `unknown revision "nope"`)
		},
		"a branch after --onto": func(_ *testing.T, r *repository) {
			r.git("branch", "release-2.2")
			fix := r.set(code, 5, "fixed").commit("Fix")
			r.git("branch", "release-2.3")
			after := func(before []string, revisions ...string) Options {
				options := r.options("release-2.2", append(before, revisions...)...)
				options.AfterOnto = revisions
				return options
			}
			r.refuses(after([]string{fix}, "release-2.3"), "could be a second target or a commit to pick", "--onto release-2.2,release-2.3")
			r.refuses(after([]string{fix}, "release"), "comes after --onto")
			r.refuses(after(nil, "release-2.3", fix), "comes after --onto")
			r.validate(after(nil, "main"))
			r.validate(after([]string{"release-2.3"}, fix))
		},
		"URLs": func(t *testing.T, r *repository) {
			fix := r.set(code, 5, "fixed").commit("Fix (#12)")
			const site = "https://example.com/org/"
			r.git("remote", "add", "origin", "git@example.com:fork/Operator.git")
			for _, page := range []string{"pull/12", "pull/12/files?w=1", "pull/12#issuecomment-3", "commit/" + fix, "pull/99/commits/" + fix} {
				wantEqual(t, []Commit{{fix, "Fix (#12)"}}, r.validate(r.options("release", site+"operator/"+page)).Commits)
			}
			r.refuses(r.options("release", site+"sdk/pull/12"), "no remote of this clone has that name")
			r.refuses(r.options("release", site+"operator/issues/12"), "not the page of a pull request")
			r.refuses(r.options("release", site+"operator/pull/13"), "git fetch origin pull/13/head:pr-13 and pick main..pr-13")
		},
		"a number that a backport kept": func(t *testing.T, r *repository) {
			fix := withFix(r)
			r.set(code, 5, "adapted").commit("Fix (#1)")
			if got := r.validate(r.options("release", "#1")).Commits; len(got) != 1 || got[0].ID != fix {
				t.Errorf("#1 is %v, want %s", got, fix)
			}
			r.on("main").set(code, 9, "more").commit("Something else (#1)")
			r.refuses(r.options("release", "#1"), "2 different commits")
		},
		"wrong ones": func(t *testing.T, r *repository) {
			r.generate("main", 251, func(i int) (string, string) { return other, fmt.Sprint(i) })
			for revision, text := range map[string]string{
				"nope": `unknown revision "nope"`, "--all": "unknown revision", "^main": "unknown revision", "": "unknown revision",
				"main^{tree}": "unknown revision", "nope..main": `"nope"`, "#404": "pull request #404",
				"main..release": "has no commits", "release...main": "two dots", "release..main": "more than 250",
			} {
				r.refuses(r.options("release", revision), text)
			}
			r.refuses(r.options("release nope", "main"), `unknown revision "nope"`, "git fetch origin")
			r.refuses(r.options("v*", "main"), "no branch matches")
			r.refuses(r.options("v[", "main"), "syntax error")
			r.dir = t.TempDir()
			r.refuses(r.options("release", "main"), "no repository")
		},
		"shallow clones": func(_ *testing.T, r *repository) {
			r.commit("Older")
			r.git("branch", "--force", "release", r.commit("Fork"))
			withFix(r)
			const fetch = "git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'"
			tips := r.clone("--depth=1", "--no-single-branch")
			tips.refuses(tips.options("release", "main"), "shallow clone", fetch)
			r.clone("--depth=3", "--no-single-branch").expect(Applies, "main")
			single := r.clone("--depth=1")
			single.refuses(single.options("release", "main"), "shallow clone", fetch)
			single.git("fetch", "--unshallow", "origin", "+refs/heads/*:refs/remotes/origin/*")
			single.expect(Applies, "main")
		},
		"a partial clone": func(t *testing.T, r *repository) {
			withFix(r)
			r.set(code, 40, "release").commit("Diverge more")
			r.git("config", "uploadpack.allowFilter", "true")
			clone := r.clone("--filter=blob:none")
			got := clone.expect(Error, "main")
			wantText(t, got.Reason+got.Diagnosis[0].Fix, "this partial clone lacks a version of "+code, "git fetch --refetch --no-filter origin")
			clone.git("fetch", "--refetch", "--no-filter", "origin")
			clone.expect(Applies, "main")
			treeless := r.clone("--filter=tree:0")
			treeless.refuses(treeless.options("release", "main"), "this partial clone lacks the top folder of commit", "--refetch")
		},
		"a clone that lacks an object and has no filter": func(t *testing.T, r *repository) {
			fix := withFix(r)
			r.set(code, 40, "release").commit("Diverge more")
			r.lose("release:" + other)
			options, _ := r.tested("release", fix)
			wantText(t, r.validate(options).Results[0].Reason, "this clone lacks a version of "+other)
			r.lose("release:" + code)
			got := r.expect(Error, fix)
			wantText(t, got.Reason+got.Diagnosis[0].Fix, "this clone lacks a version of "+code, "git fetch --refetch origin")
		},
		"an object that only the search for prerequisites needs": func(t *testing.T, r *repository) {
			r.set(code, 5, "one").commit("One")
			r.set(code, 5, "two").commit("Two")
			r.set(code, 5, "three").commit("Three")
			r.lose("main~2:" + code)
			wantText(t, r.expect(Conflict, "main").Reason, "the search for earlier commits failed: this clone lacks a version of "+code)
		},
		"a bare clone and a linked work tree": func(t *testing.T, r *repository) {
			withFix(r)
			r.clone("--bare").expect(Applies, "main")
			linked := t.TempDir()
			r.git("worktree", "add", "--detach", linked, "main")
			r.dir = linked
			r.expect(Applies, "HEAD")
		},
	})
}

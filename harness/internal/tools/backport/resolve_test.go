package backport

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// leftToResolve leaves two picks in a folder, the first of which conflicts. It also returns options
// that validate that folder from inside it.
func leftToResolve(r *repository) (folder *repository, resolved Options) {
	r.git("branch", "--force", "release", r.write("outcome", "a=passed").commit("Prepare"))
	r.set(code, 5, "main").commit("Fix")
	r.set(other, 5, "more").commit("More")
	r.on("release").set(code, 5, "release").commit("Diverge")
	options := r.options("release", "main~2..main")
	options.LeaveConflict = true
	folder = r.leave(options)
	resolved, _ = folder.tested("")
	resolved.Resolved = "."
	return folder, resolved
}

func (r *repository) leave(options Options) *repository {
	summary := r.validate(options)
	dir := summary.Results[0].ConflictDir
	if dir == "" {
		r.t.Fatalf("no folder was left:\n%s", summary.Text())
	}
	wantText(r.t, summary.Text(), "--resolved '"+dir+"'")
	return &repository{t: r.t, dir: dir, cache: r.cache}
}

func (r *repository) goOn() {
	r.git("add", "--all")
	r.git("-c", "core.editor=true", "cherry-pick", "--continue")
}

func TestResolving(t *testing.T) {
	each(t, map[string]func(*testing.T, *repository){
		"validates the user's commits, and keeps them": func(t *testing.T, r *repository) {
			folder, resolved := leftToResolve(r)
			before := snapshot(t, r.dir)
			wantText(t, snapshot(t, folder.dir)[code], "<<<<<<< HEAD\nrelease\n")
			folder.write(code, strings.Replace(numbered("line", 60), "line 5\n", "both\n", 1)).goOn()
			got := r.validate(resolved).Results[0]
			wantEqual(t, []string{"validated", "release", folder.git("rev-parse", "HEAD^{tree}")}, []string{string(got.Verdict), got.Branch, got.Tree})
			wantEqual(t, nil, got.Warnings)
			wantEqual(t, before, snapshot(t, r.dir))

			resolved.CreateBranch = true
			kept := r.validate(resolved).Results[0].CreatedBranch
			must(t, os.RemoveAll(folder.dir))
			r.git("fsck", "--strict")
			wantEqual(t, got.Tree, r.git("rev-parse", kept+"^{tree}"))
			r.git("merge", "--quiet", "--ff-only", kept)
			wantText(t, r.expect(Conflict, "main^").Reason, "the branch seems to have")
		},
		"against the baseline that it was resolved on": func(t *testing.T, r *repository) {
			folder, resolved := leftToResolve(r)
			base := r.git("rev-parse", "release")
			r.write("outcome", "a=failed").commit("Break the branch")
			folder.write(code, "resolved badly\n").write("outcome", "a=failed").goOn()
			resolved.Bisect = true
			got := r.validate(resolved).Results[0]
			wantEqual(t, []string{"regressed", base, r.git("rev-parse", "main^")}, []string{string(got.Verdict), got.Base, got.Culprit.ID})
			wantText(t, fmt.Sprint(got.Warnings), "release has moved on")
		},
		"unfinished work is refused": func(_ *testing.T, r *repository) {
			folder, resolved := leftToResolve(r)
			r.refuses(resolved, "still has conflicts in "+code)
			folder.git("add", "--all")
			r.refuses(resolved, "is not finished")
			folder.goOn()
			r.refuses(resolved, code+" still has conflict markers")
			folder.write(code, "resolved\n")
			r.refuses(resolved, "not committed")
			folder.git("reset", "--quiet", "--hard", "HEAD~2")
			r.refuses(resolved, "holds no change")
			folder.git("reset", "--quiet", "--hard", "HEAD^")
			r.refuses(resolved, "is not based on release")
		},
		"a skipped pick gets a warning": func(t *testing.T, r *repository) {
			folder, resolved := leftToResolve(r)
			folder.git("cherry-pick", "--skip")
			wantText(t, fmt.Sprint(r.validate(resolved).Results[0].Warnings), r.git("rev-parse", "--short=9", "main^")+", which may have been skipped")
		},
		"a resolution that drops the change gets a warning": func(t *testing.T, r *repository) {
			folder, resolved := leftToResolve(r)
			folder.git("checkout", "--ours", code)
			folder.write("unrelated.txt", "new\n").goOn()
			wantText(t, fmt.Sprint(r.validate(resolved).Results[0].Warnings), "seems to leave out", code)
		},
		"picks that the clone has lost since": func(t *testing.T, r *repository) {
			r.git("switch", "--quiet", "--create", "topic")
			r.set(code, 5, "topic").commit("Fix")
			r.set(other, 5, "more").commit("More")
			r.on("release").set(code, 5, "release").commit("Diverge")
			options := r.options("release", "main..topic")
			options.LeaveConflict = true
			folder := r.leave(options)
			r.git("branch", "--quiet", "-D", "topic")
			r.git("reflog", "expire", "--expire=now", "--all")
			r.git("gc", "--quiet", "--prune=now")
			folder.write(code, strings.Replace(numbered("line", 60), "line 5\n", "topic\n", 1)).goOn()
			options = r.options("")
			options.Resolved = folder.dir
			wantEqual(t, Applies, r.validate(options).Results[0].Verdict)
		},
		"other folders and formats": func(t *testing.T, r *repository) {
			options := r.options("")
			options.Resolved = r.dir
			r.refuses(options, "not a folder that --leave-conflict made")
			for record, text := range map[string]string{`{"schemaVersion": 2, "base": {}}`: "has version 2", "{": "unexpected end", "{}": "does not name a base"} {
				r.write(leftConflictFile, record).refuses(options, text)
			}
			if _, err := os.Stat(filepath.Join(r.cache, "conflicts")); err == nil {
				t.Error("a folder was made unasked")
			}
		},
	})
}

package backport

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/pick"
)

func TestAConflictExplainsItself(t *testing.T) {
	kinds := func(result Result) map[string]pick.Kind {
		all := map[string]pick.Kind{}
		for _, conflict := range result.ConflictDetails {
			all[conflict.Path] = conflict.Kind
		}
		return all
	}
	const feature = "plugins/jax/jax.txt"
	each(t, map[string]func(*testing.T, *repository){
		"hunks, in each form": func(t *testing.T, r *repository) {
			fix := r.set(code, 40, "=======").set(code, 20, "fixed").set(code, 1, "two\nlines").commit("Fix")
			r.on("release").set(code, 20, "release").set(code, 40, "<<<<<<< text").commit("Diverge")
			summary := r.validate(r.options("release", fix))
			wantEqual(t, []pick.Conflict{{Path: code, Commit: fix, Kind: pick.Content, Hunks: []git.Hunk{
				{Line: 20, Branch: []string{"release"}, Base: []string{"line 20"}, Pick: []string{"fixed"}},
				{Line: 40, Branch: []string{"<<<<<<< text"}, Base: []string{"line 40"}, Pick: []string{"======="}},
			}}}, summary.Results[0].ConflictDetails)
			hunk := []string{"<<<<<<< release, line 20", "release", "||||||| before " + fix[:9], "line 20", "=======", "fixed", ">>>>>>> " + fix[:9]}
			wantText(t, summary.Results[0].ConflictText(), "(content: the pick and the branch change the same lines)\n    "+strings.Join(hunk, "\n    "))
			wantText(t, summary.Markdown(), "(content: the pick and the branch change the same lines)\n  ```text\n  "+strings.Join(hunk, "\n  "))
			data, err := json.Marshal(summary)
			must(t, err)
			wantText(t, string(data), `"kind":"content","hunks":[{"line":20,"branch":["release"],"base":["line 20"],"pick":["fixed"]}`)
		},
		"a long hunk, from where the pick changes it": func(t *testing.T, r *repository) {
			r.write(code, numbered("line", 60)+numbered("new", 50)).commit("Add")
			r.set(code, 100, "fixed").commit("Fix")
			wantText(t, r.expect(Conflict, "main").ConflictText(), "… 37 lines that the pick keeps\n    new 38\n    new 39\n    fixed\n")
		},
		"and what the branch has of the later picks": func(t *testing.T, r *repository) {
			r.set(code, 5, "main").commit("One")
			later := r.set(other, 5, "two").commit("Two")
			r.on("release").set(code, 5, "release").commit("Diverge")
			r.git("cherry-pick", later)
			wantEqual(t, later, r.expect(Conflict, "main~2..main").Present[0].Commit)
		},
		"kinds": func(t *testing.T, r *repository) {
			r.git("branch", "--force", "release", r.write("old.txt", "old\n").commit("Add"))
			r.git("rm", "--quiet", "old.txt")
			fix := r.write(picture, "\x00two").write("both.txt", "main\n").set(other, 5, "fixed").write("place", "a file\n").commit("Fix")
			r.on("release").git("rm", "--quiet", other)
			removal := r.commit("Remove")
			r.write(picture, "\x00three").write("both.txt", "release\n").write("old.txt", "edited\n").write("place/inside", "a folder\n").commit("Diverge")
			got := r.expect(Conflict, fix)
			wantEqual(t, map[string]pick.Kind{
				picture: pick.Binary, "both.txt": pick.AddedByBoth, "old.txt": pick.DeletedByPick, other: pick.DeletedOnBranch, "place": "file/directory",
			}, kinds(got))
			wantText(t, got.ConflictText(), "the branch deleted it in "+removal[:9]+" Remove", "    other 5\n    =======\n    fixed\n")
		},
		"only code that the branch never had": func(t *testing.T, r *repository) {
			r.set(other, 1, "bumped").commit("Bump")
			added := r.write(feature, "one\n").set(other, 1, "bumped again").commit("Add JAX")
			r.write(feature, "two\n").write("plugins/jax/test.txt", "new\n").commit("Fix")
			got := r.expect(Conflict, "main")
			wantEqual(t, "touches only code that the branch never had: "+feature, got.Reason)
			wantEqual(t, []string{}, got.Prerequisites)
			wantText(t, got.ConflictText(), "never-on-branch: it was added by "+added[:9]+" Add JAX")
		},
		"files that can be dropped": func(t *testing.T, r *repository) {
			r.write(feature, "one\n").commit("Add JAX")
			r.write(feature, "two\n").set(code, 5, "one").commit("Fix both")
			r.write(feature, "three\n").set(code, 5, "two").commit("Fix both again")
			got := r.expect(Conflict, "main~2..main")
			wantEqual(t, []string{feature}, got.Droppable)
			wantText(t, got.Reason, "applies without 1 file that the branch never had")

			fix := r.set(other, 5, "main").commit("Fix another")
			r.on("release").set(other, 5, "release").commit("Diverge")
			got = r.expect(Conflict, "main~3..main")
			wantEqual(t, nil, got.Droppable)
			wantText(t, got.Reason, fix[:9]+" conflicts in 1 file")
		},
		"code that the branch has in another file": func(t *testing.T, r *repository) {
			r.write(feature, numbered("line", 10)+numbered("new", 40)).write(code, strings.TrimPrefix(numbered("line", 60), numbered("line", 10)))
			split := r.commit("Split the file")
			r.set(feature, 5, "fixed").commit("Fix")
			got := r.expect(Conflict, "main")
			wantEqual(t, map[string]pick.Kind{feature: pick.Moved}, kinds(got))
			wantEqual(t, []string{split}, got.Prerequisites)
			wantText(t, got.ConflictText(), "the branch has this code in "+code)
		},
		"a file that was renamed and then rewritten": func(t *testing.T, r *repository) {
			r.git("mv", code, "moved.txt")
			r.commit("Move")
			r.write("moved.txt", numbered("new", 60)).commit("Rewrite")
			r.set("moved.txt", 5, "fixed").commit("Fix")
			wantEqual(t, map[string]pick.Kind{"moved.txt": pick.Moved}, kinds(r.expect(Conflict, "main")))
		},
		"for every branch before any search": func(t *testing.T, r *repository) {
			r.git("branch", "older")
			r.set(code, 5, "one").commit("Needed")
			r.set(code, 5, "two").commit("Fix")
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			options := r.options("release older", "main")
			options.OnConflict = func(result Result) {
				if wantText(t, result.ConflictText(), "line 5"); result.Branch == "older" {
					interrupt()
				}
			}
			summary, err := Validate(ctx, options)
			if !errors.Is(err, context.Canceled) || len(summary.Results) != 2 || len(summary.Results[0].Prerequisites) > 0 {
				t.Errorf("got %v and %+v, want both conflicts and no search", err, summary.Results)
			}
		},
	})
}

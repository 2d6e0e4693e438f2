package cover

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// calling returns a file with a call of each function, one a line from line 4 on.
func calling(names string) string {
	return "package p\n\nfunc f() {\n\t" + strings.ReplaceAll(names, " ", "()\n\t") + "()\n}\n"
}

func (c *Change) lines() map[string][]int {
	all := map[string][]int{}
	for name, file := range c.files {
		for _, word := range file.words {
			all[name] = slices.Compact(append(all[name], word.line))
		}
	}
	return all
}

func TestChangeIsBetweenTheMergeBaseAndTheWorkTree(t *testing.T) {
	const long = "a b c d e f g h i j k l"
	c := newCheckout(t, map[string]string{
		".gitignore": "ignored.go\n", ".gitattributes": "staged.go -diff\n", "beside.go": calling("beside"),
		"op é/committed.go": calling("one two"), "op é/staged.go": calling("three"), "op é/unsaved.go": calling("four five"),
		"op é/renamed.go": calling(long), "op é/moved.go": calling(strings.ToUpper(long)), "op é/deleted.go": calling("six"),
		"op é/upstream.go": calling("seven"), "op é/touched.go": calling("eight"), "op é/shorter.go": calling("nine ten"),
	})
	base := c.git("rev-parse", "HEAD")
	c.git("switch", "--quiet", "main")
	c.write(map[string]string{"op é/upstream.go": calling("later")})
	c.commit()
	c.git("switch", "--quiet", "work")

	c.git("mv", "op é/renamed.go", "op é/new name.go")
	c.write(map[string]string{"op é/committed.go": calling("one new two"), "op é/new name.go": calling(long + " m")})
	c.commit()
	c.write(map[string]string{"op é/staged.go": calling("new three")})
	c.git("add", "--all")
	must(t, os.Remove(filepath.Join(c.dir, "op é/moved.go")))
	must(t, os.Remove(filepath.Join(c.dir, "op é/deleted.go")))
	c.write(map[string]string{
		"op é/unsaved.go": calling("four other"), "op é/touched.go": calling("eight"), "op é/shorter.go": calling("ten"),
		"op é/sub/\"déplacé\".go": calling("new " + strings.ToUpper(long)),
		"op é/untracked.go":       "package p\n\nfunc g() string {\n\treturn `\n++ b/op é/other.go\n`\n}\n\nfunc h() {\n\tg()\n}\n",
		"beside.go":               calling("new"), "op é/ignored.go": calling("new"), "op é/p_test.go": calling("new"),
		"op é/vendor/v/v.go": calling("new"), "op é/testdata/t.go": calling("new"), "op é/broken.go": "{{ template }}",
	})
	c.git("config", "core.splitIndex", "true")
	c.git("config", "diff.noprefix", "true")
	t.Setenv("GIT_DIFF_OPTS", "--unified=5")

	before := c.state()
	change, err := ChangeSince(t.Context(), filepath.Join(c.dir, "op é"), "main")
	must(t, err)
	equal(t, "base", change.Base, base)
	equal(t, "changed lines", change.lines(), map[string][]int{
		"committed.go": {5}, "staged.go": {4}, "unsaved.go": {5}, "new name.go": {16}, "sub/\"déplacé\".go": {4}, "untracked.go": {4, 5, 6, 10},
	})
	equal(t, "the repository", c.state(), before)
}

func TestBaseThatCannotBeCompared(t *testing.T) {
	c := newCheckout(t, map[string]string{"a.go": calling("a"), ".gitignore": "ignored\n", "ignored/b.go": calling("b")})
	c.write(map[string]string{"a.go": calling("b")})
	c.commit()
	c.git("branch", "unrelated", c.git("commit-tree", "-m", "Start again", "HEAD^{tree}"))
	shallow := filepath.Join(t.TempDir(), "shallow")
	c.git("clone", "--quiet", "--depth=1", "--no-single-branch", "file://"+c.dir, shallow)
	outside := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(outside))

	for _, test := range []struct{ dir, ref, cause string }{
		{c.dir, "mian", `"mian" is not a commit`},
		{c.dir, "--all", `"--all" is not a commit`},
		{c.dir, "main..work", "is not a commit"},
		{c.dir, "^main", "is not a commit"},
		{c.dir, "main:a.go", "is not a commit"},
		{c.dir, "unrelated", "no history in common"},
		{shallow, "origin/main", "shallow clone"},
		{outside, "main", "needs a git checkout"},
		{filepath.Join(c.dir, "ignored"), "main", "git sees no Go file"},
	} {
		_, err := ChangeSince(t.Context(), test.dir, test.ref)
		wantFault(t, err, fault.BlameUsage, test.cause)
	}
}

func TestAPartialCloneFetchesWhatItLacksAndKeepsNone(t *testing.T) {
	const long = "a b c d e f g h i j k l"
	origin := newCheckout(t, map[string]string{"pkg/edited.go": calling("one two"), "pkg/old.go": calling(long)})
	origin.git("mv", "pkg/old.go", "pkg/moved.go")
	origin.write(map[string]string{"pkg/edited.go": calling("one new two"), "pkg/moved.go": calling(long + " m")})
	origin.commit()
	origin.git("config", "uploadpack.allowFilter", "true")

	for _, filter := range []string{"blob:none", "tree:0"} {
		clone := checkout{t, filepath.Join(t.TempDir(), "a:clone")}
		origin.git("clone", "--quiet", "--filter="+filter, "file://"+origin.dir, clone.dir)
		before := clone.state()
		change, err := ChangeSince(t.Context(), clone.dir, "origin/main")
		must(t, err)
		equal(t, filter+": changed lines", change.lines(), map[string][]int{"pkg/edited.go": {5}, "pkg/moved.go": {16}})
		equal(t, filter+": the repository", clone.state(), before)

		clone.git("remote", "set-url", "origin", "file://"+filepath.Join(t.TempDir(), "gone"))
		_, err = ChangeSince(t.Context(), clone.dir, "origin/main")
		wantFault(t, err, fault.BlameMachine, "this partial clone lacks")
	}
}

package cover

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// checkout is a git repository that a test may edit.
type checkout struct {
	*testing.T
	dir string
}

// newCheckout commits the files to main, and goes on to a branch.
func newCheckout(t *testing.T, files map[string]string) checkout {
	c := checkout{t, filepath.Join(t.TempDir(), "mon opérateur")}
	c.write(files)
	c.git("init", "--quiet", "--initial-branch=main")
	c.commit()
	c.git("switch", "--quiet", "--create", "work")
	return c
}

func (c checkout) write(files map[string]string) {
	for name, content := range files {
		must(c.T, os.MkdirAll(filepath.Dir(filepath.Join(c.dir, name)), 0o755))
		must(c.T, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o644))
	}
}

func (c checkout) run(argv ...string) string {
	c.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = c.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%q: %v\n%s", argv, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (c checkout) git(args ...string) string {
	c.Helper()
	return c.run(append([]string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false",
		"-c", "maintenance.auto=false"}, args...)...)
}

func (c checkout) commit() {
	c.git("add", "--all")
	c.git("commit", "--quiet", "--no-verify", "--message=Edit")
}

// state describes every file, git's own included, so that any write shows.
func (c checkout) state() map[string]string {
	files := map[string]string{}
	must(c.T, filepath.WalkDir(c.dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files[name] = info.ModTime().String()
		}
		return err
	}))
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v\n%s", err, fault.Explain(err).Evidence)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantFault(t *testing.T, err error, blame fault.Blame, words string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	if got := fault.Explain(err); got.Blame != blame || !strings.Contains(err.Error(), words) {
		t.Errorf("want blame %d and %q, got %d: %v\n%s", blame, words, got.Blame, err, got.Evidence)
	}
}

package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	controllerFile = "internal/controller/task.go"
	workloadFile   = "workload/run.sh"
)

// checkout is a git repository that a test may edit.
type checkout struct{ user }

// newExample returns a repository whose one commit is examples/operator.
func newExample(t *testing.T) checkout {
	t.Helper()
	c := checkout{user{dir: filepath.Join(t.TempDir(), "my opérateur")}}
	if err := os.CopyFS(c.dir, os.DirFS("../examples/operator")); err != nil {
		t.Fatal(err)
	}
	c.git(t, "init", "--quiet", "--initial-branch=main")
	c.commit(t, "Add the operator")
	return c
}

func (c checkout) git(t *testing.T, args ...string) string {
	t.Helper()
	return shell(t, c.dir, append([]string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}, args...)...)
}

// commit commits every edit, and returns the commit's ID.
func (c checkout) commit(t *testing.T, subject string) string {
	t.Helper()
	c.git(t, "add", "--all")
	c.git(t, "commit", "--quiet", "--no-verify", "--message", subject)
	return c.git(t, "rev-parse", "HEAD")
}

// edit replaces text in a file until the test ends.
func (c checkout) edit(t *testing.T, file, old, replacement string) {
	t.Helper()
	before := readFile(t, filepath.Join(c.dir, file))
	if !strings.Contains(before, old) {
		t.Fatalf("%s does not hold %q", file, old)
	}
	writeFile(t, filepath.Join(c.dir, file), strings.Replace(before, old, replacement, 1))
	t.Cleanup(func() { writeFile(t, filepath.Join(c.dir, file), before) })
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

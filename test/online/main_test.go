//go:build long && linux

// Package online runs the runner as most users do: with registries, on a recent Docker, and not as root.
// Each test has a world of its own, in which stand-ins are served under the real names.
package online

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/test/runnertest"
)

const repository = "../.."

// program is the path of the built runner.
var program string

func TestMain(m *testing.M) { os.Exit(runnertest.BuildAndRun(m, &program)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for what can fail only if the machine does, as must(os.ReadFile(name))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// outside runs a program on the machine itself, and returns its trimmed standard output.
func outside(t *testing.T, argv ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, &stderr, output)
	}
	return strings.TrimSpace(string(output))
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(t, os.WriteFile(name, []byte(content), 0o644))
}

// Package runnertest builds e2e-runner for the packages whose tests drive it.
package runnertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// BuildAndRun sets program to the path of a new build, runs the tests, and returns their exit code.
func BuildAndRun(m *testing.M, program *string) int {
	dir, err := os.MkdirTemp("", "e2e-runner-")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	*program = filepath.Join(dir, "e2e-runner")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", *program, "github.com/trainyard-ci/trainyard/cmd/e2e-runner")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Printf("building the runner: %v\n%s", err, output)
		return 1
	}
	return m.Run()
}

//go:build long

package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness"
)

// TestTutorial does what docs/guides/your-operator.md says, and borrows its cluster for the Go API.
func TestTutorial(t *testing.T) {
	needsEngine(t)
	r := newReader(t)
	verdicts := regexp.MustCompile("starts with `(PASSED[^`]*)`").FindAllStringSubmatch(readFile(t, tutorial), -1)
	if len(verdicts) != 2 {
		t.Fatalf("the page gives the verdicts %q, want one for each of its two runs", verdicts)
	}
	var name string
	r.follow(t, tutorial, map[string]cue{
		"e2e-runner run --keep":       {says: verdicts[0][1:]},
		"e2e-runner run tasks --keep": {says: []string{verdicts[1][1], "cached    cluster/main", "cached    deploy/operator"}},
		"e2e-runner down": {
			before: func() { name = reuseThroughGoAPI(t, r.dir) },
			after:  func(down *process) { down.says("deleted cluster " + name) },
		},
	})
}

// reuseThroughGoAPI returns the name of the folder's kept cluster.
func reuseThroughGoAPI(t *testing.T, dir string) string {
	t.Setenv("E2E_OFFLINE", "1")
	t.Setenv("E2E_KEEP", "1")
	var log lockedBuffer
	cluster, err := harness.Start(t.Context(), harness.Options{Source: dir, Log: &log})
	if err != nil {
		t.Fatal(err)
	}
	if err := cluster.Stop(); err != nil {
		t.Error(err)
	}
	name := filepath.Base(filepath.Dir(cluster.Kubeconfig))
	if !strings.Contains(log.String(), "cached    cluster/main") {
		t.Errorf("the Go API did not reuse the kept cluster:\n%s", log.String())
	}
	if image := cluster.Image("workload"); image == "" || !strings.Contains(imagesOn(t, name), image) {
		t.Errorf("the node lacks the workload image %q", image)
	}
	return name
}

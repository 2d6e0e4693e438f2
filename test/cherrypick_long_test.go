//go:build long

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCherryPickOnACluster(t *testing.T) {
	needsCluster(t)
	c := newExample(t)
	// Clusters are named after the project.
	project := fmt.Sprint("picks-", os.Getpid())
	c.git(t, "branch", "release-1", c.change(t, "Rename the project", "e2e.yaml", "name: task-operator", "name: "+project))
	// Only the branch's own config can run.
	c.change(t, "Move the manifests", "e2e.yaml", "config/default", "config/only-on-main")
	good := c.change(t, "Reword an error", controllerFile, "starting the Job", "creating the Job")
	bad := c.change(t, "Simplify managedBy", controllerFile, `ManagedBy != "" &&`, `ManagedBy == "nobody" &&`)

	validated := c.run(t, 0, "cherry-pick", good, "--onto=release-1", "--create-branch", "--output=json", "--artifacts", t.TempDir()).pickResults()[0]
	if validated.Verdict != "validated" || c.git(t, "rev-parse", validated.CreatedBranch+"^{tree}") != validated.Tree {
		t.Errorf("got %+v, want it validated and kept as a branch", validated)
	}
	if _, err := os.Stat(filepath.Join(validated.Artifacts, "baseline")); err == nil {
		t.Error("a pick that passed was also run without")
	}
	tested := readFile(t, filepath.Join(validated.Artifacts, "picked", "report.json"))
	if kept := c.git(t, "rev-parse", validated.CreatedBranch); !strings.Contains(tested, kept) {
		t.Errorf("the report is not about %s:\n%s", kept, tested)
	}

	regressed := c.run(t, 1, "cherry-pick", bad, "--onto=release-1", "--create-branch", "--output=json", "--artifacts", t.TempDir()).pickResults()[0]
	if regressed.Verdict != "regressed" || regressed.CreatedBranch != "" ||
		len(regressed.Regressed) != 1 || !strings.Contains(regressed.Regressed[0].Name, "is left alone") {
		t.Errorf("got %+v, want only the spec on delegated Tasks to regress", regressed)
	}
	if left := shell(t, ".", "docker", "ps", "--all", "--quiet", "--filter=name=^"+project); left != "" {
		t.Errorf("containers were left behind: %s", left)
	}
}

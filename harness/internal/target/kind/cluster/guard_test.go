package cluster

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

func TestGuardDeletesOnlyMarkedNodes(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs a Docker engine")
	}
	docker := func(t *testing.T, args ...string) string {
		t.Helper()
		cmd := exec.Command("docker", args...)
		// Two blocks of zeros are an empty archive.
		cmd.Stdin = strings.NewReader(strings.Repeat("\x00", 1024))
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("docker %q: %v", args, err)
		}
		return strings.TrimSpace(string(output))
	}
	image := docker(t, "import", "-")
	t.Cleanup(func() { docker(t, "image", "rm", image) })
	for name, ours := range map[string]bool{"ours": true, "theirs": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, folder := "guard-"+strings.ToLower(rand.Text()[:8]), stateDir(t.TempDir())
			mark, err := folder.writeMark()
			if err != nil {
				t.Fatal(err)
			}
			if !ours {
				mark = "another"
			}
			node := docker(t, "create", "--label=io.x-k8s.kind.cluster="+cluster, "--volume=/lib/modules:"+engine.MarkDir+mark+":ro", image, "none")
			t.Cleanup(func() { _ = exec.Command("docker", "rm", node).Run() })
			if output, err := exec.Command("/bin/sh", "-c", guardScript, "guard", cluster, string(folder), "docker").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			if deleted := docker(t, "ps", "--all", "--quiet", "--filter=id="+node) == ""; deleted != ours {
				t.Errorf("the node is deleted: %t", deleted)
			}
			if _, err := os.Stat(string(folder)); err == nil {
				t.Error("our folder is still there")
			}
		})
	}
}

package test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"testing"
)

// testWaves has two suites with a 20 MB image each. Each fails unless the node has its image and
// not the other's.
func testWaves(t *testing.T, example checkout, cluster string) {
	dir := t.TempDir()
	config := "version: 1\nname: waves\nclusters: {main: {workers: 0}}\n"
	images, suites := "images:\n  base: {offline: {packages: {}}, reference: unused}\n", "suites:\n"
	for name, other := range map[string]string{"a": "b", "b": "a"} {
		data := make([]byte, 20e6)
		_, _ = rand.Read(data)
		writeFile(t, filepath.Join(dir, name), string(data))
		images += fmt.Sprintf("  %s: {files: {base: base, copy: {/data: %[1]s}}}\n", name)
		suites += fmt.Sprintf("  %s: {images: [%[1]s], command: {run: [sh, check.sh, %[1]s, %s]}}\n", name, other)
	}
	writeFile(t, filepath.Join(dir, "e2e.yaml"), config+images+suites)
	writeFile(t, filepath.Join(dir, "check.sh"), `images=$(docker exec `+cluster+`-control-plane ctr -n k8s.io images list --quiet)
echo "$images" | grep -q "/waves/$1:" && ! echo "$images" | grep -q "/waves/$2:"`)

	run, refused := example.reported(t, 3, "test", "--source", dir, "--disk-budget", "30MB")
	run.says("IMAGE", "trainyard.local/waves/a:", "--disk-budget")
	refused.hasStages(t, "", "load/a", "load/b")

	// A node holds a layer twice while it unpacks it, so one image peaks at 40 MB and two at 60.
	_, report := example.reported(t, 0, "test", "--source", dir, "--disk-budget", "50MB")
	report.hasStages(t, "done", "load/a", "test/a", "evict/wave-1", "load/b", "test/b")
}

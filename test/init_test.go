package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const tutorial = "../docs/guides/your-operator.md"

var yamlComment = regexp.MustCompile(`(?m)^ *#.*\n`)

// tutorialShows returns the tutorial's first block in a language.
func tutorialShows(t *testing.T, language string) string {
	t.Helper()
	blocks := blocksOf(t, tutorial)
	return blocks[slices.IndexFunc(blocks, func(b block) bool { return b.language == language })].text
}

// newBareExample is the example after the tutorial's first step.
func newBareExample(t *testing.T) checkout {
	t.Helper()
	example := newExample(t)
	if err := os.Remove(filepath.Join(example.dir, "e2e.yaml")); err != nil {
		t.Fatal(err)
	}
	example.commit(t, "Remove the config")
	return example
}

func TestInit(t *testing.T) {
	t.Parallel()
	example := newBareExample(t)
	file := filepath.Join(example.dir, "e2e.yaml")
	user{dir: t.TempDir()}.run(t, 2, "init").says("does not understand", "no go.mod")
	user{dir: t.TempDir()}.run(t, 0, "init", "--source", example.dir).says(file, "found: manifests: config/default", "to decide: test/e2e is a program")
	equal(t, "files written", example.git(t, "status", "--porcelain"), "?? e2e.yaml")
	written := readFile(t, file)
	equal(t, "the config, against the tutorial's", strings.TrimLeft(yamlComment.ReplaceAllString(written, ""), "\n"), tutorialShows(t, "yaml"))
	example.run(t, 0, "plan").says("deploy", "operator", "smoke")

	writeFile(t, file, "mine")
	example.run(t, 2, "init").says("exists", "--force")
	equal(t, "the config after a refusal", readFile(t, file), "mine")
	forced := example.run(t, 0, "init", "--force")
	equal(t, "the output, against the tutorial's", strings.ReplaceAll(forced.output(), example.dir, "/home/me/task-operator"), tutorialShows(t, "text"))
	equal(t, "the config after --force", readFile(t, file), written)

	example.edit(t, "e2e.yaml", "config/samples/task.yaml", "absent.yaml")
	example.run(t, 2, "plan").says(`no file matches "absent.yaml"`)
}

const kindHeader = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"

func TestPlanChecksAKindConfig(t *testing.T) {
	t.Parallel()
	example := newExample(t)
	file := filepath.Join(example.dir, "kind.yaml")
	example.edit(t, "e2e.yaml", "workers: 0", "workers: 0\n    kindConfig: kind.yaml")
	example.run(t, 2, "plan").says(file, "no such file")
	writeFile(t, file, kindHeader+"featureGate: {}")
	example.run(t, 2, "plan").says(file, "line 3", "featureGate")
	writeFile(t, file, kindHeader+"networking: {ipFamily: dual}")
	example.run(t, 2, "plan").says("cannot be used offline")
	writeFile(t, file, kindHeader+"featureGates: {ImageVolume: true}")
	example.run(t, 0, "plan", "--workers=2").says("3 × ", file)

	writeFile(t, file, kindHeader+"nodes: [{image: 'example.com/node:1'}, {role: worker, image: 'example.com/node:1'}]")
	example.run(t, 2, "plan").says("clusters.main.workers is 0", "is 1")
	example.edit(t, "e2e.yaml", "workers: 0", "")
	example.run(t, 0, "plan").says("2 × example.com/node:1")
	example.run(t, 0, "plan", "--kubernetes=1.33").says("2 × a stand-in node image for Kubernetes 1.33")
	example.run(t, 2, "plan", "--workers=3").says("--workers is 3")
	example.edit(t, "e2e.yaml", "kindConfig:", "nodeImage: example.com/node:2\n    kindConfig:")
	example.run(t, 2, "plan").says("nodeImage is example.com/node:2")
}

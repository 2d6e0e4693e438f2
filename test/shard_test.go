package test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

const threeCommands = `version: 1
name: commands
images:
  a: {files: {base: base, copy: {/a: e2e.yaml}}}
  base: {reference: example.com/unused}
suites:
  a: {images: [a], command: {run: ["true"]}}
  b: {command: {run: ["true"]}}
  c: {command: {run: ["true"]}}
`

type shardPlan struct {
	Suites []string
	Images []struct{ Name string }
	Shard  struct {
		Split    string
		Assigned []struct{ Suite, Name string }
	}
}

func (u user) planShard(t *testing.T, index, count int, args ...string) (plan shardPlan) {
	t.Helper()
	u.run(t, 0, append([]string{"plan", "--output=json", fmt.Sprintf("--shard=%d/%d", index, count)}, args...)...).decode(&plan)
	return plan
}

func (p shardPlan) specs() (names []string) {
	for _, spec := range p.Shard.Assigned {
		names = append(names, spec.Suite+": "+spec.Name)
	}
	return names
}

func TestShardsOfCompiledSuites(t *testing.T) {
	t.Parallel()
	u := user{dir: t.TempDir()}
	writeFile(t, filepath.Join(u.dir, "e2e.yaml"), `version: 1
name: compiled
images: {tiny: {reference: example.com/tiny}, jax: {reference: example.com/jax}}
suites:
  managedby: {images: [tiny], params: {kinds: "TrainJob,JobSet"}}
  jax: {images: [jax], params: {kinds: TrainJob}}
`)
	var all []string
	withJAX := 0
	for index := 1; index <= 3; index++ {
		plan := u.planShard(t, index, 3)
		all = append(all, plan.specs()...)
		buildsJAX := slices.Contains(plan.Images, struct{ Name string }{"jax"})
		equal(t, "a shard has specs", len(plan.specs()) > 0, true)
		equal(t, "a shard builds the image of jax", buildsJAX, slices.Contains(plan.Suites, "jax"))
		equal(t, "an Ordered container is whole",
			slices.Contains(plan.specs(), "managedby: JobSet runs when managedBy is not set"),
			slices.Contains(plan.specs(), "managedby: JobSet runs when managedBy names the built-in controller"))
		if buildsJAX {
			withJAX++
		}
	}
	slices.Sort(all)
	equal(t, "the specs of all shards", all, u.planShard(t, 1, 1).specs())
	equal(t, "the Ordered container is among them", slices.Contains(all, "managedby: JobSet runs when managedBy is not set"), true)
	equal(t, "shards that build the image of jax", withJAX, 1)
}

func TestShardsOfCommandSuites(t *testing.T) {
	t.Parallel()
	u := user{dir: t.TempDir()}.with("DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "none"))
	writeFile(t, filepath.Join(u.dir, "e2e.yaml"), threeCommands)
	guessed := u.planShard(t, 1, 2)
	equal(t, "the first shard, by guess", guessed.Suites, []string{"a"})

	earlier, _ := json.Marshal(map[string]any{"schemaVersion": 1, "result": "passed", "stages": []any{map[string]any{"name": "shard-2/test/c", "seconds": 900}}})
	writeFile(t, filepath.Join(u.dir, "earlier.json"), string(earlier))
	timed := u.planShard(t, 1, 2, "--durations=earlier.json")
	equal(t, "the first shard, by durations", timed.Suites, []string{"c"})
	equal(t, "its images", len(timed.Images), 0)
	equal(t, "the splits differ", timed.Shard.Split != guessed.Shard.Split, true)

	u.run(t, 0, "run", "--shard=4/4", "--artifacts=shards/4").says("PASSED: nothing to run; shard 4 of 4")
	equal(t, "stages of an idle shard", len(readReport(t, filepath.Join(u.dir, "shards/4")).Stages), 0)
	u.run(t, 1, "report", "merge", "shards", "--artifacts=merged").says("shard 1 of 4 is missing", "shard 3 of 4 is missing")
	equal(t, "the merged result", readReport(t, filepath.Join(u.dir, "merged")).Result, "failed")
	u.run(t, 0, "report", "render", "merged", "--artifacts=again").says("FAILED")
	equal(t, "the summary, rendered again", readFile(t, filepath.Join(u.dir, "again/summary.md")), readFile(t, filepath.Join(u.dir, "merged/summary.md")))

	writeFile(t, filepath.Join(u.dir, "huge.json"), `{"schemaVersion": 1, "result": "passed", "shard": {"index": 1, "count": 1000000000}}`)
	for says, args := range map[string][]string{
		"give I/N":                   {"plan", "--shard=0/2"},
		"without --shard":            {"plan", "--durations=earlier.json"},
		"absent.json":                {"plan", "--shard=1/2", "--durations=absent.json"},
		"is not a report":            {"report", "merge", "e2e.yaml"},
		"which is not a valid shard": {"report", "merge", "huge.json"},
		"unknown command":            {"report", "join"},
	} {
		u.run(t, 2, args...).says(says)
	}
}

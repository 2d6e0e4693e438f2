package test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func uniqueCluster() string { return "test-" + strings.ToLower(rand.Text()[:8]) }

func nodesOf(t *testing.T, cluster string) []string {
	t.Helper()
	return strings.Fields(shell(t, ".", "docker", "ps", "--all", "--format={{.Names}}", "--filter=label=io.x-k8s.kind.cluster="+cluster))
}

func imagesOn(t *testing.T, cluster string) string {
	t.Helper()
	return shell(t, ".", "docker", "exec", cluster+"-control-plane", "ctr", "-n", "k8s.io", "images", "list", "--quiet")
}

// TestKeptCluster edits the example operator in the ways that a maintainer would. The other tests
// that need nodes are its subtests, so that they share its cluster.
func TestKeptCluster(t *testing.T) {
	needsCluster(t)
	cluster, kubeconfig := uniqueCluster(), filepath.Join(t.TempDir(), "users-kubeconfig")
	example := newExample(t)
	example.user = example.with("E2E_CLUSTER="+cluster, "KUBECONFIG="+kubeconfig)
	t.Cleanup(func() { example.run(t, 0, "down") })

	example.with("E2E_ARTIFACTS="+t.TempDir()).run(t, 2, "test").says("no cluster " + cluster)
	printed := strings.TrimSpace(example.run(t, 0, "up").stdout.String())
	if !strings.Contains(readFile(t, printed), cluster) {
		t.Fatalf("up printed %q, which is not the kubeconfig of %s", printed, cluster)
	}

	equal(t, "the kubeconfig of the folder's cluster", example.with("E2E_CLUSTER=").run(t, 0, "kubeconfig").stdout.String(), printed+"\n")
	example.run(t, 0, "status").says(cluster, example.dir, "operator")
	example.run(t, 0, "logs", "operator").says("/manager] ")

	artifacts := t.TempDir()
	run, first := example.run(t, 0, "test", "--artifacts", artifacts), readReport(t, artifacts)
	reportMatchesGolden(t, "example", artifacts)
	run.says("testing task-operator: the checkout in "+example.dir, "PASSED: 6 passed", "stand-in")
	first.hasStages(t, "cached", "cluster/main", "build/controller", "load/controller", "load/workload", "deploy/operator")
	equal(t, "commit", first.Subject.Commit, example.git(t, "rev-parse", "HEAD"))
	equal(t, "dirty", first.Subject.Dirty, false)
	equal(t, "both images were seen running", first.image("controller").VerifiedRunning && first.image("workload").VerifiedRunning, true)
	equal(t, "files written in the checkout", example.git(t, "status", "--porcelain", "--ignored"), "")
	if _, err := os.Stat(kubeconfig); err == nil {
		t.Error("the user's kubeconfig was written")
	}

	t.Run("an edit to the controller reaches the cluster", func(t *testing.T) {
		example.edit(t, controllerFile, "Hello from the controller", "Hello from "+cluster)
		_, report := example.with("WANT_GREETING=Hello from "+cluster).reported(t, 0, "run", "--keep")
		report.hasStages(t, "done", "build/controller", "load/controller", "deploy/operator")
		report.hasStages(t, "cached", "cluster/main", "build/workload", "load/workload")
		equal(t, "dirty", report.Subject.Dirty, true)
		equal(t, "the stand-ins that test counted", len(first.Substitutions), len(report.Substitutions))
		images := imagesOn(t, cluster)
		equal(t, "the node has the new build", strings.Contains(images, report.image("controller").Reference), true)
		equal(t, "the node has the superseded build", strings.Contains(images, first.image("controller").Reference), false)
	})

	t.Run("a planted bug fails its spec", func(t *testing.T) {
		example.edit(t, controllerFile, "if managedElsewhere(task)", "if false")
		artifacts := t.TempDir()
		example.run(t, 1, "test", "--artifacts", artifacts)
		reportMatchesGolden(t, "example-failed", artifacts)
		report := readReport(t, artifacts)
		equal(t, "result", report.Result, "failed")
		equal(t, "failed specs", report.specsIn("failed"), []string{"a Task that another controller manages is left alone"})
	})

	t.Run("a compile error is shown", func(t *testing.T) {
		example.edit(t, controllerFile, "Greeting: greeting", "Greeting: greting")
		run, report := example.reported(t, 1, "test")
		run.says("does not compile", "task.go:", "undefined: greting")
		report.hasStages(t, "failed", "build/controller")
		report.hasStages(t, "", "deploy/operator", "test/tasks")
	})

	t.Run("an override that matches nothing fails before anything is deployed", func(t *testing.T) {
		example.edit(t, "e2e.yaml", "replaces: [example.com/task-operator]", "replaces: [example.com/renamed]")
		run, report := example.reported(t, 1, "test")
		run.says("example.com/renamed", "example.com/task-operator")
		report.hasStages(t, "", "deploy/operator", "test/tasks")
	})

	t.Run("a crash is shown and its logs are saved", func(t *testing.T) {
		example.edit(t, "cmd/main.go", "func main() {", "func init() { panic(\"planted crash\") }\n\nfunc main() {")
		artifacts := t.TempDir()
		example.run(t, 1, "test", "--artifacts", artifacts).says("panic: planted crash")
		readReport(t, artifacts).hasStages(t, "failed", "deploy/operator")
		if shell(t, artifacts, "grep", "-rl", "planted crash", "deploy") == "" {
			t.Error("no saved log holds the panic")
		}
	})

	t.Run("a resource that a new cluster would refuse is not hidden", func(t *testing.T) {
		const sample = "config/default/sample.yaml"
		writeFile(t, filepath.Join(example.dir, sample), `{apiVersion: example.com/v1alpha1, kind: Task, metadata: {name: sample},
  spec: {image: never-run, input: longer than five, managedBy: kueue.x-k8s.io/multikueue}}`)
		example.edit(t, "config/default/kustomization.yaml", "resources:\n", "resources:\n  - sample.yaml\n")
		example.run(t, 0, "up")
		example.edit(t, "config/crd/tasks.yaml", "input: {type: string", "input: {maxLength: 5, type: string")
		example.run(t, 1, "up").says("rejects Task task-system/sample", "spec.input")
	})

	t.Run("watch sends only the edited layer", func(t *testing.T) {
		artifacts := filepath.Join(example.dir, "results")
		watch := example.start(t, "watch", "--artifacts", artifacts)
		watch.awaits("Ctrl-C stops", 1)
		equal(t, "first result", readReport(t, artifacts).Result, "passed")

		example.edit(t, workloadFile, "The workload got", "Seen by "+cluster)
		watch.awaits("Ctrl-C stops", 2)
		watch.says(workloadFile+" changed", `the output is "Seen by `+cluster)
		report := readReport(t, artifacts)
		report.hasStages(t, "cached", "build/controller", "load/controller", "deploy/operator")
		if sent := report.stage("load/workload").BytesSent; sent == 0 || sent > 64<<10 {
			t.Errorf("%d bytes were sent for a one-line edit", sent)
		}
		_ = watch.cmd.Process.Signal(os.Interrupt)
		watch.wait(130)
	})

	if long {
		t.Run("a run that does not fit is refused", func(t *testing.T) { testRoom(t, example, cluster) })
	}
	t.Run("a profile builds the checkout's own test image", func(t *testing.T) { testOwnImage(t, example, cluster) })
	t.Run("inputs come from a registry", func(t *testing.T) { testWithARegistry(t, example) })
	if long {
		t.Run("faults of pods are diagnosed", func(t *testing.T) { testFaultsOfPods(t, withFaults(t, example, cluster)) })
	}
	t.Run("a controller that crashes fails the run", func(t *testing.T) { testCrashes(t, newCrasher(t, cluster)) })

	example.run(t, 0, "down").says("deleted cluster " + cluster)
	equal(t, "nodes after down", len(nodesOf(t, cluster)), 0)
}

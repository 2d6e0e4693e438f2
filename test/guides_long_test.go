//go:build long

package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const idleWatch = "Ctrl-C stops"

func stopWatch(watch *process) { watch.signal(syscall.SIGINT).wait(130) }

// withTrainer clones Trainer beside Trainyard. Its one default suite is a quick one, since .ci/run has the others.
func (r *reader) withTrainer(t *testing.T) checkout {
	t.Helper()
	clone := newClone(t, releasedTrainer(t), filepath.Join(r.home, "trainer"))
	writeFile(t, filepath.Join(clone.dir, "e2e.yaml"), "version: 1\nextends: trainer\ndefaultSuites: [managedby]\n")
	return clone
}

func TestFollowingTheREADME(t *testing.T) {
	needsCluster(t)
	r := newReader(t)
	r.withTrainer(t)
	r.follow(t, "../README.md", map[string]cue{
		"make e2e":                   {runBy: ".ci/run"},
		"make test":                  {runBy: ".ci/run"},
		"e2e-runner run":             {says: []string{"the checkout in", "PASSED"}},
		"e2e-runner report":          {says: []string{"report.html"}},
		"e2e-runner watch managedby": {until: idleWatch, says: []string{"PASSED"}, after: stopWatch},
		"e2e-runner down":            {says: []string{"deleted cluster"}},
	})
}

func TestFollowingTrainerPR(t *testing.T) {
	needsCluster(t)
	r := newReader(t)
	trainer := r.withTrainer(t)
	const controller = "pkg/controller/trainjob_controller.go"
	r.follow(t, guide("trainer-pr"), map[string]cue{
		"e2e-runner run --keep":         {says: []string{"the checkout in", "PASSED"}},
		"e2e-runner test mpi xgboost":   {says: []string{"cached    cluster/main", "test/mpi", "test/xgboost"}},
		"e2e-runner run --install helm": {says: []string{"PASSED"}},
		"e2e-runner watch managedby --focus 'TrainJob cannot'": {until: idleWatch, after: func(watch *process) {
			file := filepath.Join(trainer.dir, controller)
			writeFile(t, file, readFile(t, file)+"\nfunc NeverCalled() { println() }\n")
			watch.awaits(idleWatch, 2)
			equal(t, "runs that passed", strings.Count(watch.stdout.String(), "PASSED"), 2)
			stopWatch(watch)
		}},
		"e2e-runner test --cover --base origin/master": {says: []string{"of statements", "no spec ran 1 of 1 line", controller}},
		"e2e-runner down": {says: []string{"deleted cluster"}},
	})
}

func TestFollowingDebug(t *testing.T) {
	needsCluster(t)
	r := newReader(t)
	trainer := r.withTrainer(t)
	r.installed(t, trainer.dir)
	const role, verbs = "manifests/base/rbac/role.yaml", "  - jobsets\n  verbs:\n  - create\n"
	trainer.edit(t, role, verbs+"  - delete\n", verbs)
	var up *process
	r.follow(t, guide("debug"), map[string]cue{
		"e2e-runner run trainjob --keep --fail-fast": {exit: 1, says: []string{
			"expected no JobSet", "has no RBAC permission to delete jobsets.jobset.x-k8s.io", "logs: ", "rerun: e2e-runner run --keep --offline trainjob --focus", "look: kubectl",
		}},
		"e2e-runner report":         {says: []string{"FAILED: 1 failed", "report.html"}},
		"e2e-runner logs --tail 50": {says: []string{"kubeflow-trainer-controller-manager"}},
		"kubectl get trainjobs,jobsets,pods --all-namespaces": {says: []string{"trainjob.trainer.kubeflow.org/job-"}, before: func() {
			node := filepath.Base(filepath.Dir(r.printed(t, ":", "KUBECONFIG"))) + "-control-plane"
			kubectl := shell(t, ".", "docker", "exec", node, "sh", "-c", "command -v kubectl")
			shell(t, ".", "docker", "cp", "--follow-link", node+":"+kubectl, filepath.Join(r.bin, "kubectl"))
		}},
		"e2e-runner test --failed": {says: []string{"PASSED: 1 passed; partial"}, before: func() { trainer.git(t, "restore", role) }},
		"e2e-runner up --debug":    {until: "forwarding", says: []string{"dlv connect 127.0.0.1:2345"}, after: func(p *process) { up = p }},
		"e2e-runner test trainjob --debug --focus 'deletes its JobSet'": {says: []string{"PASSED", "under --debug"}, after: func(*process) {
			up.signal(syscall.SIGINT).wait(0)
		}},
		"e2e-runner down": {says: []string{"deleted cluster"}},
	})
}

// The next two guides are for any operator, so the example takes Trainer's place.

func TestFollowingBackport(t *testing.T) {
	needsCluster(t)
	r := newReader(t)
	clone := newClone(t, "../examples/operator", filepath.Join(r.home, "operator"))
	r.installed(t, clone.dir)
	validated := []string{"validated", "created branch: backport-to-"}
	r.follow(t, guide("backport"), map[string]cue{
		"e2e-runner backports release-2.3":                            {says: []string{"(#3891)"}},
		"e2e-runner cherry-pick 3891 --onto release-2.3 --check-only": {says: []string{"applies cleanly; not tested"}},
		"e2e-runner cherry-pick 3891 --onto release-2.3 --create-branch": {says: validated, after: func(p *process) {
			_, reports, _ := strings.Cut(strings.TrimSpace(p.stdout.String()), "reports: ")
			equal(t, "cherry-pick.md has the verdict", strings.Contains(readFile(t, filepath.Join(reports, "../cherry-pick.md")), "validated"), true)
			readFile(t, filepath.Join(reports, "picked/report.html"))
		}},
		"e2e-runner cherry-pick 3651 --onto release-2.2 --check-only": {exit: 1, says: []string{"needs:", "(#3516)"}},
		"e2e-runner cherry-pick 3516 3651 --onto release-2.2":         {says: []string{"validated"}},
		"e2e-runner cherry-pick 3651 --onto release-2.2 --leave-conflict": {exit: 1, after: func(p *process) {
			folder := conflictFolder.FindStringSubmatch(p.output())[1]
			t.Cleanup(func() { _ = os.RemoveAll(folder) })
			writeFile(t, filepath.Join(folder, "shared.txt"), "resolved\n")
			r.user = r.with("FOLDER=" + folder)
		}},
		`e2e-runner cherry-pick --resolved "$FOLDER" --create-branch`: {says: validated},
	})
	equal(t, "branches created", len(strings.Fields(clone.git(t, "branch", "--list", "backport-to-*"))), 2)
}

func TestFollowingCI(t *testing.T) {
	needsCluster(t)
	r := newReader(t)
	r.installed(t, newExample(t).dir)
	r.user = r.with("CI=true")
	r.follow(t, guide("ci"), map[string]cue{
		"e2e-runner report merge reports --artifacts merged": {says: []string{"PASSED: 6 passed", "merged from 2 shards"}},
	})
	for _, file := range []string{"e2e-artifacts/junit.xml", "e2e-artifacts/report.html", "merged/report.html"} {
		readFile(t, filepath.Join(r.dir, file))
	}
}

// The commands that write generated files must change nothing. The tiers of tests cannot run inside one.
func TestFollowingCONTRIBUTING(t *testing.T) {
	t.Parallel()
	const page = "../CONTRIBUTING.md"
	r := newReader(t)
	r.git(t, "init", "--quiet")
	r.commit(t, "Add Trainyard")
	ranTests := cue{after: func(p *process) {
		equal(t, "no test matched", strings.Contains(p.output(), "no tests to run"), false)
	}}
	r.follow(t, page, map[string]cue{"make lint": {runBy: ".ci/run"}, "go test ./test -run TestTheGuidesCommands": ranTests})
	shell(t, r.dir, "bin/e2e-runner", "version")
	generators := regexp.MustCompile("`(go generate [^`]*|go test [^`]* -update)`").FindAllStringSubmatch(readFile(t, page), -1)
	equal(t, "generators", len(generators), 3)
	for _, found := range generators {
		r.types(t, found[1], ranTests)
	}
	equal(t, "changed files", r.git(t, "status", "--porcelain"), "")
}

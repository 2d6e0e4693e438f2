//go:build long && linux

package test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFaultsOfAnOperatorAreDiagnosed(t *testing.T) {
	needsCluster(t)
	f := withFaults(t, newExample(t), uniqueCluster())
	t.Cleanup(func() { f.run(t, 0, "down") })
	f.edit(t, "e2e.yaml", "suites:\n", "timeouts: {deploy: 80s}\nsuites:\n  faults: {components: [operator], images: [workload]}\n")
	f.edit(t, "test/e2e/main.go", "checkTimeout = time.Minute", "checkTimeout = 10 * time.Second")
	compiled := []string{"faults", "--focus", "^faults operator"}
	f.start(t, compiled...).exits(0)
	t.Run("slow pods are not taken for idle", func(t *testing.T) {
		equal(t, "specs", len(f.start(t, "faults", "--focus", "^faults slow pod", "--procs", "3").exits(0).Specs), 3)
	})

	const (
		role      = "config/rbac/cluster_role.yaml"
		reconcile = "\tif managedElsewhere(task) {"
		inSpec    = "gave up waiting"
	)
	noCreate := finding{"task-system/task-controller has no RBAC permission to create jobs.batch", "is forbidden", `{apiGroups: ["batch"], resources: [jobs], verbs: [create]}`}
	for _, c := range []struct {
		name, file, old, replacement string
		args                         []string
		want                         finding
		// message starts that of a failed spec. It is "" if no spec gets to run.
		message string
	}{
		// This comes first, since a failed command leaves Tasks, which would set the panic off during the deploy.
		{"a panic that ends the controller, under a command", controllerFile, reconcile, "\tgo panic(\"planted\")\n" + reconcile, []string{"tasks"},
			finding{"crashes with exit code 2: panic: planted", "controller/task.go:", ""}, "go was stopped"},
		{"a missing verb", role, "[list, watch, create]", "[list, watch]", compiled, noCreate, inSpec},
		{"a missing verb, under a command", role, "[list, watch, create]", "[list, watch]", []string{"tasks"}, noCreate, "waiting for Task"},
		{"a missing verb at the start", role, "verbs: [update]\n---", "verbs: [get]\n---", compiled,
			finding{"has no RBAC permission to update validatingwebhookconfigurations", "is forbidden", "ClusterRole"}, ""},
		{"a panic that is recovered", controllerFile, reconcile, "\tvar seen map[string]bool\n\tseen[task.Name] = true\n" + reconcile, compiled,
			finding{"panics while it reconciles: assignment to entry in nil map", "controller/task.go:", ""}, inSpec},
		{"a reconcile that repeats an error", controllerFile, reconcile, "\tif task.Name != \"\" {\n\t\treturn ctrl.Result{}, fmt.Errorf(\"planted\")\n\t}\n" + reconcile, compiled,
			finding{"/subject: Reconciler error: planted", "", ""}, inSpec},
		{"a controller that does nothing", controllerFile, reconcile, "\tif !managedElsewhere(task) {", compiled,
			finding{"/subject has no status and owns nothing", "", ""}, inSpec},
		{"a status that is never written", controllerFile, "if status == task.Status {", "if status != task.Status {", compiled,
			finding{"is Complete, but the status of its owner, Task subject, does not say so", "Complete=True", ""}, inSpec},
		{"a webhook that does not answer", "config/webhook/webhook.yaml", "targetPort: webhook", "targetPort: 9444", compiled,
			finding{"webhook validate.tasks.example.com does not answer", "routes to port 9444 of pod task-controller-", "target port"}, ""},
		{"a certificate for another name", "internal/webhook/server.go", `serviceName + "."`, `"other."`, compiled,
			finding{"webhook validate.tasks.example.com has a bad certificate", "valid for other.task-system.svc", ""}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f.edit(t, c.file, c.old, c.replacement)
			if strings.Contains(c.name, "at the start") {
				// The controller then has to write its authority into the webhook's configuration.
				f.edit(t, "config/webhook/webhook.yaml", "  - name: validate.tasks", "  - name: renamed.tasks")
			}
			run := f.start(t, c.args...).exits(1)
			run.Diagnosis[0].is(t, c.want)
			stopped := slices.ContainsFunc(run.Specs, func(spec diagnosedSpec) bool {
				return spec.State == "failed" && strings.HasPrefix(spec.Message, c.message)
			})
			if stopped != (c.message != "") {
				t.Errorf("want a failure that starts with %q, got %+v", c.message, run.Specs)
			}
			holdsNoSecret(t, run, "PRIVATE KEY", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURS")
		})
	}

	// The logs get an ext4 disk of 512 MiB, of which a quarter is reserved for root.
	node, image := f.cluster+"-control-plane", filepath.Join(t.TempDir(), "disk")
	shell(t, ".", "/sbin/mkfs.ext4", "-q", "-b", "4096", "-m", "25", image, "512M")
	shell(t, ".", "docker", "cp", image, node+":/disk")
	onNode := func(t *testing.T, script string) { shell(t, ".", "docker", "exec", node, "sh", "-ec", script) }
	// It is filled from outside the logs' folder, in which the kubelet deletes all that is no pod's.
	onNode(t, "mount -o loop /disk /mnt; chmod 777 /mnt; mkdir /mnt/pods; mount --bind /mnt/pods /var/log/pods")
	full := finding{"the disk of node " + node + " is full", "/var/log/pods has 0B", "prune"}

	t.Run("a disk that is full for all but root", func(t *testing.T) {
		onNode(t, "! setpriv --reuid=1000 --regid=1000 --clear-groups cp /dev/zero /mnt/filler")
		// That leaves whatever the last, refused write would have taken.
		onNode(t, "head -c 1M /dev/zero >/mnt/rest")
		f.edit(t, "e2e.yaml", "run: [go, run, ./test/e2e]", `run: [sh, -c, "sleep 12; exit 1"]`)
		run := f.start(t, "tasks").exits(3)
		run.Diagnosis[0].is(t, full)
		equal(t, "the command got to its end", strings.Contains(run.output(), "exit status 1"), true)
	})
	t.Run("a full disk", func(t *testing.T) {
		f.edit(t, "e2e.yaml", "run: [go, run, ./test/e2e]", `run: [sleep, "600"]`)
		run := f.start(t, "tasks")
		run.awaits("start     test/tasks", 1)
		onNode(t, "! cp /dev/zero /mnt/more")
		run.ends(3)
		run.exits(3).Diagnosis[0].is(t, full)
	})
}

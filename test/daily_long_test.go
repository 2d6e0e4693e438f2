//go:build long

package test

import (
	"fmt"
	"net/rpc/jsonrpc"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	secondSample = "samples/second.yaml"
	secondSpec   = "the controller takes " + secondSample + " and lets it be deleted"
	goodTask     = `{apiVersion: example.com/v1alpha1, kind: Task, metadata: {name: sample}, spec: {image: unused, managedBy: kueue.x-k8s.io/multikueue}}`
	// badSample fails once its first object exists.
	badSample = "{apiVersion: v1, kind: ConfigMap, metadata: {name: clue}}\n---\n" +
		`{apiVersion: example.com/v1alpha1, kind: Task, metadata: {name: sample}, spec: {image: unused, managedBy: example.com/nobody}}`
	controllerPods = "--selector=app.kubernetes.io/name=task-controller"
)

// daily is the example on a cluster that only up was told the name of. It brings its own CNI.
type daily struct {
	checkout
	cluster string
}

func newDaily(t *testing.T) daily {
	t.Helper()
	d := daily{newExample(t), uniqueCluster()}
	shell(t, ".", "cp", "-R", "testdata/daily/.", d.dir)
	writeFile(t, filepath.Join(d.dir, "samples/first.yaml"), goodTask)
	writeFile(t, filepath.Join(d.dir, secondSample), goodTask)
	d.commit(t, "Add a CNI and samples")
	return d
}

func (d daily) onNode(t *testing.T, argv ...string) string {
	t.Helper()
	return shell(t, ".", append([]string{"docker", "exec", d.cluster + "-control-plane"}, argv...)...)
}

func (d daily) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return d.onNode(t, append([]string{"kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"}, args...)...)
}

func (d daily) controller(t *testing.T, field string) string {
	t.Helper()
	return d.kubectl(t, "get", "pods", "--namespace=task-system", controllerPods, "--output=jsonpath={.items[*]"+field+"}")
}

func TestDailyLoop(t *testing.T) {
	needsCluster(t)
	d := newDaily(t)
	t.Cleanup(func() { d.run(t, 0, "down", "--cluster", d.cluster) })
	d.run(t, 2, "kubeconfig").says("there is no cluster", "e2e-runner up")
	d.run(t, 2, "logs").says("there is no cluster")

	workload := d.cluster + "/workload"
	d.run(t, 0, "build", "workload", "--image", "workload="+workload+":1")
	shell(t, ".", "docker", "tag", workload+":1", workload)
	t.Cleanup(func() { shell(t, ".", "docker", "rmi", workload+":1", workload) })
	// The config would have one worker, and no chart.
	choices := []string{"--cluster", d.cluster, "--kubernetes=1.34", "--workers=0", "--install=helm", "--image=workload=" + workload + ":1"}
	up := d.run(t, 0, append([]string{"up"}, choices...)...).says("the Kind config leaves out the CNI")
	node := shell(t, ".", "docker", "inspect", "--format={{.Id}}", d.cluster+"-control-plane")

	t.Run("the cluster has only its own CNI, and is sealed", d.testOwnCNI)
	t.Run("kubeconfig and status", func(t *testing.T) {
		inside := user{dir: filepath.Join(d.dir, "cmd")}
		equal(t, "what kubeconfig prints", inside.run(t, 0, "kubeconfig").stdout.String(), up.stdout.String())
		newExample(t).run(t, 2, "kubeconfig").says("there is no cluster")
		d.testStatus(t)
	})
	t.Run("test keeps the choices of up", func(t *testing.T) {
		// The suite fails on a new build.
		d.edit(t, workloadFile, "The workload got", "This is broken")
		d.run(t, 1, "test", "tasks").says("not reusing --image workload=")
		// The suite leaves a Task that failed.
		d.kubectl(t, "delete", "tasks", "--all", "--cascade=foreground")
		run, report := d.reported(t, 0, "test", "tasks", "--image=workload="+workload+":1")
		run.says("reusing the flags that set up cluster "+d.cluster, "--install=helm", "--kubernetes=1.34")
		report.hasStages(t, "cached", "cluster/main", "deploy/cni", "deploy/operator")
	})
	t.Run("logs", d.testLogs)
	t.Run("load warns of latest", func(t *testing.T) {
		d.run(t, 0, "load", workload, "--cluster", d.cluster).says("will pull docker.io/"+workload+":latest", "imagePullPolicy")
		equal(t, "a warning for another tag", strings.Contains(d.run(t, 0, "load", workload+":1", "--cluster", d.cluster).output(), "warning"), false)
	})
	t.Run("a failure stays, and is run again alone", d.testFailed)
	t.Run("watch", func(t *testing.T) { d.testWatch(t, choices) })
	t.Run("debug", func(t *testing.T) { d.testDebug(t, choices) })

	equal(t, "the node", shell(t, ".", "docker", "inspect", "--format={{.Id}}", d.cluster+"-control-plane"), node)
	writeFile(t, filepath.Join(d.dir, "e2e.yaml"), "broken: [")
	d.run(t, 0, "down").says("deleted cluster " + d.cluster)
	equal(t, "nodes after down", len(nodesOf(t, d.cluster)), 0)
	d.run(t, 2, "status", "--cluster", d.cluster).says("there is no cluster")
}

// Even with a broken seal nothing would leave the machine, since the address is that of a container of our own.
func (d daily) testOwnCNI(t *testing.T) {
	equal(t, "CNI configs", d.onNode(t, "ls", "/etc/cni/net.d"), "10-own.conflist")
	d.kubectl(t, "wait", "--namespace=kube-system", "--for=condition=Available", "deployment/coredns", "--timeout=60s")
	if routes := d.onNode(t, "ip", "route"); !strings.Contains(routes, "unreachable 10.244.0.0/16") {
		t.Errorf("a packet for no pod would take the default route:\n%s", routes)
	}

	network := d.cluster + "-outside"
	shell(t, ".", "docker", "network", "create", "--internal", network)
	t.Cleanup(func() { shell(t, ".", "docker", "network", "rm", network) })
	image := shell(t, ".", "docker", "inspect", "--format={{.Image}}", d.cluster+"-control-plane")
	outsider := shell(t, ".", "docker", "run", "--detach", "--network", network, "--entrypoint", "sleep", image, "600")
	t.Cleanup(func() { shell(t, ".", "docker", "rm", "--force", outsider) })
	address := shell(t, ".", "docker", "inspect", "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", outsider)
	rejected := func() string { return d.onNode(t, "nft", "list", "counter", "inet", "seal", "packets_rejected") }
	for from, enter := range map[string]string{"the node": "", "a pod": `nsenter --net --target "$(pgrep -x manager)"`} {
		before := rejected()
		script := fmt.Sprintf("%s timeout 5 bash -c ': </dev/tcp/%s/80'", enter, address)
		if exec.Command("docker", "exec", d.cluster+"-control-plane", "bash", "-c", script).Run() == nil || rejected() == before {
			t.Errorf("a connection from %s was not rejected", from)
		}
	}
}

func (d daily) testStatus(t *testing.T) {
	type component struct{ Name, Install string }
	var status struct {
		Clusters []struct {
			Name, State, Lifetime, Source, Kubernetes string
			Created                                   time.Time
			Nodes, DiskBytes, MemoryBytes             int
			Components                                []component
		}
	}
	anywhere := user{dir: t.TempDir()}
	anywhere.run(t, 0, "status", "--cluster", d.cluster, "-o", "json").decode(&status)
	if len(status.Clusters) != 1 {
		t.Fatalf("got %+v", status)
	}
	c := status.Clusters[0]
	equal(t, "status", []string{c.Name, c.State, c.Lifetime, c.Source, c.Kubernetes}, []string{d.cluster, "running", "kept", d.dir, "v1.34.3"})
	equal(t, "components", c.Components, []component{{"cni", "helm"}, {"operator", "kustomize"}})
	if age := time.Since(c.Created); age < 0 || age > time.Hour || c.Nodes != 1 || c.DiskBytes < 100e6 || c.MemoryBytes < 100e6 {
		t.Errorf("the age or size is wrong: %+v", c)
	}
	table := anywhere.run(t, 0, "status").stdout.String()
	if !regexp.MustCompile(`(?m)^` + d.cluster + ` +running, kept +\d+[sm].* 1 +[\d.]+[MG]B +[\d.]+[MG]B +cni \(helm\), operator +` + regexp.QuoteMeta(d.dir) + `$`).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}
	t.Log("\n" + table)
}

func (d daily) testLogs(t *testing.T) {
	pod := d.controller(t, ".metadata.name")
	d.run(t, 0, "logs").says("["+pod+"/manager] ", "Starting workers", "/install] the CNI is installed")
	var line struct{ Component, Pod, Text string }
	d.run(t, 0, "logs", "operator", "--tail=1", "-o", "json").decode(&line)
	equal(t, "the last line's origin", line.Component+" "+line.Pod, "operator "+pod)
	d.run(t, 2, "logs", "operatr").says("The installed components are cni, operator.")
	d.run(t, 2, "logs", "operator", "--previous").says("no container has restarted")

	follow := d.start(t, "logs", "operator", "-f")
	follow.awaits("Starting workers", 1)
	d.kubectl(t, "delete", "pod", "--namespace=task-system", pod)
	follow.awaits("Starting workers", 2)
	follow.says("[" + d.controller(t, ".metadata.name") + "/manager] ").signal(syscall.SIGINT).wait(130)
}

var staysLine = regexp.MustCompile(`namespace (e2e-spec-\w+) is kept until the next run, because this spec failed in it: smoke ` + secondSpec + `\n +look: kubectl --kubeconfig \S+ --namespace e2e-spec-`)

func (d daily) testFailed(t *testing.T) {
	d.run(t, 2, "test", "--failed").says("nothing to run")
	writeFile(t, filepath.Join(d.dir, secondSample), badSample)
	run, report := d.reported(t, 1, "test", "--label-filter=rule:takes-sample")
	equal(t, "failed specs", report.specsIn("failed"), []string{secondSpec})
	stays := staysLine.FindStringSubmatch(run.output())
	if stays == nil || strings.Count(run.output(), "is kept until") != 1 {
		t.Fatalf("it does not say how to look at the one namespace:\n%s", run.output())
	}
	d.kubectl(t, "get", "configmap", "clue", "--namespace", stays[1])
	d.run(t, 0, "report").says("FAILED: 1 failed, 1 passed")

	writeFile(t, filepath.Join(d.dir, secondSample), goodTask)
	artifacts := t.TempDir()
	d.run(t, 0, "test", "--failed", "--artifacts", artifacts).says("removing namespace "+stays[1], "PASSED: 1 passed; partial")
	report = readReport(t, artifacts)
	equal(t, "the specs of the rerun", len(report.Specs), 1)
	equal(t, "passed specs", report.specsIn("passed"), []string{secondSpec})
	for file, want := range map[string]string{"report.json": `"partial": true`, "summary.md": "partial", "report.html": "partial: only", "junit.xml": "partial: only"} {
		equal(t, file+" says that it is partial", strings.Contains(readFile(t, filepath.Join(artifacts, file)), want), true)
	}
	eventually(t, stays[1]+" is gone", func() bool { return !strings.Contains(d.kubectl(t, "get", "namespaces"), stays[1]) })
	d.run(t, 2, "test", "--failed").says("nothing to run")
}

var verdictLine = regexp.MustCompile(`(?m)^(PASSED|FAILED): [^;]*(; partial)?`)

func (d daily) testWatch(t *testing.T, choices []string) {
	const filter, idle = "--label-filter=rule:takes-sample", "Ctrl-C stops"
	writeFile(t, filepath.Join(d.dir, secondSample), badSample)
	watch := d.start(t, "watch", filter)
	watch.awaits(idle, 1)

	for i, file := range []string{"README.md", "internal/controller/task_test.go"} {
		writeFile(t, filepath.Join(d.dir, file), readFile(t, filepath.Join(d.dir, file))+"\n")
		watch.awaits("ignoring a change that the run does not depend on", i+1)
	}
	for _, args := range [][]string{append([]string{"up"}, choices...), {"test", "--focus=first"}} {
		equal(t, args[0]+" waited for the idle watch", strings.Contains(d.run(t, 0, args...).output(), "waiting for another run"), false)
	}

	writeFile(t, filepath.Join(d.dir, secondSample), badSample+"\n")
	watch.awaits(idle, 2)
	writeFile(t, filepath.Join(d.dir, secondSample), goodTask)
	watch.awaits(idle, 3)
	watch.says(secondSample + " changed").signal(syscall.SIGINT).wait(130)
	equal(t, "verdicts", verdictLine.FindAllString(watch.stdout.String(), -1),
		[]string{"FAILED: 1 failed, 1 passed", "FAILED: 1 failed; partial", "PASSED: 1 passed; partial", "PASSED: 2 passed"})
}

var debugAddress = regexp.MustCompile(`debug task-system/task-controller with: dlv connect (127\.0\.0\.1:\d+)`)

// testDebug holds the controller at a breakpoint for longer than its probes and its lease allow.
func (d daily) testDebug(t *testing.T, choices []string) {
	up := d.start(t, slices.Concat([]string{"up", "--debug", "--debug-port=0"}, choices)...)
	up.awaits("forwarding", 1)
	address := debugAddress.FindStringSubmatch(up.output())
	if address == nil {
		t.Fatalf("it names no port on loopback:\n%s", up.output())
	}
	listening := d.onNode(t, "sh", "-c", `nsenter --net --target "$(pgrep -x manager)" ss -Hltn 'sport = 2345'`)
	equal(t, "where Delve listens in the pod", strings.Fields(listening)[3], "127.0.0.1:2345")

	delve, err := jsonrpc.Dial("tcp", address[1])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = delve.Close() }()
	type fields = map[string]any
	call := func(method string, request fields, reply any) {
		t.Helper()
		if err := delve.Call("RPCServer."+method, request, reply); err != nil {
			t.Fatalf("%s: %v", method, err)
		}
	}
	var breakpoint struct{ Breakpoint struct{ ID int } }
	call("Command", fields{"name": "halt"}, &fields{})
	call("CreateBreakpoint", fields{"Breakpoint": fields{
		"functionName": "example.com/task-operator/internal/controller.(*reconciler).Reconcile", "Cond": `request.NamespacedName.Name == "paused"`,
	}}, &breakpoint)
	stopped := delve.Go("RPCServer.Command", fields{"name": "continue"}, &fields{}, nil)
	task := `{"apiVersion": "example.com/v1alpha1", "kind": "Task", "metadata": {"name": "paused"}, "spec": {"image": "registry.k8s.io/pause:3.10"}}`
	d.onNode(t, "sh", "-c", `echo "$0" | kubectl --kubeconfig=/etc/kubernetes/admin.conf create -f -`, task)
	select {
	case <-stopped.Done:
	case <-time.After(time.Minute):
		t.Fatal("the breakpoint was not reached")
	}
	var read struct{ Variable struct{ Value string } }
	call("Eval", fields{"Scope": fields{"GoroutineID": -1}, "Expr": "request.NamespacedName.Namespace"}, &read)
	equal(t, "a variable at the breakpoint", read.Variable.Value, "default")

	time.Sleep(35 * time.Second)
	equal(t, "Jobs while it is paused", d.kubectl(t, "get", "jobs", "--output=name"), "")
	equal(t, "it is ready while it is paused", d.controller(t, ".status.containerStatuses[0].ready"), "true")
	call("ClearBreakpoint", fields{"Id": breakpoint.Breakpoint.ID}, &fields{})
	delve.Go("RPCServer.Command", fields{"name": "continue"}, &fields{}, nil)
	eventually(t, "the Task has its Job", func() bool { return d.kubectl(t, "get", "jobs", "--output=name") != "" })

	run, report := d.reported(t, 0, "test", "--debug", "--focus=first")
	run.says("under --debug")
	report.hasStages(t, "cached", "deploy/operator")
	equal(t, "restarts", d.controller(t, ".status.containerStatuses[0].restartCount"), "0")
	up.signal(syscall.SIGINT).wait(0)

	equal(t, "a plain test is under --debug", strings.Contains(d.run(t, 0, "test", "--focus=first").output(), "under --debug"), false)
	equal(t, "the command without --debug", d.controller(t, ".spec.containers[0].command"), "")
}

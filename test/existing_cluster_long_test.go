//go:build long

package test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// bystanders are other people's objects. The pod names the published copy of the controller's image.
const bystanders = `apiVersion: v1
kind: Pod
metadata: {name: theirs, namespace: default}
spec: {automountServiceAccountToken: false, nodeSelector: {no-such: node}, containers: [{name: main, image: "example.com/task-operator:dev"}]}
`

const readsHostsFiles = `apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
containerdConfigPatches:
  - |
    [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/etc/containerd/certs.d"
`

// existingCluster is a one-node cluster that pulls from a registry in this process.
type existingCluster struct {
	name, kubeconfig, registry string
	// owner has made the cluster, and keeps it.
	owner  user
	pushes atomic.Int64
}

func newExistingCluster(t *testing.T) *existingCluster {
	c := &existingCluster{name: uniqueCluster()}
	owner := user{dir: t.TempDir()}.with("E2E_CLUSTER=" + c.name)
	writeFile(t, filepath.Join(owner.dir, "e2e.yaml"), "version: 1\nname: empty\nclusters: {main: {workers: 0, kindConfig: kind.yaml}}\n")
	writeFile(t, filepath.Join(owner.dir, "kind.yaml"), readsHostsFiles)
	c.owner = owner
	t.Cleanup(func() { owner.run(t, 0, "down") })
	c.kubeconfig = strings.TrimSpace(owner.run(t, 0, "up").stdout.String())

	gateway := shell(t, ".", "docker", "inspect", "--format={{.NetworkSettings.Networks.kind.Gateway}}", c.name+"-control-plane")
	listener, err := net.Listen("tcp", net.JoinHostPort(gateway, "0"))
	if err != nil {
		t.Fatalf("the Kind network's gateway is not an address of this machine: %v", err)
	}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			c.pushes.Add(1)
		}
		images.ServeHTTP(w, r)
	})}}
	server.Start()
	t.Cleanup(server.Close)
	c.registry = listener.Addr().String()
	c.onNode(t, `mkdir -p "/etc/containerd/certs.d/$1"
echo "[host.\"http://$1\"]" >"/etc/containerd/certs.d/$1/hosts.toml"`, c.registry)
	return c
}

func (c *existingCluster) onNode(t *testing.T, script string, args ...string) string {
	t.Helper()
	return shell(t, ".", append([]string{"docker", "exec", "--env=KUBECONFIG=/etc/kubernetes/admin.conf", c.name + "-control-plane", "sh", "-ec", script, "sh"}, args...)...)
}

func (c *existingCluster) apply(t *testing.T, manifest string) {
	t.Helper()
	c.onNode(t, `printf %s "$1" | kubectl apply -f -`, manifest)
}

// inventory lists the objects of every kind that a run makes.
func (c *existingCluster) inventory(t *testing.T) []string {
	t.Helper()
	return strings.Fields(c.onNode(t, `kubectl get -A -o name crd,validatingwebhookconfigurations,ns,clusterroles,clusterrolebindings,deploy,jobs,cm,secrets,svc,sa,leases`))
}

func TestExistingCluster(t *testing.T) {
	needsCluster(t)
	c, example := newExistingCluster(t), newExample(t)
	example.user = example.with("E2E_KUBECONFIG="+c.kubeconfig, "E2E_REGISTRY="+c.registry+"/team/e2e")
	c.onNode(t, "kubectl wait --for=create serviceaccount/default --timeout=1m")
	c.apply(t, bystanders)
	before, kubeconfig := c.inventory(t), readFile(t, c.kubeconfig)

	t.Run("is checked and locked", c.testSharing)

	t.Run("another's CRD stops the run before any write", func(t *testing.T) {
		c.apply(t, readFile(t, filepath.Join(example.dir, "config/crd/tasks.yaml")))
		withTheirs := c.inventory(t)
		run, report := example.reported(t, 2, "run")
		run.says("CustomResourceDefinition tasks.example.com, which Trainyard did not install")
		equal(t, "stages besides rendering", slices.DeleteFunc(report.Stages, func(s stage) bool { return strings.HasPrefix(s.Name, "render/") }),
			[]stage{{Name: "check/main", Result: "failed"}})
		equal(t, "writes to the registry", c.pushes.Load(), int64(0))
		equal(t, "objects", c.inventory(t), withTheirs)
		c.onNode(t, "kubectl delete crd tasks.example.com")
	})

	t.Run("a run pushes, passes and leaves nothing", func(t *testing.T) {
		shards := t.TempDir()
		withoutEngine := example.with("DOCKER_HOST=unix://" + filepath.Join(shards, "none"))
		for index := 1; index <= 2; index++ {
			withoutEngine.run(t, 0, "run", fmt.Sprintf("--shard=%d/2", index), "--artifacts", filepath.Join(shards, fmt.Sprint(index)))
		}
		run, report := user{dir: shards}.reported(t, 0, "report", "merge", shards)
		run.says("PASSED: 6 passed")
		report.hasStages(t, "done", "shard-1/push/controller", "shard-1/push/workload", "shard-1/teardown/main")
		for _, name := range []string{"controller", "workload"} {
			if image := report.image(name); !image.VerifiedRunning || image.Digest == "" || !strings.HasPrefix(image.Reference, c.registry+"/team/e2e/"+name+":") {
				t.Errorf("image %s is %+v, want one that was pushed and seen running", name, image)
			}
		}
		equal(t, "objects", c.inventory(t), before)
	})

	t.Run("a namespace that someone has made again is not removed", func(t *testing.T) {
		example.run(t, 0, "up")
		c.onNode(t, "kubectl delete namespace task-system; kubectl create namespace task-system")
		example.run(t, 2, "down").says("Namespace task-system, which Trainyard did not install", "someone has replaced them")
		equal(t, "their namespace", c.onNode(t, "kubectl get namespace task-system -o 'jsonpath={.status.phase}'"), "Active")

		c.onNode(t, "kubectl delete namespace task-system")
		example.run(t, 0, "down")
		equal(t, "objects", c.inventory(t), before)
	})

	t.Run("an interrupted run removes only its own", func(t *testing.T) {
		c.onNode(t, "kubectl create namespace task-system; kubectl -n task-system create configmap theirs")
		example.edit(t, "e2e.yaml", "run: [go, run, ./test/e2e]", `run: [sleep, "600"]`)
		artifacts := t.TempDir()
		run := example.start(t, "run", "--artifacts", artifacts)
		run.awaits("suite tasks", 1)
		if err := run.cmd.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		run.wait(130)
		readReport(t, artifacts).hasStages(t, "cached", "push/controller", "push/workload")
		added := slices.DeleteFunc(c.inventory(t), func(name string) bool { return slices.Contains(before, name) })
		// The lease is of the controller's own making.
		equal(t, "new objects", added, []string{"namespace/task-system", "configmap/theirs", "lease.coordination.k8s.io/task-controller"})
	})

	equal(t, "the other pod", c.onNode(t, "kubectl get pod theirs -o name"), "pod/theirs")
	equal(t, "the user's kubeconfig", readFile(t, c.kubeconfig), kubeconfig)
}

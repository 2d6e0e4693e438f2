//go:build long && linux

package test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// podmanInAContainer is Podman's config for a machine with no systemd, whose limits cannot be raised.
// Podman masquerades what a node sends to another node's pod, and drops the answer unless there is a default route.
const podmanInAContainer = `mkdir -p /lib/modules /run/podman /etc/containers
ip link add nowhere up type bridge
ip route add default dev nowhere
cat >/etc/containers/containers.conf <<END
[containers]
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
END`

// The machine has no docker program, and nothing tells the runner where Podman is.
func TestTheExampleOnPodman(t *testing.T) {
	needsEngine(t)
	example := newExample(t)
	m := startMachine(t, "podman", append(withRunner(t, example), "--privileged", "--network=none", "--volume=/var/lib/containers", "--volume=/var/tmp")...)
	m.sh(t, podmanInAContainer)
	m.start(t, "e2e-runner doctor").wait(3).says("systemctl enable --now podman.socket")
	m.serve(t, "podman system service --time=0", "podman --remote version")
	buildWorkloadFromADockerfile(t, example)
	example.edit(t, "e2e.yaml", "workers: 0", "workers: 1")
	m.sh(t, "e2e-runner node-image")
	m.start(t, "e2e-runner doctor").wait(0).says("Podman 5.", "a privileged container ran")
	isClean := func(t *testing.T) {
		t.Helper()
		equal(t, "containers", m.sh(t, "podman ps --all --quiet"), "")
		equal(t, "volumes", m.sh(t, "podman volume ls --quiet"), "trainyard-layers")
	}

	t.Run("a Dockerfile that does not build is the change's fault", func(t *testing.T) {
		example.edit(t, "workload/Dockerfile", "test ! -e", "test -e")
		m.start(t, "e2e-runner build workload").wait(1).says("does not build")
	})

	t.Run("a registry that is out of reach is the machine's fault", func(t *testing.T) {
		// With the route, each attempt would last until its time limit.
		m.sh(t, "ip route del default")
		defer m.sh(t, "ip route add default dev nowhere")
		m.start(t, "e2e-runner build shell --offline=false").wait(3).says("cannot pull busybox:1.37", "dial tcp")
	})

	t.Run("a run passes, and links layers", func(t *testing.T) {
		run := m.start(t, "e2e-runner run --keep --cluster podman --artifacts reports").wait(0)
		t.Log(run.output())
		run.says("PASSED: 6 passed")
		loaders := loadersOf(readReport(t, filepath.Join(example.dir, "reports")))
		equal(t, "linked", slices.ContainsFunc(loaders, func(loader string) bool { return strings.Contains(loader, "link") }), true)
	})

	t.Run("the seal covers Podman's resolver", func(t *testing.T) {
		m.sh(t, "podman exec podman-worker getent -s dns hosts podman-control-plane")
		m.start(t, "podman exec podman-worker getent -s dns hosts podman-worker").wait(2)
	})

	t.Run("load takes an image from Podman", func(t *testing.T) {
		m.sh(t, `podman build --quiet --tag example.com/mine:1 --file - workload <<<$'FROM scratch\nCOPY new /'
			e2e-runner load --cluster podman example.com/mine:1
			podman exec podman-worker crictl inspecti example.com/mine:1`)
	})

	t.Run("a node's death is named", func(t *testing.T) {
		example.edit(t, "e2e.yaml", "run: [go, run, ./test/e2e]", `run: [sh, -c, "podman kill podman-worker; sleep 60"]`)
		m.start(t, "e2e-runner test --cluster podman").wait(3).says("node podman-worker died with exit code 137")
	})

	m.sh(t, "e2e-runner down --cluster podman")
	isClean(t)

	t.Run("prune removes a killed run's cluster", func(t *testing.T) {
		m.sh(t, `e2e-runner run &>/tmp/log &
			until grep -q "starting the control plane" /tmp/log; do kill -0 $!; sleep 0.2; done
			kill -KILL $!`)
		var pruned struct{ Removed []struct{ Kind string } }
		if err := json.Unmarshal([]byte(m.sh(t, "e2e-runner prune --output json")), &pruned); err != nil {
			t.Fatal(err)
		}
		equal(t, "a cluster was pruned", slices.Contains(pruned.Removed, struct{ Kind string }{"cluster"}), true)
		isClean(t)
	})
}

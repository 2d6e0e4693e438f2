//go:build long && linux && amd64

package test

import "testing"

// The guest is emulated, so it runs the same on any machine. It has no network card.
func TestANodeOnCgroupV2(t *testing.T) {
	needsEngine(t)
	m := startMachine(t, "guest", append(withRunner(t, newExample(t)), "--privileged", "--network=none", "--volume=/var/lib/docker", "--volume=/disk")...)
	shell(t, ".", "docker", "cp", "testdata/hosts/guest", m.id+":/guest")
	m.serve(t, "dockerd --bridge=none --iptables=false", "docker version")
	m.sh(t, "/guest/make-disk")
	guest := m.start(t, "/guest/boot | tee /var/log/console").wait(0)
	t.Log(guest.output())
	guest.says("cgroup v2", "PASSED: 1 passed", `"loader": "link"`, "the guest's run exited 0")
}

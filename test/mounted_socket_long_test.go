//go:build long && linux

package test

import (
	"strings"
	"testing"
)

// This is the shape of a dev container, and of a GitHub job with a container.
func TestAMountedSocketWithoutTheHostsNetworkIsRefused(t *testing.T) {
	needsEngine(t)
	socket := strings.TrimPrefix(shell(t, ".", "docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}"), "unix://")
	m := startMachine(t, "docker", append(withRunner(t, newExample(t)), "--network=none", "--volume="+socket+":/var/run/docker.sock")...)

	m.start(t, "e2e-runner run --cluster mounted").wait(3).says("runs, but cannot be reached from here", "--network host")
	equal(t, "nodes left", shell(t, ".", "docker", "ps", "--all", "--quiet", "--filter=name=mounted-control-plane"), "")
}

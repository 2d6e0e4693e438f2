package engine

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/docker/docker/client"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// IsPodman reports whether the engine is Podman, which answers Docker's API.
func (e *Engine) IsPodman() bool { return e.podman }

// Name returns "Docker" or "Podman".
func (e *Engine) Name() string {
	if e.podman {
		return "Podman"
	}
	return "Docker"
}

// Program returns the name of the engine's own command line, which Kind runs.
func (e *Engine) Program() string { return strings.ToLower(e.Name()) }

// defaultHost is Docker's socket. On a machine that has only Podman, it is the socket of the Podman
// that the podman program uses.
func defaultHost() string {
	_, noSocket := os.Lstat(strings.TrimPrefix(client.DefaultDockerHost, "unix://"))
	if noSocket == nil || onPath("docker") || !onPath("podman") {
		return client.DefaultDockerHost
	}
	if host := os.Getenv("CONTAINER_HOST"); strings.HasPrefix(host, "unix://") {
		return host
	}
	runtimeDir := os.Getenv("XDG_RUNTIME_DIR")
	if os.Geteuid() == 0 || runtimeDir == "" {
		runtimeDir = "/run"
	}
	return "unix://" + filepath.Join(runtimeDir, "podman", "podman.sock")
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// podmanID stands in for the engine's ID, which Podman makes up anew for each request.
func podmanID(hostname, storage string) string { return hostname + ":" + storage }

// CheckPodmanProgram fails unless the podman program works on this engine. It ignores DOCKER_HOST,
// and each user has a Podman of their own, so Kind could otherwise start nodes where we never look.
func (e *Engine) CheckPodmanProgram(ctx context.Context) error {
	machine, err := e.Machine(ctx)
	if err != nil {
		return err
	}
	theirs, err := proc.Output(proc.Command(ctx, "podman", "info", "--format", podmanID("{{.Host.Hostname}}", "{{.Store.GraphRoot}}")))
	if err != nil || theirs == machine.ID {
		return err
	}
	return fault.Machine("the podman program uses the containers in %s, but the Podman at %s uses those in %s", theirs, e.host, machine.ID).
		WithFix("Point the program at that Podman: export CONTAINER_HOST=%s", e.host)
}

package cluster

import (
	"io"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// guardScript waits for a line, and cleans up if its input ends without one. It looks again after a
// pause, because a "docker run" of Kind's may outlive its parent. It deletes no node until it has seen
// one with the cluster's mark. On Podman a node's volume has a name, so it must be removed by its label.
const guardScript = `read -r dismissed && exit
for file in "$2"/` + markPrefix + `*; do mark=${file##*/` + markPrefix + `}; done
marked=
for pause in 0 2 5; do
	sleep "$pause"
	[ -n "$marked" ] || marked=$("$3" ps --all --quiet --filter "volume=` + engine.MarkDir + `$mark") || exit
	[ -n "$marked" ] || continue
	nodes=$("$3" ps --all --format "{{.Names}}" --filter "label=io.x-k8s.kind.cluster=$1") || exit
	[ -z "$nodes" ] || "$3" rm --force --volumes $nodes || exit
	[ "$3" != podman ] || for node in $nodes; do podman volume prune --force --filter "label=$node=true"; done
done
[ ! -e "$file" ] || rm -rf "$2"`

// Guard deletes a cluster of ours if this process ends, in whatever way, before dismiss is called. It is
// for a process whose signals and exit are not ours to handle.
func (m *Manager) Guard(name string) (dismiss func(), err error) {
	if err := validateName(name); err != nil {
		return nil, err
	}
	cmd := exec.Command("/bin/sh", "-c", guardScript, "trainyard-guard", name, filepath.Join(m.cacheDir, "clusters", name), m.engine.Program())
	// A session of its own keeps Ctrl-C from it, and with no output of ours nobody waits for it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fault.Machine("starting the process that deletes cluster %s if this run is killed: %w", name, err)
	}
	ended := make(chan struct{})
	// While it waits, the garbage collector cannot close the pipe if the caller drops dismiss.
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	return func() {
		_, _ = io.WriteString(stdin, "\n")
		<-ended
	}, nil
}

package enginetest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const startTimeout = time.Minute

// Daemon is an engine with its own containerd, folders and network namespace, which can hold images
// but not run containers. In the machine's namespace, an engine with no bridge would delete docker0.
type Daemon struct {
	*engine.Engine
	Host   string // for the docker program
	inside chan func()
}

// Start starts an engine that stops when the test ends. The flags are dockerd's. It skips the test under -short.
func Start(t *testing.T, containerdStore bool, flags ...string) *Daemon {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a Docker engine")
	}
	// A socket's path must be short, which t.TempDir's is not.
	dir, err := os.MkdirTemp("", "engine")
	if err != nil {
		t.Fatal(err)
	}
	at := func(name string) string { return filepath.Join(dir, name) }
	d := &Daemon{Host: "unix://" + at("docker.sock"), inside: make(chan func())}
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread ends with its namespace.
		for work := range d.inside {
			work()
		}
	}()
	t.Cleanup(func() {
		close(d.inside)
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	if err := os.WriteFile(at("docker.json"), fmt.Appendf(nil, `{"features": {"containerd-snapshotter": %t}}`, containerdStore), 0o644); err != nil {
		t.Fatal(err)
	}
	log, err := os.OpenFile(at("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	flags = append([]string{"--config-file", at("docker.json"), "--host", d.Host, "--bridge=none", "--iptables=false", "--ip6tables=false"}, flags...)
	if canStartHere() {
		d.startHere(t, at, log, flags)
	} else {
		startInContainer(t, dir, log, flags)
	}

	for deadline := time.Now().Add(startTimeout); ; time.Sleep(50 * time.Millisecond) {
		if d.Engine, err = engine.ConnectTo(t.Context(), d.Host); err == nil {
			return d
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(at("log"))
			t.Fatalf("%v\n%s", err, log)
		}
	}
}

func (d *Daemon) startHere(t *testing.T, at func(string) string, log *os.File, flags []string) {
	t.Helper()
	if err := errors.Join(
		d.do(enterNewNetwork),
		os.WriteFile(at("containerd.toml"), []byte("version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt']\n"), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	d.start(t, log, "containerd", "--config", at("containerd.toml"), "--root", at("content"), "--state", at("state"), "--address", at("containerd.sock"))
	d.start(t, log, append([]string{"dockerd", "--containerd", at("containerd.sock"), "--data-root", at("data"), "--exec-root", at("run"), "--pidfile", at("pid")}, flags...)...)
}

// Listen is net.Listen on the engine's network. It needs root.
func (d *Daemon) Listen(network, address string) (listener net.Listener, err error) {
	if !canStartHere() {
		return nil, errors.New("listening on a second engine's network needs root, dockerd and containerd")
	}
	err = d.do(func() (err error) {
		listener, err = net.Listen(network, address)
		return err
	})
	return listener, err
}

func (d *Daemon) do(work func() error) error {
	result := make(chan error)
	d.inside <- func() { result <- work() }
	return <-result
}

func (d *Daemon) start(t *testing.T, log *os.File, argv ...string) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := d.do(cmd.Start); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // Its mounts and network go with its namespaces.
		_ = cmd.Wait()
	})
}

func enterNewNetwork() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}

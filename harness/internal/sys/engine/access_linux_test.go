package engine

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

func TestAUserOutsideTheGroupIsToldToJoinIt(t *testing.T) {
	if os.Getuid() == 0 {
		// No socket is closed to root.
		again := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		again.Dir, again.Env = "/", []string{"TMPDIR=/tmp"}
		again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
			t.Fatalf("as nobody: %v\n%s", err, output)
		}
		return
	}
	// A socket's path must be short, which t.TempDir's is not.
	dir, err := os.MkdirTemp("", "engine")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	socket := filepath.Join(dir, "docker.sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	if err := os.Chmod(socket, 0); err != nil {
		t.Fatal(err)
	}
	if _, err = ConnectTo(t.Context(), "unix://"+socket); !fault.BlamesMachine(err) || !strings.Contains(fault.Explain(err).Fix, "usermod -aG docker") {
		t.Errorf("got %v", err)
	}
}

func TestWSLWithNoEngineIsToldOfTheIntegration(t *testing.T) {
	t.Setenv("WSL_DISTRO_NAME", "Ubuntu")
	if _, err := ConnectTo(t.Context(), "unix://"+filepath.Join(t.TempDir(), "s")); err == nil || !strings.Contains(fault.Explain(err).Fix, "WSL integration") {
		t.Errorf("got %v", err)
	}
}

func TestIsRemote(t *testing.T) {
	t.Parallel()
	hosts := map[string]bool{
		"unix:///var/run/docker.sock": false, "tcp://localhost:2375": false, "tcp://[::1]:2375": false, "tcp://0.0.0.0:2375": false, "tcp://:2375": false,
		"ssh://me@127.0.0.1:2222": false, "tcp://[2001:db8::7]:2376": true, "ssh://me@[2001:db8::7]": true,
	}
	own, _ := net.InterfaceAddrs()
	for _, address := range own {
		hosts["tcp://"+net.JoinHostPort(address.(*net.IPNet).IP.String(), "2376")] = false
	}
	for host, want := range hosts {
		if got := locate(t.Context(), host).Remote; got != want {
			t.Errorf("%s: got %t", host, got)
		}
	}
}

func TestOnlyAPrivateAddressOfTheEngineItselfIsOffered(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for host, want := range map[string]string{
		"tcp://10.253.254.7:2376": "10.253.254.7", "tcp://203.0.113.7:2376": "", "ssh://me@10.253.254.7": "", "tcp://127.0.0.1:2375": "",
	} {
		if got := locate(t.Context(), host).PrivateAddress; got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

// Lima's and Vagrant's VMs are names in ssh's config, for a port of this machine.
func TestAnSSHHostIsWhatItsConfigSays(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for printed, want := range map[string]bool{
		"hostname 127.0.0.1":                  false,
		"hostname 2001:db8::8":                true,
		"hostname 127.0.0.1\nproxyjump other": true,
	} {
		if err := os.WriteFile(filepath.Join(dir, "ssh"), []byte("#!/bin/sh\necho 'user me\n"+printed+"'\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		if got := locate(t.Context(), "ssh://me@[2001:db8::7]").Remote; got != want {
			t.Errorf("%q: got %t", printed, got)
		}
	}
}

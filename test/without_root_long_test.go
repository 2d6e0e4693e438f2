//go:build long && linux

package test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The machine has Docker's socket, make and git, and a user with no name. It has no apt, mmdebstrap,
// micromamba, browser or C compiler. One local image stands for both of the toolbox's bases.
func TestTheTestsSetThemselvesUpWithoutRoot(t *testing.T) {
	needsEngine(t)
	const nobody, toolbox = "12345", "trainyard.local/toolbox"
	// The engine must know this folder by the same path, and a socket's path must be short.
	home, err := os.MkdirTemp("", "fresh")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	if exec.Command("docker", "image", "inspect", toolbox).Run() != nil {
		t.Cleanup(func() { _ = exec.Command("docker", "rmi", toolbox).Run() })
	}
	base := "docker-image://" + toolboxBase(t)
	docker := writeScript(t, "docker", fmt.Sprintf(`[ "$1" != build ] || set -- "$@" --build-context debian:13-slim=%s --build-context mambaorg/micromamba:2.3.3-debian12-slim=%[1]s
exec /usr/bin/docker "$@"`, base))
	shell(t, "..", "cp", "-r", "Makefile", "scripts", home)
	tests := map[string]string{
		"sys/engine": ".", "tools/prune": "TestAllRemovesOnlyOurNames", "report": "TestThePageInABrowser",
	}
	for name := range tests {
		shell(t, "..", "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", home, "./harness/internal/"+name)
	}
	writeFile(t, filepath.Join(home, "hello.c"), "int main(void) { return 0; }\n")
	writeFile(t, filepath.Join(home, "e2e.yaml"), "version: 1\nname: without-root\nsuites: {unused: {command: {run: [unused]}}}\n"+
		"images: {mine: {packages: {debian: [hello], conda: conda.txt}}}\n")
	writeFile(t, filepath.Join(home, "conda.txt"), "zlib\n")
	shell(t, ".", "chown", "-R", nobody, home)
	shell(t, ".", "chmod", "755", docker, program)

	socket := strings.TrimPrefix(shell(t, ".", "docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}"), "unix://")
	info, err := os.Stat(socket)
	if err != nil {
		t.Fatal(err)
	}
	const certificates = "/etc/ssl/certs/ca-certificates.crt"
	m := startMachine(t, "docker", "--network=host", "--user="+nobody+":"+nobody, fmt.Sprint("--group-add=", info.Sys().(*syscall.Stat_t).Gid),
		"--volume="+socket+":/var/run/docker.sock", "--volume="+home+":"+home, "--workdir="+home, "--env=HOME="+home, "--env=TMPDIR="+home,
		"--volume="+docker+":/usr/local/bin/docker:ro", "--volume="+program+":/usr/local/bin/e2e-runner:ro", "--volume="+shell(t, "..", "pwd")+":/src:ro",
		"--volume="+cmp.Or(os.Getenv("SSL_CERT_FILE"), certificates)+":"+certificates+":ro", "--env=SSL_CERT_FILE="+certificates,
		"--env=E2E_OFFLINE=1", "--env=PATH="+home+"/bin/tools:/usr/local/bin:/usr/bin")

	equal(t, "tools", strings.Fields(m.sh(t, "make --silent test-tools && ls bin/tools")), []string{"apt-config", "apt-get", "chromium", "gcc", "micromamba", "mmdebstrap"})
	m.sh(t, "gcc -o hello hello.c && ./hello")
	for name, pattern := range tests {
		m.start(t, fmt.Sprintf("cd /src/harness/internal/%s && ~/%s.test -test.v -test.run=%s", name, filepath.Base(name), pattern)).wait(0).says("--- PASS")
	}
	ref := m.sh(t, "e2e-runner build mine --config e2e.yaml")
	t.Cleanup(func() { shell(t, ".", "docker", "rmi", ref) })
	m.sh(t, "docker run --rm --network=none "+ref+" sh -c 'hello && test -e /opt/conda/lib/libz.so'")
}

// toolboxBase returns a Debian with apt, this machine's mirror and its micromamba.
func toolboxBase(t *testing.T) string {
	t.Helper()
	const ref = "trainyard.local/toolbox-base"
	mirror := os.Getenv("E2E_DEBIAN_MIRROR")
	if mirror == "" {
		mirror = strings.Fields(shell(t, ".", "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"))[0]
	}
	dir := t.TempDir()
	shell(t, dir, "sh", "-c", `cp "$(command -v micromamba)" .`)
	writeFile(t, filepath.Join(dir, "sources.list"), "deb "+mirror+" trixie main\n")
	writeFile(t, filepath.Join(dir, "Dockerfile"), "FROM "+machineImage(t, "apt")+"\nCOPY sources.list /etc/apt/\nCOPY micromamba /bin/\n")
	shell(t, dir, "docker", "build", "--quiet", "--tag="+ref, ".")
	t.Cleanup(func() { shell(t, ".", "docker", "rmi", ref) })
	return ref
}

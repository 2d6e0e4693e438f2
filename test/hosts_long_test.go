//go:build long && linux

package test

import (
	"cmp"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// machine is a container that stands for another computer. It has its own network and firewall,
// so an engine in it cannot disturb ours. testdata/hosts/e2e.yaml lists what each kind has installed.
type machine struct{ id string }

func machineImage(t *testing.T, kind string) string {
	t.Helper()
	return strings.TrimSpace(user{dir: "testdata/hosts"}.run(t, 0, "build", kind, "--config=e2e.yaml").stdout.String())
}

func startMachine(t *testing.T, kind string, flags ...string) machine {
	t.Helper()
	run := []string{"docker", "run", "--detach", "--rm", "--init", "--cgroupns=private", "--pull=never"}
	// If the test is killed, the container ends by itself.
	m := machine{shell(t, ".", slices.Concat(run, flags, []string{machineImage(t, kind), "sleep", "3600"})...)}
	t.Cleanup(func() { shell(t, ".", "docker", "rm", "--force", "--volumes", m.id) })
	return m
}

// withRunner returns the flags that give a machine the runner, a checkout to work in, Go, and those
// of our caches that are the same for every engine. The machine has no network, so they are filled first.
func withRunner(t *testing.T, example checkout) []string {
	t.Helper()
	example.run(t, 0, "node-image")
	example.run(t, 0, "build")
	userCache, _ := os.UserCacheDir()
	cache := cmp.Or(os.Getenv("E2E_CACHE_DIR"), filepath.Join(userCache, "trainyard"))
	goEnv := func(name string) string { return shell(t, ".", "go", "env", name) }
	flags := []string{
		"--volume=" + program + ":/usr/local/bin/e2e-runner:ro", "--volume=" + example.dir + ":/src", "--workdir=/src",
		"--env=E2E_OFFLINE=1", "--env=E2E_CACHE_DIR=/cache", "--volume=" + filepath.Join(cache, "store") + ":/cache/store",
		"--env=PATH=" + goEnv("GOROOT") + "/bin:/usr/local/bin:/usr/sbin:/usr/bin", "--env=GOPROXY=off", "--env=CGO_ENABLED=0", "--env=GOFLAGS=" + goEnv("GOFLAGS"),
	}
	for name, mode := range map[string]string{"GOROOT": "ro", "GOMODCACHE": "ro", "GOCACHE": "rw"} {
		flags = append(flags, "--env="+name+"="+goEnv(name), "--volume="+goEnv(name)+":"+goEnv(name)+":"+mode)
	}
	return flags
}

// start starts a shell script in the machine.
func (m machine) start(t *testing.T, script string) *process {
	t.Helper()
	return user{}.startProgram(t, "docker", "exec", m.id, "bash", "-euc", script)
}

// sh runs a script that must succeed, and returns its trimmed standard output.
func (m machine) sh(t *testing.T, script string) string {
	t.Helper()
	return strings.TrimSpace(m.start(t, script).wait(0).stdout.String())
}

// serve starts a daemon, and waits until the check passes.
func (m machine) serve(t *testing.T, daemon, check string) {
	t.Helper()
	shell(t, ".", "docker", "exec", "--detach", m.id, "bash", "-c", "exec "+daemon+" &>/var/log/daemon.log")
	for deadline := time.Now().Add(2 * time.Minute); exec.Command("docker", "exec", m.id, "bash", "-c", check).Run() != nil; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s does not answer:\n%s", daemon, m.sh(t, "cat /var/log/daemon.log"))
		}
	}
}

// isolatedNetwork returns a network with no way out.
func isolatedNetwork(t *testing.T) string {
	t.Helper()
	name := "hosts-" + strings.ToLower(rand.Text()[:8])
	shell(t, ".", "docker", "network", "create", "--internal", name)
	t.Cleanup(func() { shell(t, ".", "docker", "network", "rm", name) })
	return name
}

// buildWorkloadFromADockerfile makes a run of the example use the engine's builder, with no registry.
func buildWorkloadFromADockerfile(t *testing.T, example checkout) {
	t.Helper()
	writeFile(t, filepath.Join(example.dir, "workload", "Dockerfile"),
		"FROM busybox:1.37\nCOPY . /app\nRUN test ! -e /app/ignored\nENTRYPOINT [\"/bin/sh\", \"/app/run.sh\"]\n")
	writeFile(t, filepath.Join(example.dir, "workload", ".dockerignore"), "ignored\n")
	writeFile(t, filepath.Join(example.dir, "workload", "ignored"), rand.Text())
	// The shared store would otherwise have the image already.
	writeFile(t, filepath.Join(example.dir, "workload", "new"), rand.Text())
	example.edit(t, "e2e.yaml", "    files:\n      base: shell\n      copy:\n        /app: workload\n      entrypoint: [/bin/sh, /app/run.sh]\n",
		"    dockerfile: {context: workload, network: none, bases: {\"busybox:1.37\": shell}}\n")
}

// loadersOf returns the ways in which a run's images reached the nodes.
func loadersOf(report runReport) (loaders []string) {
	for _, s := range report.Stages {
		if strings.HasPrefix(s.Name, "load/") && !slices.Contains(loaders, s.Loader) {
			loaders = append(loaders, s.Loader)
		}
	}
	return loaders
}

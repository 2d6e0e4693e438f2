//go:build long && linux

package online

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// These two are known only inside a world.
	userID, dockerGroup = 64123, 64124

	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// world is a machine with one user, its own Docker, and no network but a stand-in for the Internet.
// It sees this machine's files, but has its own /run and its own changes to /etc.
type world struct {
	*internet
	t      *testing.T
	inside namespaces
	dir    string
	home   string
	path   string
	// env is added to the user's environment.
	env []string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	if testing.Short() {
		t.Skip("needs an engine")
	}
	// A socket's path must be short, and the user must get to it. Neither holds for t.TempDir.
	w := &world{t: t, dir: must(os.MkdirTemp("/var/tmp", "world"))(t)}
	// The folders that are lent are mounted only inside, so this does not empty them.
	t.Cleanup(func() { check(t, os.RemoveAll(w.dir)) })
	check(t, os.Chmod(w.dir, 0o755))
	w.home, w.inside = w.at("home"), newNamespaces(t)
	w.path = w.at("docker") + ":" + w.at("go/bin") + ":" + w.at("bin") + ":" + systemPath
	for _, argv := range [][]string{{"link", "set", "lo", "up"}, {"address", "add", serverAddress, "dev", "lo"}} {
		check(t, w.inside.do(exec.Command("ip", argv...).Run))
	}
	w.internet = newInternet(t, w.inside)
	w.makeHome()
	w.mountSystem()
	return w
}

func (w *world) at(name string) string { return filepath.Join(w.dir, name) }

func (w *world) makeHome() {
	t := w.t
	for _, dir := range []string{"bin", "docker", "go", "home/.docker/cli-plugins", "home/.cache/go-build", "home/go/pkg", "home/tmp"} {
		check(t, os.MkdirAll(w.at(dir), 0o755))
	}
	outside(t, "cp", program, w.at("bin"))
	check(t, os.Symlink(w.at("docker/docker-buildx"), w.at("home/.docker/cli-plugins/docker-buildx")))
	w.giveToUser(w.home)
}

func (w *world) giveToUser(dir string) {
	check(w.t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(name, userID, userID)
	}))
}

func (w *world) mountSystem() {
	t := w.t
	for name, content := range map[string]string{
		"passwd":                        fmt.Sprintf("root:x:0:0::/root:/bin/sh\ndev:x:%d:%[1]d::%s:/bin/sh\n", userID, w.home),
		"group":                         fmt.Sprintf("root:x:0:\ndev:x:%d:\ndocker:x:%d:dev\n", userID, dockerGroup),
		"resolv.conf":                   "nameserver " + serverAddress + "\n",
		"ssl/certs/ca-certificates.crt": w.authority,
	} {
		writeFile(t, w.at("etc/"+name), content)
	}
	check(t, os.Mkdir(w.at("etc-work"), 0o755))
	check(t, w.inside.mount("overlay", "/etc", "overlay", 0, "lowerdir=/etc,upperdir="+w.at("etc")+",workdir="+w.at("etc-work")))
	check(t, w.inside.mount("tmpfs", "/run", "tmpfs", 0, "mode=755"))
	check(t, w.inside.mount(outside(t, repository+"/scripts/next-docker.sh"), w.at("docker"), "", unix.MS_BIND, ""))
	check(t, w.inside.mount(outside(t, "go", "env", "GOROOT"), w.at("go"), "", unix.MS_BIND, ""))
	// With our Go caches the user compiles nothing twice, and needs no module proxy. Beside the
	// modules is what Go has seen of the checksum database.
	check(t, w.inside.lend(outside(t, "go", "env", "GOCACHE"), w.at("home/.cache/go-build"), userID))
	check(t, w.inside.lend(filepath.Dir(outside(t, "go", "env", "GOMODCACHE")), w.at("home/go/pkg"), userID))
}

// startDocker starts the world's engine on the containerd image store. The flags are dockerd's.
func (w *world) startDocker(flags ...string) {
	t := w.t
	t.Helper()
	writeFile(t, w.at("daemon.json"), `{"features": {"containerd-snapshotter": true}}`)
	log := must(os.Create(w.at("docker.log")))(t)
	defer func() { _ = log.Close() }()
	// The shell is the first process of a PID namespace, so no container outlives it.
	cmd := exec.Command("unshare", slices.Concat([]string{"--pid", "--kill-child", "--mount-proc", "bash", "-c", `"$@" & wait`, "-",
		"dockerd", "--config-file", w.at("daemon.json"), "--data-root", w.at("data"), "--exec-opt", "native.cgroupdriver=cgroupfs"}, flags)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + w.path}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, w.inside.do(cmd.Start))
	t.Cleanup(func() {
		// A container that is only killed leaves its cgroups behind.
		if left := strings.Fields(w.try("docker", "ps", "--all", "--quiet").stdout); len(left) > 0 {
			w.try(append([]string{"docker", "rm", "--force"}, left...)...)
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); w.try("docker", "version").code != 0; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("Docker did not start:\n%s", must(os.ReadFile(log.Name()))(t))
		}
	}
	engine := w.run(0, "docker", "info", "--format", "{{.ServerVersion}} {{.DriverStatus}}").says("io.containerd.snapshotter").stdout
	if major, _ := strconv.Atoi(engine[:2]); major < 28 {
		t.Fatalf("the world has Docker %s", engine)
	}
	t.Log("Docker", strings.TrimSpace(engine))
}

// logIn does what docker login does.
func (w *world) logIn(server string) {
	file := w.at("home/.docker/config.json")
	writeFile(w.t, file, fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, server, base64.StdEncoding.EncodeToString([]byte(login+":"+password))))
	w.giveToUser(file)
}

// checkOut gives the user a copy of a folder's files, but for those that git ignores.
func (w *world) checkOut(dir string) string {
	copied := filepath.Join(w.home, filepath.Base(must(filepath.Abs(dir))(w.t)))
	check(w.t, os.Mkdir(copied, 0o755))
	outside(w.t, "sh", "-c", `cd "$1" && git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$2"`, "-", dir, copied)
	w.giveToUser(copied)
	return copied
}

// result is how a command ended.
type result struct {
	t              *testing.T
	argv           []string
	code           int
	stdout, stderr string
	// artifacts is where a run has put its report.
	artifacts string
}

// try runs a command as the user.
func (w *world) try(argv ...string) result {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	artifacts := filepath.Join(w.home, "artifacts", strconv.FormatInt(time.Now().UnixNano(), 10))
	cmd := exec.Command("env", argv...)
	cmd.Env = append([]string{
		"HOME=" + w.home, "PATH=" + w.path, "TMPDIR=" + w.at("home/tmp"), "GOFLAGS=-buildvcs=false", "GOTOOLCHAIN=local", "E2E_ARTIFACTS=" + artifacts,
	}, w.env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.home, &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: userID, Gid: userID, Groups: []uint32{dockerGroup}}, Pdeathsig: syscall.SIGKILL,
	}
	check(w.t, w.inside.do(cmd.Start))
	_ = cmd.Wait()
	return result{w.t, argv, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), artifacts}
}

// run is try, and stops the test unless the command exits with the code.
func (w *world) run(code int, argv ...string) result {
	w.t.Helper()
	r := w.try(argv...)
	w.t.Logf("%s\n%s%s", strings.Join(argv, " "), r.stderr, r.stdout)
	if r.code != code {
		w.t.Fatalf("%q exited %d, want %d. The servers were asked:\n%s", argv, r.code, code, strings.Join(w.takeRequests(), "\n"))
	}
	return r
}

// says fails the test unless the output holds each text.
func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stderr+r.stdout, text) {
			r.t.Errorf("%q does not say %q", r.argv, text)
		}
	}
	return r
}

type (
	report struct {
		Offline       bool
		Substitutions []substitution
		Stages        []stage
		Specs         []spec
		Tunings       []tuning
	}
	substitution struct{ Wanted, Used string }
	stage        struct{ Name, Loader string }
	spec         struct{ Suite, State string }
	tuning       struct{ Change string }
)

func (r result) report() (read report) {
	r.t.Helper()
	check(r.t, json.Unmarshal(must(os.ReadFile(filepath.Join(r.artifacts, "report.json")))(r.t), &read))
	return read
}

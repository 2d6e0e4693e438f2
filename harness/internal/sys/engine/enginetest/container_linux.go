package enginetest

import (
	"os"
	"os/exec"
	"strconv"
	"testing"
)

// toolbox is the image that scripts/ensure-test-tools.sh builds.
const toolbox = "trainyard.local/toolbox"

// canStartHere reports whether this process can run an engine without a container around it.
func canStartHere() bool {
	_, noDocker := exec.LookPath("dockerd")
	_, noContainerd := exec.LookPath("containerd")
	return os.Geteuid() == 0 && noDocker == nil && noContainerd == nil
}

// startInContainer runs dockerd in a container of the machine's engine, which shares only dir with us.
// The container ends with its input, and so with this process.
func startInContainer(t *testing.T, dir string, log *os.File, flags []string) {
	t.Helper()
	if exec.Command("docker", "image", "inspect", toolbox).Run() != nil {
		t.Fatalf("a second engine needs root, or the image %s, which scripts/ensure-test-tools.sh builds", toolbox)
	}
	cmd := exec.Command("docker", append([]string{
		"run", "--rm", "--interactive", "--privileged", "--network=none", "--volume=/var/lib/docker", "--volume=" + dir + ":" + dir, toolbox,
		"sh", "-c", `dockerd "$@" & cat`, "sh", "--group=" + strconv.Itoa(os.Getegid()),
	}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
}

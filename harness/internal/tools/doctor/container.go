package doctor

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/gotool"
)

const (
	script     = `cd /proc/sys/fs/inotify && cat max_user_instances max_user_watches && stat --file-system --format '%a %S' /var`
	untagLimit = 30 * time.Second
)

//go:embed probe/main.go
var probeSource []byte

// inContainer runs the script in a node image if the engine has one, or else the probe.
func inContainer(ctx context.Context, docker *engine.Engine) []Check {
	ref, argv := nodeImage(ctx, docker), []string{"/bin/sh", "-c", script}
	if ref == "" {
		ref, argv = engine.TemporaryRepository(os.Getpid())+":probe", []string{"/probe"}
		defer func() {
			ctx, cancel := docker.CleanupContext(ctx, untagLimit)
			defer cancel()
			_ = docker.RemoveImage(ctx, ref) // If it stays, prune removes it.
		}()
		if err := putProbe(ctx, docker, ref); err != nil {
			unknown := failure("privileged", fmt.Errorf("there is no image to test this with, and none could be built: %w", err), "")
			unknown.Status, unknown.Fix = Warning, "Install Go or pull a kindest/node image, and run doctor again."
			return append([]Check{unknown}, skipped("it needs a container", "inotify", "disk")...)
		}
	}
	privileged := Check{Name: "privileged", Status: OK, Detail: "a privileged container ran"}
	output, err := docker.RunHelper(ctx, ref, true, argv...)
	if err != nil {
		privileged = failure("privileged", fmt.Errorf("cannot run a privileged container, which Kind needs for each node: %w", err),
			"Allow --privileged on this engine. If Docker itself runs in a container, that one must be privileged.")
		if output, err = docker.RunHelper(ctx, ref, false, argv...); err != nil {
			privileged = failure("privileged", fmt.Errorf("cannot run a container: %w", err), "Check that docker run works. If it does not, read Docker's log.")
		}
	}
	var instances, watches, blocks, blockSize int64
	if _, err := fmt.Sscan(output, &instances, &watches, &blocks, &blockSize); err != nil {
		return append([]Check{privileged}, skipped("it needs a container", "inotify", "disk")...)
	}
	return []Check{privileged, inotify(instances, watches), engineDisk(blocks * blockSize)}
}

// nodeImage returns one that can run on the engine, or "".
func nodeImage(ctx context.Context, docker *engine.Engine) string {
	for _, repository := range []string{"trainyard.local/node", "kindest/node"} {
		tags, _ := docker.Tags(ctx, repository)
		for _, tag := range tags {
			if image, _, _ := docker.Inspect(ctx, tag); image.Arch == docker.Arch() {
				return tag
			}
		}
	}
	return ""
}

func putProbe(ctx context.Context, docker *engine.Engine, ref string) error {
	progress.Note(ctx, "compiling a program to run in a container")
	program, err := compileProbe(ctx, docker.Arch())
	if err != nil {
		return err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	headerErr := archive.WriteHeader(&tar.Header{Name: "probe", Mode: 0o755, Size: int64(len(program))})
	_, err = archive.Write(program)
	if err := errors.Join(headerErr, err, archive.Close()); err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil })
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: docker.Arch(), RootFS: v1.RootFS{Type: "layers"}})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		return err
	}
	return docker.Put(ctx, image, ref)
}

func compileProbe(ctx context.Context, arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "trainyard-probe-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module probe\n"), 0o644),
		os.WriteFile(filepath.Join(dir, "main.go"), probeSource, 0o644),
	); err != nil {
		return nil, err
	}
	output := filepath.Join(dir, "probe")
	if err := gotool.Build(ctx, gotool.Program{Dir: dir, Package: ".", Arch: arch, Pinned: true}, output); err != nil {
		return nil, err
	}
	return os.ReadFile(output)
}

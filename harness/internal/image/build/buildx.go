package build

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

const cleanupTimeout = 30 * time.Second

// buildx builds in Docker and moves the result to the store. Docker keeps only its build cache.
func (b *Builder) buildx(ctx context.Context, build *dockerBuild) (v1.Image, error) {
	dir, err := os.MkdirTemp("", "trainyard-dockerfile-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file, contextDir, err := build.prepare(dir)
	if err != nil {
		return nil, err
	}

	result := temporaryTag()
	defer b.untag(ctx, result)
	args := []string{"--file=" + file, "--tag=" + result, "--platform=linux/" + b.arch}
	args = slices.Concat(args, recipeFlags(build), proxyFlags(build.recipe.Args, build.dockerfile))
	if b.options.NoCache {
		args = append(args, "--no-cache")
	}
	for _, ref := range build.replacedImages() {
		input := build.inputs[ref]
		source := input.pinned
		if input.image != nil {
			source = temporaryTag()
			defer b.untag(ctx, source)
			if err := b.putTemporary(ctx, input.image, source); err != nil {
				return nil, err
			}
		}
		args = append(args, "--build-context="+build.stages.contextName(ref)+"=docker-image://"+source)
	}
	if err := b.runBuildx(ctx, build, append(args, contextDir)); err != nil {
		return nil, err
	}
	progress.Note(ctx, "reading the result from Docker")
	return b.save(ctx, result)
}

// prepare puts in dir the very Dockerfile and ignore rules that the key was made from, and a link to
// the context.
func (d *dockerBuild) prepare(dir string) (file, contextDir string, err error) {
	dockerfile, err := d.stages.withAliases(d.dockerfile, d.replacedImages())
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", d.title, err)
	}
	// BuildKit keeps a copy of each context under its folder's name, and sends a file again only if
	// its size or time has changed. Under a new name it reads every file that the build uses.
	file, contextDir = filepath.Join(dir, "Dockerfile"), filepath.Join(dir, rand.Text())
	// BuildKit passes over an empty ignore file.
	ignore := append(slices.Clip(d.ignore), '\n')
	return file, contextDir, errors.Join(
		os.WriteFile(file, dockerfile, 0o644), os.WriteFile(file+".dockerignore", ignore, 0o644), os.Symlink(d.context, contextDir))
}

// replacedImages names the images that BuildKit is not to look up itself.
func (d *dockerBuild) replacedImages() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.inputs)), func(ref string) bool {
		return d.inputs[ref].image == nil && d.inputs[ref].pinned == ""
	})
}

func recipeFlags(build *dockerBuild) []string {
	flags := []string{"--target=" + build.recipe.Target}
	if build.recipe.Network != "" {
		flags = append(flags, "--network="+build.recipe.Network)
	}
	for _, name := range slices.Sorted(maps.Keys(build.recipe.Args)) {
		flags = append(flags, "--build-arg="+name+"="+build.recipe.Args[name])
	}
	return flags
}

func (b *Builder) runBuildx(ctx context.Context, build *dockerBuild, flags []string) error {
	if b.options.Engine.IsPodman() {
		return b.runPodman(ctx, build, flags)
	}
	// Only the engine's own builder, which is named after the context, sees the engine's images.
	builder, err := proc.Output(proc.Command(ctx, "docker", "context", "show"))
	if err != nil {
		return err
	}
	args := append([]string{"buildx", "build", "--builder=" + builder, "--progress=plain", "--provenance=false"}, flags...)
	progress.Note(ctx, "building %s", build.title)
	return retry.While(ctx, b.backoff, isDownloadFailure, func() error {
		cmd := proc.Command(ctx, "docker", args...)
		// Otherwise buildx runs git status in the context, which may write the index.
		cmd.Env = append(cmd.Environ(), "BUILDX_GIT_INFO=false", "GIT_OPTIONAL_LOCKS=0")
		return explainBuildx(build.title, proc.Run(cmd))
	})
}

var errDownload = errors.New("a download failed")

func isDownloadFailure(err error) bool { return errors.Is(err, errDownload) }

var (
	registryWords = regexp.MustCompile(`failed to (resolve source metadata|authorize|do request|copy: |fetch)|` +
		`httpReadSeeker|unexpected status|invalid response status 5|toomanyrequests|dial tcp|i/o timeout|TLS handshake|connection reset`)
	// outageWords are how curl, apt, pip, micromamba and go say that a server was out of reach.
	outageWords = regexp.MustCompile(`(?i)could(n't| not) resolve host|temporary failure (in name resolution|resolving)|` +
		`connection (timed out|reset by peer)|timeout was reached|i/o timeout|read timed out|50[234] (bad gateway|service unavailable|gateway time)|status: 5\d\d`)
	// A step that the kernel kills for want of memory ends with code 137.
	machineWords = regexp.MustCompile(`(?i)no space left on device|cannot allocate memory|exit code: 137|rpc error: code = Unavailable`)
)

// explainBuildx says who is to blame for a failed build.
func explainBuildx(title string, err error) error {
	if err == nil {
		return nil
	}
	output := fault.Explain(err).Evidence
	// Buildx sums up last. The start of that line is lost if it quotes a very long step.
	verdict := output[strings.LastIndex(output, "\nERROR: ")+1:]
	switch {
	case machineWords.MatchString(output):
		return fault.Machine("building %s: %w", title, err)
	case strings.Contains(verdict, "did not complete successfully: exit code"):
		if outageWords.MatchString(output) {
			return fault.Machine("building %s: %w", title, errDownload).WithEvidence(output)
		}
	case !strings.Contains(verdict, "failed to solve"):
		return fault.Machine("building %s: %w", title, err).
			WithFix("Check that Docker is running and has its buildx plugin: docker buildx ls")
	case registryWords.MatchString(verdict):
		return fault.Machine("building %s: %w", title, errDownload).WithEvidence(output)
	}
	return fault.Change("%s does not build", title).WithEvidence(output)
}

// temporaryTag names the process, so that prune can tell what a killed one left.
func temporaryTag() string { return engine.TemporaryRepository(os.Getpid()) + ":" + rand.Text() }

// putTemporary puts an image from the store where BuildKit can read it.
func (b *Builder) putTemporary(ctx context.Context, image v1.Image, tag string) error {
	b.tagging.Lock()
	defer b.tagging.Unlock()
	return b.options.Engine.Put(ctx, image, tag)
}

// untag removes a temporary tag if it was made, even after ctx has ended.
func (b *Builder) untag(ctx context.Context, tag string) {
	b.tagging.Lock()
	defer b.tagging.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := b.options.Engine.RemoveImage(ctx, tag); err != nil {
		progress.Note(ctx, "could not remove %s from Docker: %v", tag, err)
	}
}

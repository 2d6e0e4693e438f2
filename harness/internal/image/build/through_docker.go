package build

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// The engine gives a registry's answer only as text, which differs between its image stores.
var (
	engineFoundNone  = regexp.MustCompile(`(?i)(manifest|name) unknown|unknown (name|manifest)|: not found$`)
	engineWasRefused = regexp.MustCompile(`unauthorized: |denied: |pull access denied|no basic auth|401 Unauthorized`)
	engineFoundOther = regexp.MustCompile(`no matching manifest for|no match for platform|does not (match|provide) the specified platform`)
	// Podman gives only the innermost error. The last form is that of a proxy that cannot connect, as Docker Desktop's.
	engineHadNoAnswer = regexp.MustCompile(`dial tcp|dialing |no such host|"lookup |"connection refused|"network is unreachable|"no route to host|` +
		`i/o timeout|Client\.Timeout|deadline exceeded|": (EOF|Bad Gateway|Service Unavailable)$`)
)

// eitherWay makes a request itself, which takes no room in Docker, and else has the engine make it.
// The engine's CAs, proxy and network are its own, and may be in a VM.
func (b *Builder) eitherWay(ctx context.Context, ref name.Reference, direct, throughDocker func() error) error {
	registry := ref.Context().RegistryStr()
	var err error
	if earlier, found := b.unreachable.Load(registry); found {
		err = earlier.(error)
	} else {
		err = direct()
	}
	if err == nil || ctx.Err() != nil || !b.dockerMayDoBetter(ctx, ref, err) {
		return explainRegistry(ref, err)
	}
	dockerErr := throughDocker()
	switch {
	case dockerErr == nil:
		// A firewall that drops packets makes each attempt last as long as its time limit.
		if isUnreachable(err) {
			b.unreachable.Store(registry, err)
		}
		return nil
	case !fault.BlamesMachine(dockerErr):
		return dockerErr
	case engineFoundOther.MatchString(dockerErr.Error()):
		return b.noImageForNodes(ref)
	case statusOf(err) > http.StatusBadRequest:
		return explainRegistry(ref, err)
	case errors.Is(dockerErr, errHasTag):
		return fault.Machine("cannot pull %s: %w", ref, err).
			WithFix("If only the engine can reach that registry, name the image by its digest, or remove the engine's tag %s.", ref)
	case len(b.mirrorsFor(ctx, ref)) > 0:
		// If Docker Hub is down, the engine gives the mirror's answer, which does not say that there is no such image.
	case engineFoundNone.MatchString(dockerErr.Error()):
		return notInRegistry(ref, dockerErr)
	case engineWasRefused.MatchString(dockerErr.Error()):
		return adviseLogin(ref, fault.Machine("cannot pull %s: %w: %w", ref, errRefused, dockerErr))
	}
	// That we could not connect is beside the point once the engine has had an answer.
	if isUnreachable(err) && !engineHadNoAnswer.MatchString(dockerErr.Error()) {
		return fault.Machine("cannot pull %s: %w", ref, dockerErr)
	}
	return fault.Machine("cannot pull %s: %w; and %w", ref, err, dockerErr)
}

// dockerMayDoBetter is false where the engine would only put the same question to the same registry.
func (b *Builder) dockerMayDoBetter(ctx context.Context, ref name.Reference, err error) bool {
	if b.options.Engine == nil || !fault.BlamesMachine(err) {
		return false
	}
	status := statusOf(err)
	answered := status == http.StatusNotFound || status >= http.StatusTooManyRequests || errors.As(err, new(retry.Later))
	return !answered || len(b.mirrorsFor(ctx, ref)) > 0
}

// statusOf returns the status of a registry's answer, or 0 if the error is not one.
func statusOf(err error) int {
	var answer *transport.Error
	if !errors.As(err, &answer) {
		return 0
	}
	return answer.StatusCode
}

// isUnreachable reports whether no connection was made, as on a machine with no network.
func isUnreachable(err error) bool {
	var failure *net.OpError
	// A registry on a private address is tried by HTTPS and by HTTP, and may have answered one.
	answered := statusOf(err) != 0 || errors.As(err, new(retry.Later))
	return !answered && errors.As(err, &failure) && (failure.Op == "dial" || failure.Op == "proxyconnect")
}

// errHasTag says that a pull, which might have told a tag's digest, could move one of the user's tags.
var errHasTag = errors.New("the engine has that tag")

// resolveThroughDocker returns a tag's digest. Some engines tell it only by a pull: Podman 5, and the
// containerd store for a mirror in hosts.toml.
func (b *Builder) resolveThroughDocker(ctx context.Context, ref name.Reference) (string, error) {
	docker := b.options.Engine
	digest, err := docker.Resolve(ctx, ref)
	if err == nil {
		return digest, nil
	}
	machine, _ := docker.Machine(ctx) // The error at hand tells of a broken engine.
	if !errors.Is(err, engine.ErrCannotResolve) && (!machine.ContainerdStore || !engineHadNoAnswer.MatchString(err.Error())) {
		return "", err
	}
	if _, has, err := docker.Inspect(ctx, ref.String()); has || err != nil {
		return "", cmp.Or(err, errHasTag)
	}
	held, err := docker.ImageIDs(ctx)
	if err == nil {
		err = docker.Pull(ctx, ref, b.arch)
	}
	if err != nil {
		return "", err
	}
	pulled, _, err := docker.Inspect(ctx, ref.String())
	b.untag(ctx, ref.String())
	for _, known := range pulled.Digests {
		if found, err := name.NewDigest(known); err == nil && found.Context().Name() == ref.Context().Name() {
			// An image goes with its last tag, even if the user had it by its digest.
			if slices.Contains(held, pulled.ID) {
				err = docker.Pull(ctx, found, b.arch)
			}
			return found.DigestStr(), err
		}
	}
	return "", cmp.Or(err, errors.New("the engine gives no digest for it"))
}

// dockersCopy returns the image with that digest if Docker has all of it, for the nodes' architecture.
func (b *Builder) dockersCopy(ctx context.Context, source name.Digest) (_ v1.Image, found bool) {
	if b.options.Engine == nil {
		return nil, false
	}
	local, found, _ := b.options.Engine.Inspect(ctx, source.String())
	if !found || local.Arch != b.arch {
		return nil, false
	}
	progress.Note(ctx, "reading %s from Docker", source.Context())
	image, err := b.save(ctx, local.ID)
	return image, err == nil
}

// pullThroughDocker copies an image into the store, and leaves none in Docker that was not there.
func (b *Builder) pullThroughDocker(ctx context.Context, ref name.Reference, source name.Digest) (v1.Image, error) {
	_, had, err := b.options.Engine.Inspect(ctx, source.String())
	if err != nil {
		return nil, err
	}
	if !had {
		defer b.untag(ctx, source.String())
	}
	progress.Note(ctx, "pulling %s through Docker", ref)
	if err := b.options.Engine.Pull(ctx, source, b.arch); err != nil {
		return nil, err
	}
	image, err := b.save(ctx, source.String())
	if err != nil {
		return nil, err
	}
	return image, b.checkPlatform(ref.String(), image)
}

var runsAMD64 = regexp.MustCompile(`(?m)^Platforms:.*\blinux/amd64\b`)

// emulatesAMD64 asks the engine's own builder, which lists what the nodes' kernel can run.
func emulatesAMD64(ctx context.Context) bool {
	described, err := proc.Output(proc.Command(ctx, "docker", "context", "show"))
	if err == nil {
		described, err = proc.Output(proc.Command(ctx, "docker", "buildx", "inspect", described))
	}
	return err == nil && runsAMD64.MatchString(described)
}

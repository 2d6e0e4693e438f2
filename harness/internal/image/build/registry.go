package build

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// RegistryResolves reports false only when the host, which may have a port, is said to have no
// address. A name server that is down says nothing of the kind.
// Behind a proxy it is the proxy that resolves names, so that counts as true.
func RegistryResolves(ctx context.Context, host string) bool {
	return resolves(ctx, net.DefaultResolver.LookupHost, http.ProxyFromEnvironment, host)
}

func resolves(ctx context.Context, lookUp func(context.Context, string) ([]string, error), proxyFor func(*http.Request) (*url.URL, error), host string) bool {
	address := &url.URL{Scheme: "https", Host: host}
	if proxy, _ := proxyFor(&http.Request{URL: address}); proxy != nil {
		return true
	}
	_, err := lookUp(ctx, address.Hostname())
	var failure *net.DNSError
	return ctx.Err() != nil || !errors.As(err, &failure) || !failure.IsNotFound
}

// fromRegistry returns a published image.
func (b *Builder) fromRegistry(ctx context.Context, ref name.Reference) (Image, error) {
	found, err := b.resolve(ctx, ref)
	if isUnreachable(err) && b.options.MayLackNetwork && b.mayReuse(ref) && b.options.Engine != nil {
		if image, has, dockerErr := b.fromDocker(ctx, ref.String()); has && dockerErr == nil {
			image.Substitutions = unchecked(ctx, ref, "Docker's copy")
			return image, nil
		}
	}
	if err != nil {
		return Image{}, err
	}
	image, err := b.download(ctx, ref, found.digest)
	// The tag was published again, and the registry has dropped what it named before.
	if found.remembered && errors.Is(err, errNotInRegistry) && os.Remove(b.tagFile(ref)) == nil {
		return b.fromRegistry(ctx, ref)
	}
	image.Digest, image.Substitutions = found.digest, found.substitutions
	return image, err
}

// download makes no request if the store or Docker has the image with that digest.
func (b *Builder) download(ctx context.Context, ref name.Reference, digest string) (image Image, err error) {
	// Docker knows Docker Hub by another name than this library does.
	repository, _ := splitReference(ref.String())
	source, err := name.NewDigest(repository + "@" + digest)
	if err != nil {
		return Image{}, fault.Machine("cannot pull %s: %w", ref, err)
	}
	from := func(open func(context.Context, name.Reference, name.Digest) (v1.Image, error)) func() error {
		return func() (err error) {
			image, err = b.ensure(ctx, "pull "+b.arch+" "+digest, func(ctx context.Context) (v1.Image, error) {
				if local, found := b.dockersCopy(ctx, source); found {
					return local, nil
				}
				return open(ctx, ref, source)
			})
			return err
		}
	}
	err = retry.While(ctx, b.backoff, fault.BlamesMachine, func() error {
		return b.eitherWay(ctx, ref, from(b.openRemote), from(b.pullThroughDocker))
	})
	return image, err
}

// openRemote returns an image whose layers are downloaded when they are read.
func (b *Builder) openRemote(ctx context.Context, ref name.Reference, source name.Digest) (v1.Image, error) {
	progress.Note(ctx, "pulling %s", ref)
	if mirrored, found := b.inMirror(ctx, source); found {
		source = mirrored
	}
	meter := &downloadMeter{}
	descriptor, err := remote.Get(source, b.remoteOptions(ctx, meter)...)
	if err != nil {
		return nil, err
	}
	image, err := descriptor.Image()
	if err != nil {
		if strings.Contains(err.Error(), "no child with platform") {
			return nil, b.noImageForNodes(ref)
		}
		return nil, err
	}
	if err := b.checkPlatform(ref.String(), image); err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		meter.total.Add(layer.Size)
	}
	return image, nil
}

func (b *Builder) noImageForNodes(ref name.Reference) error {
	return fault.Usage("%s has no image for linux/%s", ref, b.arch)
}

// askRegistry makes one attempt to learn a tag's digest. A HEAD doesn't count against pull limits.
func (b *Builder) askRegistry(ctx context.Context, ref name.Reference) (digest string, err error) {
	err = b.eitherWay(ctx, ref, func() error {
		if mirrored, found := b.inMirror(ctx, ref); found {
			digest = mirrored.DigestStr()
			return nil
		}
		options := b.remoteOptions(ctx, remote.DefaultTransport)
		found, err := remote.Head(ref, options...)
		// Not every registry answers a HEAD fully, and only the answer to a GET says what is wrong.
		if err != nil && !isUnreachable(err) && !errors.As(err, new(retry.Later)) {
			var whole *remote.Descriptor
			if whole, err = remote.Get(ref, options...); err == nil {
				found = &whole.Descriptor
			}
		}
		if err == nil {
			digest = found.Digest.String()
		}
		return err
	}, func() (err error) {
		digest, err = b.resolveThroughDocker(ctx, ref)
		return err
	})
	return digest, err
}

func (b *Builder) remoteOptions(ctx context.Context, via http.RoundTripper) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx),
		remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: b.arch}),
		remote.WithTransport(retry.Transport{RoundTripper: via}),
		// Our own retries cover these, and a download that breaks off too.
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}),
	}
}

func explainRegistry(ref name.Reference, err error) error {
	if !fault.BlamesMachine(err) {
		return err
	}
	failure := fault.Machine("cannot pull %s: %w", ref, err)
	var answer *transport.Error
	if !errors.As(err, &answer) {
		return failure
	}
	switch answer.StatusCode {
	case http.StatusNotFound:
		if answer.Request != nil && strings.Contains(answer.Request.URL.Path, "/manifests/") {
			return notInRegistry(ref, answer)
		}
	case http.StatusUnauthorized, http.StatusForbidden:
		return adviseLogin(ref, failure)
	}
	return failure
}

func notInRegistry(ref name.Reference, answer error) error {
	return fault.Usage("%s %w", ref, errNotInRegistry).WithEvidence(answer.Error()).
		WithFix("Check the name and the tag. For an image that only Docker has, use --image NAME=REF.")
}

func adviseLogin(ref name.Reference, failure *fault.Error) error {
	// Docker knows Docker Hub by another name than this library does.
	registry := strings.Replace(ref.Context().RegistryStr(), name.DefaultRegistry, "docker.io", 1)
	return failure.WithFix("Check the name. If the image is private, run docker login %s.", registry)
}

// isRefusal reports whether a registry has answered that it has no such image for us.
func isRefusal(err error) bool {
	status := statusOf(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(err, errRefused) || errors.Is(err, errNotInRegistry)
}

// mirrorsFor returns the engine's mirrors, which are for Docker Hub's images alone.
func (b *Builder) mirrorsFor(ctx context.Context, ref name.Reference) []string {
	if ref.Context().RegistryStr() != name.DefaultRegistry || b.options.Engine == nil {
		return nil
	}
	machine, _ := b.options.Engine.Machine(ctx) // Without mirrors, Docker Hub itself is asked.
	return machine.Mirrors
}

// inMirror looks for an image in the engine's mirrors, as docker pull does.
func (b *Builder) inMirror(ctx context.Context, ref name.Reference) (name.Digest, bool) {
	for _, mirror := range b.mirrorsFor(ctx, ref) {
		address, err := url.Parse(mirror)
		if err != nil {
			continue
		}
		var options []name.Option
		if address.Scheme == "http" {
			options = append(options, name.Insecure)
		}
		repository, err := name.NewRepository(path.Join(address.Host, address.Path, ref.Context().RepositoryStr()), options...)
		if err != nil {
			continue
		}
		var mirrored name.Reference = repository.Tag(ref.Identifier())
		if _, pinned := ref.(name.Digest); pinned {
			mirrored = repository.Digest(ref.Identifier())
		}
		if head, err := remote.Head(mirrored, b.remoteOptions(ctx, remote.DefaultTransport)...); err == nil {
			return repository.Digest(head.Digest.String()), true
		}
	}
	return name.Digest{}, false
}

// downloadMeter is a transport that tells progress how much has been read, once total is known.
type downloadMeter struct{ done, total atomic.Int64 }

func (m *downloadMeter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := remote.DefaultTransport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && m.total.Load() > 0 {
		response.Body = meteredBody{ReadCloser: response.Body, ctx: request.Context(), meter: m}
	}
	return response, err
}

type meteredBody struct {
	io.ReadCloser
	ctx   context.Context
	meter *downloadMeter
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	total := b.meter.total.Load()
	progress.Bytes(b.ctx, min(b.meter.done.Add(int64(n)), total), total)
	return n, err
}

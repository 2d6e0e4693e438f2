package engine

import (
	"context"
	"errors"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// ErrCannotResolve says that the engine may have no way to ask about a tag, as Podman 5 has none.
var ErrCannotResolve = errors.New("the engine cannot look up a tag")

// Resolve returns the digest that a tag has now. The engine asks, with its own mirrors, CAs and proxy.
func (e *Engine) Resolve(ctx context.Context, ref name.Reference) (digest string, err error) {
	found, err := e.api.DistributionInspect(ctx, ref.String(), loginFor(ctx, ref))
	if e.IsPodman() && errdefs.IsNotFound(err) {
		return "", ErrCannotResolve
	}
	return found.Descriptor.Digest.String(), failed(ctx, err, "find it")
}

// Pull does what docker pull does. So it moves a tag that the engine already has.
func (e *Engine) Pull(ctx context.Context, ref name.Reference, arch string) error {
	messages, err := e.api.ImagePull(ctx, ref.String(), image.PullOptions{RegistryAuth: loginFor(ctx, ref), Platform: "linux/" + arch})
	if err == nil {
		err = follow(messages)
	}
	return failed(ctx, err, "pull it")
}

// ImageIDs returns those of all the engine's images, with a tag or without.
func (e *Engine) ImageIDs(ctx context.Context) (ids []string, err error) {
	images, err := e.api.ImageList(ctx, image.ListOptions{All: true})
	for _, listed := range images {
		ids = append(ids, listed.ID)
	}
	return ids, failed(ctx, err, "list its images")
}

// loginFor returns what docker login has stored. As docker does, it goes on without if that cannot be read.
func loginFor(ctx context.Context, ref name.Reference) string {
	login := &authn.AuthConfig{}
	if authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, ref.Context()); err == nil {
		if stored, err := authn.Authorization(ctx, authenticator); err == nil {
			login = stored
		}
	}
	encoded, _ := registry.EncodeAuthConfig(registry.AuthConfig{ // Strings always marshal.
		Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	})
	return encoded
}

package build

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/bootstrap"
	"github.com/trainyard-ci/trainyard/harness/internal/image/publicimage"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// referenceRecipe uses a published image as it is.
type referenceRecipe string

func (ref referenceRecipe) describe(func(config.Path) string) string { return string(ref) }
func (referenceRecipe) holdsCodeUnderTest(*config.Config) bool       { return false }

func (ref referenceRecipe) build(ctx context.Context, b *Builder, _ string) (Image, error) {
	return b.fetch(ctx, string(ref))
}

// Pull returns a third-party image, kept under its own reference. Offline it is Docker's copy, or
// else a stand-in if the image is a usual one. An image with no Reference is left for the nodes to pull.
func (b *Builder) Pull(ctx context.Context, ref string) (Image, error) {
	image, err := b.fetch(ctx, ref)
	if standIn, ok := publicimage.StandInFor(ref); ok && errors.Is(err, errNotInDocker) {
		image, err = b.standIn(ctx, ref, standIn)
	}
	var other otherPlatform
	if errors.As(err, &other) && other == "linux/amd64" && !b.options.Offline && emulatesAMD64(ctx) {
		progress.Note(ctx, "warning: %v. The nodes will pull it themselves and run it under emulation, which is slow", err)
		return Image{}, nil
	}
	image.ServedByNodes = b.options.Offline
	return image, blameCode(err)
}

func (b *Builder) standIn(ctx context.Context, ref string, standIn publicimage.StandIn) (Image, error) {
	full := publicimage.FullName(ref)
	image, err := stored(bootstrap.StandIn(ctx, b.options.Store, b.arch, standIn, full))
	if err != nil {
		return Image{}, fmt.Errorf("the stand-in for %s: %w", ref, err)
	}
	image.Name, image.Reference, image.Inputs = ref, ref, digestOf("stand-in %s %s", b.arch, full)
	image.addSubstitutions(report.Substitution{Wanted: ref, Used: string(standIn)})
	return image, nil
}

// IsNotToBeHad reports whether Pull failed because there is no such image for this run, and not
// because of an outage.
func IsNotToBeHad(err error) bool { return isRefusal(err) || errors.Is(err, errNotInDocker) }

// blameCode moves the blame for a wrong reference from the config to the code that names it.
func blameCode(err error) error {
	if err != nil && fault.Explain(err).Blame == fault.BlameUsage {
		return fault.Change("%w", err)
	}
	return err
}

// fetch returns the image that a reference in the config names.
func (b *Builder) fetch(ctx context.Context, ref string) (Image, error) {
	return b.pulled.get(ctx, ref, func() (Image, error) {
		parsed, err := parseReference(ref)
		if err != nil {
			return Image{}, err
		}
		var image Image
		if b.options.Offline {
			var found bool
			if image, found, err = b.fromDocker(ctx, ref); err == nil && !found {
				err = notInDocker(ref).WithFix("Load it into Docker, or give it an offline recipe.")
			}
		} else {
			image, err = b.fromRegistry(ctx, parsed)
		}
		image.Name, image.Reference = ref, ref
		return image, err
	})
}

// override returns the image that --image names. Docker's copy wins: it may have just been built.
func (b *Builder) override(ctx context.Context, ref string) (Image, error) {
	if _, err := parseReference(ref); err != nil {
		return Image{}, err
	}
	image, found, err := b.fromDocker(ctx, ref)
	if err != nil || found {
		return image, err
	}
	if b.options.Offline {
		return Image{}, fault.Usage("%w", notInDocker(ref)).WithFix("Check the reference that --image gives.")
	}
	return b.fetch(ctx, ref)
}

func parseReference(ref string) (name.Reference, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, fault.Usage("%q is not an image reference", ref)
	}
	return parsed, nil
}

var (
	errNotInDocker   = errors.New("is not in Docker, and an offline run cannot pull it")
	errNotInRegistry = errors.New("does not exist in its registry")
	errRefused       = errors.New("its registry denies access")
)

func notInDocker(ref string) *fault.Error { return fault.Machine("%s %w", ref, errNotInDocker) }

func (b *Builder) fromDocker(ctx context.Context, ref string) (image Image, found bool, err error) {
	if b.options.NoEngine != nil {
		return Image{}, false, nil
	}
	id, found, err := b.options.Engine.ImageID(ctx, ref)
	if err != nil || !found {
		return Image{}, false, err
	}
	image, err = b.ensure(ctx, "docker "+b.arch+" "+id, func(ctx context.Context) (v1.Image, error) {
		progress.Note(ctx, "reading %s from Docker", ref)
		// By ID, as the tag may move meanwhile.
		saved, err := b.save(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("reading %s from Docker: %w", ref, err)
		}
		return saved, b.checkPlatform(ref, saved)
	})
	return image, true, err
}

// save copies one of Docker's images into the store.
func (b *Builder) save(ctx context.Context, ref string) (v1.Image, error) {
	archive, err := b.options.Engine.Save(ctx, ref)
	if err != nil {
		return nil, err
	}
	image, err := b.options.Store.ReadArchive(ctx, archive, b.arch)
	return image, errors.Join(err, archive.Close())
}

func (b *Builder) checkPlatform(ref string, image v1.Image) error {
	file, err := image.ConfigFile()
	if err != nil {
		return err
	}
	if file.OS != "linux" || file.Architecture != b.arch {
		return fault.Usage("%s is for %w, and the nodes are linux/%s", ref, otherPlatform(file.OS+"/"+file.Architecture), b.arch)
	}
	return nil
}

// otherPlatform is the only one that an image is for.
type otherPlatform string

func (p otherPlatform) Error() string { return string(p) }

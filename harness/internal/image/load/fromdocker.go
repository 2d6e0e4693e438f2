package load

import (
	"context"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// dockerImage is an image in the engine.
type dockerImage struct {
	*image
	inspected engine.Image
	// files says which layer each file of a saved archive holds, where that is known beforehand.
	files map[string]v1.Hash
	// spool is set if the image has been saved once already.
	spool *spool
}

// LoadDocker loads images of the engine, given by name or ID. One given by ID gets no name.
func (l *Loader) LoadDocker(ctx context.Context, refs ...string) (Result, error) {
	images, err := l.findInDocker(ctx, refs)
	if err != nil {
		return Result{}, err
	}
	machine, err := l.engine.Machine(ctx)
	if err != nil {
		return Result{}, err
	}
	if !machine.ContainerdStore {
		// One export for all, because this store stages a shared layer anew for each export.
		return l.load(ctx, []batch{l.dockerBatch(false, images...)})
	}
	states, err := l.inspect(ctx)
	if err != nil {
		return Result{}, err
	}
	kept := newSpool(l.options)
	defer kept.close()
	var batches []batch
	for _, img := range images {
		img.spool = kept
		if err := l.identify(ctx, img, l.likelyWanted(img.image, states)); err != nil {
			return Result{}, err
		}
		batches = append(batches, l.dockerBatch(true, img))
	}
	return l.load(ctx, batches)
}

// likelyWanted returns the layers that a load will read, unless another changes the nodes or the store first.
func (l *Loader) likelyWanted(img *image, states []*state) (layers []layer) {
	b, store := batch{images: []*image{img}}, storeOf(states)
	if len(l.toUnpack(b, states, store)) > 0 {
		return store.missing(b.images)
	}
	for _, s := range states {
		_, linked := s.linking(store, b.images)
		layers = append(layers, linked.missing(b.images)...)
	}
	return layers
}

func (l *Loader) findInDocker(ctx context.Context, refs []string) (images []*dockerImage, err error) {
	for _, ref := range refs {
		if _, err := reference.ParseAnyReference(ref); err != nil {
			return nil, fault.Usage("%q is not an image name or ID: %w", ref, err)
		}
		inspected, found, err := l.engine.Inspect(ctx, ref)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, fault.Usage("Docker has no image %q", ref).WithFix("Build or pull it first. `docker images` lists those that it has.")
		}
		i := slices.IndexFunc(images, func(other *dockerImage) bool { return other.inspected.ID == inspected.ID })
		if i < 0 {
			img, err := l.describe(ctx, inspected)
			if err != nil {
				return nil, err
			}
			i, images = len(images), append(images, img)
		}
		if !isID(ref, inspected) {
			if err := images[i].addNames(ref); err != nil {
				return nil, err
			}
		}
	}
	for _, img := range images {
		noteForeign(ctx, img.image, img.inspected.Arch, l.engine.Arch())
	}
	return images, nil
}

// isID tells an ID, or the start of one, from a name. As in Docker, a name wins.
func isID(ref string, inspected engine.Image) bool {
	return strings.HasPrefix(inspected.ID, "sha256:"+strings.TrimPrefix(ref, "sha256:")) && !slices.Contains(inspected.Tags, ref+":latest")
}

// describe takes the engine's ID for the config's digest, which it is on the classic store.
func (l *Loader) describe(ctx context.Context, inspected engine.Image) (*dockerImage, error) {
	id, err := v1.NewHash(inspected.ID)
	if err != nil {
		return nil, err
	}
	sizes, err := l.engine.LayerSizes(ctx, inspected)
	if err != nil {
		return nil, err
	}
	img := &dockerImage{image: &image{id: id}, inspected: inspected, files: map[string]v1.Hash{}}
	for i, diffID := range inspected.DiffIDs {
		img.stack(diffID, sizes[i], types.OCIUncompressedLayer)
		img.files[archive.BlobName(diffID)] = diffID
	}
	return img, nil
}

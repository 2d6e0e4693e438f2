package load

import (
	"context"
	"errors"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
)

// Image is an image, as a rule from the layer store, and the names that nodes shall know it by.
type Image struct {
	Refs  []string
	Image v1.Image
}

// Load returns once the CRI of every node serves the images. If they don't fit, it sends nothing.
func (l *Loader) Load(ctx context.Context, images ...Image) (Result, error) {
	batches, err := storeBatches(images)
	if err != nil {
		return Result{}, err
	}
	return l.load(ctx, batches)
}

// Fits returns the bytes that loading the images now would write, or an error with a *BudgetError in its chain.
func (l *Loader) Fits(ctx context.Context, images ...Image) (needed int64, err error) {
	batches, err := storeBatches(images)
	if err != nil {
		return 0, err
	}
	states, err := l.inspect(ctx)
	if err != nil {
		return 0, err
	}
	return l.check(states, batches)
}

// storeBatches makes a batch of each image, so that nodes never hold the blobs of two at once.
func storeBatches(images []Image) (batches []batch, err error) {
	batches = make([]batch, len(images))
	for i, given := range images {
		if batches[i], err = storeBatch(given); err != nil {
			return nil, fmt.Errorf("read image %s: %w", strings.Join(given.Refs, ", "), err)
		}
	}
	return batches, nil
}

func storeBatch(given Image) (batch, error) {
	raw, rawErr := given.Image.RawConfigFile()
	config, configErr := given.Image.ConfigFile()
	manifest, manifestErr := given.Image.Manifest()
	if err := errors.Join(rawErr, configErr, manifestErr); err != nil {
		return batch{}, err
	}
	if len(manifest.Layers) != len(config.RootFS.DiffIDs) {
		return batch{}, fmt.Errorf("its config has %d layers and its manifest has %d", len(config.RootFS.DiffIDs), len(manifest.Layers))
	}
	img := &image{id: archive.DigestOf(raw), config: raw}
	for i, blob := range manifest.Layers {
		img.stack(config.RootFS.DiffIDs[i], blob.Size, blob.MediaType)
	}
	read := func(ctx context.Context, in *intake) error {
		for i, blob := range manifest.Layers {
			if diffID := img.layers[i].diffID; in.wants(diffID) {
				if err := sendStored(ctx, in, given.Image, diffID, blob); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return batch{images: []*image{img}, read: read, ordered: true}, img.addNames(given.Refs...)
}

func sendStored(ctx context.Context, in *intake, from v1.Image, diffID v1.Hash, blob v1.Descriptor) error {
	layer, err := from.LayerByDigest(blob.Digest)
	if err != nil {
		return err
	}
	content, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	file := archive.File{Name: archive.BlobName(blob.Digest), Size: blob.Size, MediaType: blob.MediaType}
	return in.send(ctx, diffID, file, blob.Digest, content)
}

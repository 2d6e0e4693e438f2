// Package overlay2 reads single layers out of Docker's classic image store, whose API exports only
// whole images, and only after it has copied them.
//
// That store keeps each layer as a folder of files, and a tar-split file with the rest of its tar.
// A container with read-only mounts of those gives us both. Their places are no API of Docker's, so
// the caller must check each layer's digest, and use `docker save` if anything fails.
package overlay2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// Reader reads one image.
type Reader struct {
	engine  *engine.Engine
	sidecar *engine.Sidecar
	id      string
}

// Open makes the image's config, and the layers at these indexes, readable. It runs a container of
// toolImage, which must have sh, cat and GNU xargs.
func Open(ctx context.Context, docker *engine.Engine, toolImage string, img engine.Image, layers []int) (*Reader, error) {
	if len(img.LayerDirs) == 0 || len(img.LayerDirs) != len(img.DiffIDs) {
		return nil, errors.New("the engine does not keep it in overlay2 folders")
	}
	id, err := v1.NewHash(img.ID)
	if err != nil {
		return nil, err
	}
	// A layer's folder is ROOT/overlay2/ID/diff.
	metadata := path.Join(img.LayerDirs[0], "../../../image/overlay2")
	binds := map[string]string{"/image/config": path.Join(metadata, "imagedb/content", id.Algorithm, id.Hex)}
	chainIDs := archive.ChainIDs(img.DiffIDs)
	for _, i := range layers {
		binds[filesOf(i)] = img.LayerDirs[i]
		binds[splitOf(i)] = path.Join(metadata, "layerdb", chainIDs[i].Algorithm, chainIDs[i].Hex, "tar-split.json.gz")
	}
	sidecar, err := docker.StartSidecar(ctx, engine.SidecarSpec{Image: toolImage, Command: []string{"sh", "-c", "echo ready; exec cat"}, Binds: binds})
	if err != nil {
		return nil, err
	}
	return &Reader{docker, sidecar, img.ID}, nil
}

func filesOf(layer int) string { return fmt.Sprint("/image/files-", layer) }
func splitOf(layer int) string { return fmt.Sprint("/image/split-", layer) }

// Config returns the image's config, checked against its ID.
func (r *Reader) Config(ctx context.Context) ([]byte, error) {
	config, err := r.engine.Exec(ctx, r.sidecar.ID, nil, "cat", "/image/config")
	if got := archive.DigestOf(config).String(); err == nil && got != r.id {
		return nil, fmt.Errorf("its config has digest %s", got)
	}
	return config, err
}

// Layer calls use with a layer's tar and its size.
func (r *Reader) Layer(ctx context.Context, index int, use func(size int64, tar io.Reader) error) error {
	split, err := r.engine.Exec(ctx, r.sidecar.ID, nil, "cat", splitOf(index))
	if err != nil {
		return err
	}
	size, names, err := measure(split)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	contents := piped(ctx, func(to io.Writer) error {
		return r.engine.ExecTo(ctx, r.sidecar.ID, names, to, "sh", "-c", `cd "$0" && exec xargs -0 -r cat --`, filesOf(index))
	})
	return use(size, piped(ctx, func(to io.Writer) error { return assemble(to, split, contents) }))
}

// piped returns what write writes, until ctx ends.
func piped(ctx context.Context, write func(io.Writer) error) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = reader.Close() })
	go func() { writer.CloseWithError(write(writer)) }()
	return reader
}

// Close ends the container, which the engine then removes.
func (r *Reader) Close() { r.sidecar.Close() }

package main

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/docker/go-units"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

const (
	memoryGoal = 200e6
	// hugeFileSize gives a 10 GB image 40,000 files.
	hugeFileSize = 250e3
	spareDisk    = 1e9
)

// memory loads a huge image, once. It comes from a compressed archive, so that only the store holds it
// at its full size. From Docker, the runner also lists a layer's files, so that image has as many,
// of a tenth of the size.
func (b *bench) memory(ctx context.Context) ([]row, error) {
	size, err := units.FromHumanSize(b.hugeSize)
	if err != nil || size < hugeFileSize {
		return nil, fault.Usage("-huge %q is not a size of 250kB or more", b.hugeSize)
	}
	if err := b.empty(ctx); err != nil {
		return nil, err
	}
	if _, free, err := b.layers.List(ctx, b.nodeImage); err != nil {
		return nil, err
	} else if needed := size + spareDisk; free < needed {
		return nil, fault.Machine("the engine's disk has %s free, and this needs %s", units.HumanSize(float64(free)), units.HumanSize(float64(needed))).
			WithFix("Give a smaller -huge.")
	}
	huge := flatLayer{files: size / hugeFileSize, fileSize: hugeFileSize}
	fromArchive, err := b.loadFromArchive(ctx, huge)
	if err != nil {
		return nil, err
	}
	small := flatLayer{huge.files, huge.fileSize / 10}
	fromDocker, err := b.loadFromDocker(ctx, small)
	if err != nil {
		return nil, err
	}
	return []row{memoryRow(huge, fromArchive), memoryRow(small, fromDocker)}, nil
}

func memoryRow(layer flatLayer, ours *side) row {
	return row{
		fmt.Sprintf("runner's memory for %s in %d files, %s", units.HumanSize(float64(layer.files*layer.fileSize)), layer.files, ours.name), "",
		ours.memory.megabytes(), fmt.Sprintf("loaded in %.0f s", ours.seconds[0]), "under 200 MB", ours.memory[0] < memoryGoal,
	}
}

func (b *bench) loadFromArchive(ctx context.Context, layer flatLayer) (_ *side, err error) {
	file, err := os.CreateTemp("", "bench-*.tar.zst")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	ref := b.newTag()
	diffID, err := layer.writeImage(file, ref, b.engine.Arch())
	if err != nil {
		return nil, err
	}
	ours := b.program("from an archive", b.runner, "load", "--archive")
	loadFile := ours.load
	ours.load = func(ctx context.Context, _ subject) error { return loadFile(ctx, subject{ref: file.Name()}) }
	return ours, b.measureAndForget(ctx, ours, ref, []v1.Hash{diffID})
}

func (b *bench) loadFromDocker(ctx context.Context, layer flatLayer) (*side, error) {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() { writer.CloseWithError(layer.write(writer)) }()
	ref, ours := b.newTag(), b.fromDocker()
	cmd := proc.Command(ctx, "docker", "import", "-", ref)
	cmd.Stdin = reader
	if err := proc.Run(cmd); err != nil {
		return nil, err
	}
	inspected, _, err := b.engine.Inspect(ctx, ref)
	if err != nil {
		return nil, err
	}
	return ours, errors.Join(b.measureAndForget(ctx, ours, ref, inspected.DiffIDs), b.engine.RemoveImage(ctx, ref))
}

func (b *bench) measureAndForget(ctx context.Context, ours *side, ref string, diffIDs []v1.Hash) error {
	err := b.measure(ctx, ours, subject{ref: ref})
	ctx = context.WithoutCancel(ctx)
	// The load's session holds the store until it has synced.
	_, syncErr := b.inNode(ctx, b.cluster.Nodes[0], "sync")
	return errors.Join(err, syncErr, b.forgetLayers(ctx, ref, diffIDs))
}

// flatLayer is a layer of files that are all zeros.
type flatLayer struct{ files, fileSize int64 }

func (l flatLayer) write(to io.Writer) error {
	files, content := tar.NewWriter(to), make([]byte, l.fileSize)
	for i := range l.files {
		if err := files.WriteHeader(&tar.Header{Name: fmt.Sprintf("data/%d/%d", i/1000, i), Size: l.fileSize, Mode: 0o644}); err != nil {
			return err
		}
		if _, err := files.Write(content); err != nil {
			return err
		}
	}
	return files.Close()
}

// writeImage writes an archive that is compressed as a whole, so that the runner handles every byte of the layer.
func (l flatLayer) writeImage(to io.Writer, ref, arch string) (diffID v1.Hash, err error) {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(l.write(writer)) }()
	diffID, size, err := v1.SHA256(reader)
	if err != nil {
		return diffID, err
	}
	config, configErr := json.Marshal(v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{diffID}}})
	compressed, err := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err := errors.Join(configErr, err); err != nil {
		return diffID, err
	}
	out := archive.NewWriter(compressed)
	blob, err := out.Create(archive.BlobName(diffID), size)
	entry := archive.Entry{Names: []string{ref}, Config: config, Layers: []v1.Descriptor{{MediaType: types.OCIUncompressedLayer, Digest: diffID, Size: size}}}
	return diffID, errors.Join(err, l.write(blob), out.Finish(entry), compressed.Close())
}

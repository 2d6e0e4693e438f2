package load

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/image/load/overlay2"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const (
	// slowestStaging, in bytes a second, bounds the silence while the classic store stages a save.
	slowestStaging = 5 << 20
	// firstNamingLayers is the first Docker whose saved files are named by their digests.
	firstNamingLayers = 25
)

// exporter gets layers out of the engine.
type exporter struct {
	*Loader
	containerd bool
	images     []*dockerImage
	// inPlace says that layers are read from Docker's folders, and not by a save.
	inPlace bool
}

func (l *Loader) dockerBatch(containerd bool, images ...*dockerImage) batch {
	e := &exporter{Loader: l, containerd: containerd, images: images, inPlace: true}
	b := batch{read: e.read, otherwise: e.saveInstead}
	var size int64
	for _, img := range images {
		b.images, size = append(b.images, img.image), size+sizeOf(img.layers)
		e.inPlace = e.inPlace && len(img.inspected.LayerDirs) > 0
	}
	e.inPlace = e.inPlace && size >= l.saveBelow
	b.ordered = e.inPlace
	return b
}

func (e *exporter) saveInstead(ctx context.Context, failure error) bool {
	if !e.inPlace {
		return false
	}
	e.inPlace = false
	progress.Note(ctx, "using docker save, since reading single layers failed: %v", failure)
	return true
}

// identify finds the config of an image in the containerd store, whose ID doesn't tell its digest.
// It spools the files that may hold the wanted layers.
func (l *Loader) identify(ctx context.Context, img *dockerImage, wanted []layer) error {
	ctx, watch := guard(ctx, l.options.stall(), sourceSilent)
	defer watch.stop(nil)
	listed, err := l.save(ctx, &intake{watch: watch, skipped: func(file archive.File, content io.Reader) error {
		if !img.mayHold(file, wanted) {
			return nil
		}
		return img.spool.keep(file, content)
	}}, nil, img)
	if err == nil {
		img.id, img.config, img.files = listed[0].ID, listed[0].Config, diffIDsByFile(listed[:1])
	}
	return err
}

func (e *exporter) read(ctx context.Context, in *intake) error {
	var toSave []*dockerImage
	for _, img := range e.images {
		// An image that every receiver holds needs neither its layers nor its config.
		needed := slices.Contains(in.images, img.image) && slices.ContainsFunc(in.states, func(s *state) bool { return !s.holds(img.image) })
		switch wanted := img.wantedBy(in); {
		case !needed || img.config != nil && len(wanted) == 0:
		case img.spool != nil:
			if sent, err := img.spool.send(ctx, in, img, wanted); err != nil {
				return err
			} else if !sent {
				toSave = append(toSave, img)
			}
		case !e.inPlace:
			toSave = append(toSave, img)
		default:
			if err := e.readInPlace(ctx, in, img, wanted); err != nil {
				return err
			}
		}
	}
	if len(toSave) == 0 {
		return nil
	}
	return e.readBySave(ctx, in, toSave)
}

// wantedBy returns the indexes of the layers to send.
func (img *dockerImage) wantedBy(in *intake) (indexes []int) {
	wanted := in.wanted()
	for i, layer := range img.layers {
		if _, ok := wanted[layer.diffID]; ok {
			indexes = append(indexes, i)
			delete(wanted, layer.diffID)
		}
	}
	return indexes
}

func (e *exporter) readInPlace(ctx context.Context, in *intake, img *dockerImage, wanted []int) error {
	reader, err := overlay2.Open(ctx, e.engine, e.nodes[0].Image, img.inspected, wanted)
	if err != nil {
		return err
	}
	defer reader.Close()
	config, err := reader.Config(ctx)
	if err != nil {
		return err
	}
	img.config = config
	for _, i := range wanted {
		diffID := img.layers[i].diffID
		if err := reader.Layer(ctx, i, func(size int64, tar io.Reader) error {
			return in.send(ctx, diffID, archive.File{Name: archive.BlobName(diffID), Size: size, MediaType: types.OCIUncompressedLayer}, v1.Hash{}, tar)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) readBySave(ctx context.Context, in *intake, images []*dockerImage) error {
	known := map[string]v1.Hash{}
	for _, img := range images {
		maps.Copy(known, img.files)
	}
	if version, err := semver.NewVersion(e.engine.Version()); !e.containerd && (err != nil || version.Major() < firstNamingLayers) {
		listed, err := e.save(ctx, in, nil, images...)
		if err != nil {
			return err
		}
		known = diffIDsByFile(listed)
	}
	listed, err := e.save(ctx, in, known, images...)
	if err != nil {
		return err
	}
	for _, img := range images {
		i := slices.IndexFunc(listed, func(found archive.Image) bool { return found.ID == img.id })
		if i < 0 {
			return exportFailed(images, fmt.Errorf("the archive lacks %s", img))
		}
		img.config = listed[i].Config
	}
	return exportFailed(images, checkPresent(in, listed))
}

// save relays the files that known identifies, and lists the images. It exports by ID, so that a tag
// which moves meanwhile changes nothing.
func (l *Loader) save(ctx context.Context, in *intake, known map[string]v1.Hash, images ...*dockerImage) ([]archive.Image, error) {
	var ids []string
	var size int64
	for _, img := range images {
		ids, size = append(ids, img.inspected.ID), size+sizeOf(img.layers)
	}
	in.watch.allow("Docker exported nothing", time.Duration(size/slowestStaging)*time.Second)
	stream, err := l.engine.Save(ctx, ids...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	listed, err := relay(ctx, in, stream, l.engine.Arch(), known, nil)
	return listed, cmp.Or(context.Cause(ctx), exportFailed(images, err))
}

// exportFailed blames the machine, since the archive is the engine's work, whatever is wrong with it.
func exportFailed(images []*dockerImage, err error) error {
	if err == nil {
		return nil
	}
	return fault.Machine("export %s from Docker: %w", images, err)
}

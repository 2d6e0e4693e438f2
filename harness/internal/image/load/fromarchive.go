package load

import (
	"bufio"
	"context"
	"io"
	"os"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// LoadArchive loads every image of a `docker save` or OCI archive, which may be compressed.
//
// An archive's index may come last. A regular file is therefore indexed first. Anything else can be
// read only once, so every node is sent every layer, and unpacks those that it lacks.
func (l *Loader) LoadArchive(ctx context.Context, r io.Reader) (Result, error) {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			b, err := fileBatch(ctx, func() io.Reader { return io.NewSectionReader(file, 0, info.Size()) }, l.engine.Arch())
			if err != nil {
				return Result{}, err
			}
			return l.load(ctx, []batch{b})
		}
	}
	return l.loadStream(ctx, r)
}

func fileBatch(ctx context.Context, open func() io.Reader, arch string) (batch, error) {
	listed, err := relay(ctx, &intake{watch: new(watchdog)}, open(), arch, nil, nil)
	if err != nil {
		return batch{}, err
	}
	images, err := archived(ctx, listed, arch)
	return batch{images: images, read: func(ctx context.Context, in *intake) error {
		if err := checkPresent(in, listed); err != nil || len(in.wanted()) == 0 {
			return err
		}
		_, err := relay(ctx, in, open(), arch, diffIDsByFile(listed), nil)
		return err
	}}, err
}

func (l *Loader) loadStream(ctx context.Context, r io.Reader) (Result, error) {
	// The writer may take long to begin, as `docker save` does. That is no stall.
	buffered := bufio.NewReader(r)
	begun := make(chan struct{})
	go func() {
		_, _ = buffered.Peek(1) // The next read meets the same end.
		close(begun)
	}()
	select {
	case <-begun:
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
	return l.load(ctx, []batch{{once: true, read: func(ctx context.Context, in *intake) error {
		soFar := &image{names: []string{"(the archive so far)"}}
		listed, err := relay(ctx, in, buffered, l.engine.Arch(), nil, func(file archive.File) error {
			soFar.stack(archive.DigestOf([]byte(file.Name)), file.Size, file.MediaType)
			_, err := l.check(in.states, []batch{{images: []*image{soFar}, once: true}})
			return err
		})
		if err != nil {
			return err
		}
		if in.images, err = archived(ctx, listed, l.engine.Arch()); err != nil {
			return err
		}
		return checkPresent(in, listed)
	}}})
}

func archived(ctx context.Context, listed []archive.Image, arch string) ([]*image, error) {
	var images []*image
	for _, found := range listed {
		img := &image{id: found.ID, config: found.Config}
		for _, layer := range found.Layers {
			img.stack(layer.DiffID, layer.Size, layer.MediaType)
		}
		if err := img.addNames(found.Names...); err != nil {
			return nil, err
		}
		if len(img.names) == 0 {
			progress.Note(ctx, "image %s has no name in the archive, so pods must refer to it by that ID", img)
		}
		noteForeign(ctx, img, found.Arch, arch)
		images = append(images, img)
	}
	return images, checkNames(images)
}

func noteForeign(ctx context.Context, img *image, arch, nodeArch string) {
	if arch != "" && arch != nodeArch {
		progress.Note(ctx, "%s is for %s and the nodes are %s, so it runs only under emulation", img, arch, nodeArch)
	}
}

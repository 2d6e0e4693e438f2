package load

import (
	"bufio"
	"context"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// LoadArchive loads every image of a `docker save` or OCI archive, which may be compressed.
//
// An archive's index may come last. A regular file is therefore indexed first. Anything else can be
// read only once, so every node is sent every layer, and unpacks those that it lacks.
func (l *Loader) LoadArchive(ctx context.Context, r io.Reader) (Result, error) {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return l.loadFile(ctx, func() io.Reader { return io.NewSectionReader(file, 0, info.Size()) })
		}
	}
	return l.loadStream(ctx, r)
}

func (l *Loader) loadFile(ctx context.Context, open func() io.Reader) (Result, error) {
	listed, err := index(ctx, open(), l.engine.Arch())
	if err != nil {
		return Result{}, err
	}
	images, err := l.archived(ctx, listed)
	if err != nil {
		return Result{}, err
	}
	return l.load(ctx, []batch{{images: images, read: func(ctx context.Context, c *convoy) error {
		if len(c.wanted()) == 0 {
			return nil
		}
		if err := checkPresent(c, listed); err != nil {
			return err
		}
		_, err := relay(ctx, c, open(), l.engine.Arch(), diffIDsByFile(listed), nil)
		return err
	}}})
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
	return l.load(ctx, []batch{{once: true, read: func(ctx context.Context, c *convoy) error {
		var states []*state
		for _, lane := range c.lanes {
			states = append(states, lane.state)
		}
		soFar := &image{names: []string{"(the archive so far)"}}
		listed, err := relay(ctx, c, buffered, l.engine.Arch(), nil, func(file archive.File) error {
			soFar.stack(archive.DigestOf([]byte(file.Name)), file.Size, file.MediaType)
			return l.ledger.check(states, []batch{{images: []*image{soFar}}})
		})
		if err != nil {
			return err
		}
		if c.images, err = l.archived(ctx, listed); err != nil {
			return err
		}
		return checkPresent(c, listed)
	}}})
}

func index(ctx context.Context, r io.Reader, arch string) ([]archive.Image, error) {
	catalog, err := archive.Walk(ctx, r, func(archive.File, io.Reader) error { return nil })
	if err != nil {
		return nil, err
	}
	return catalog.Images(arch)
}

func (l *Loader) archived(ctx context.Context, listed []archive.Image) ([]*image, error) {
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
			progress.Note(ctx, "the archive gives %s no name, so pods must use that ID", img)
		}
		l.noteForeign(ctx, img, found.Arch)
		images = append(images, img)
	}
	return images, checkNames(images)
}

func (l *Loader) noteForeign(ctx context.Context, img *image, arch string) {
	if arch != "" && arch != l.engine.Arch() {
		progress.Note(ctx, "%s is for %s and the nodes are %s, so it runs only under emulation", img, arch, l.engine.Arch())
	}
}

func diffIDsByFile(listed []archive.Image) map[string]v1.Hash {
	diffIDs := map[string]v1.Hash{}
	for _, img := range listed {
		for _, layer := range img.Layers {
			diffIDs[layer.Name] = layer.DiffID
		}
	}
	return diffIDs
}

// checkPresent refuses an archive that lacks a layer which some node lacks too.
func checkPresent(c *convoy, listed []archive.Image) error {
	wanted := c.wanted()
	for _, img := range listed {
		for _, layer := range img.Layers {
			if _, needed := wanted[layer.DiffID]; needed && !layer.Present {
				return archive.Lacks(layer)
			}
		}
	}
	return nil
}

// relay passes an archive's layers on and returns its images. A file that known identifies goes to
// the nodes that lack it. Any other is skipped if admit is nil, and else goes to all if admit agrees.
func relay(ctx context.Context, c *convoy, r io.Reader, arch string, known map[string]v1.Hash, admit func(archive.File) error) ([]archive.Image, error) {
	unidentified := map[string]v1.Descriptor{}
	catalog, err := archive.Walk(ctx, watched(r, c.watch), func(file archive.File, content io.Reader) (err error) {
		c.watch.await(sourceSilent)
		diffID, isKnown := known[file.Name]
		switch {
		case isKnown && c.wants(diffID):
			return c.send(ctx, diffID, file, v1.Hash{}, content)
		case isKnown || admit == nil:
			return nil
		}
		if err = admit(file); err == nil {
			unidentified[file.Name], err = c.copy(ctx, c.lanes, file, v1.Hash{}, content)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	listed, err := catalog.Images(arch)
	for _, img := range listed {
		for _, layer := range img.Layers {
			if blob, sent := unidentified[layer.Name]; sent {
				if err := c.identify(layer.DiffID, layer.Name, blob); err != nil {
					return nil, err
				}
			}
		}
	}
	return listed, err
}

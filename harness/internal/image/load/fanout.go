package load

import (
	"bufio"
	"context"
	"crypto/rand"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
)

const chunkSize = 256 << 10

// fanOutWriter turns one read of a source into an archive for each node, holding what that node lacks.
type fanOutWriter struct {
	*intake
	streams []*nodeStream
	blobs   map[v1.Hash]v1.Descriptor // by diff ID, once sent
}

// nodeStream is the archive for one node.
type nodeStream struct {
	node  *node
	index int
	// state counts the layers that the node is linking to as there. held is the state before that.
	state, held *state
	to          io.WriteCloser
	// importing ends when the node's import does.
	importing context.Context

	buffered *bufio.Writer
	archive  *archive.Writer
	sent     int64
}

func newFanOutWriter(images []*image, streams []*nodeStream, watch *watchdog) *fanOutWriter {
	var states []*state
	for _, stream := range streams {
		states = append(states, stream.state)
		stream.buffered = bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
			watch.await("node " + stream.node.Name + " took no data")
			n, err := stream.to.Write(p)
			stream.sent += int64(n)
			return n, err
		}), chunkSize/2)
		stream.archive = archive.NewWriter(stream.buffered)
	}
	w := &fanOutWriter{intake: newIntake(images, states, watch), streams: streams, blobs: map[v1.Hash]v1.Descriptor{}}
	w.take, w.nodes = w.giveToThoseLacking, w
	return w
}

func (w *fanOutWriter) giveToThoseLacking(ctx context.Context, diffID v1.Hash, file archive.File, digest v1.Hash, content io.Reader) error {
	streams := slices.DeleteFunc(slices.Clone(w.streams), func(to *nodeStream) bool {
		return !slices.ContainsFunc(to.state.missing(w.images), func(l layer) bool { return l.diffID == diffID })
	})
	blob, err := w.give(ctx, streams, file, digest, content)
	if err != nil {
		return err
	}
	return w.identify(diffID, file.Name, blob)
}

// identify records that a blob which has been sent holds the layer with this diff ID.
func (w *fanOutWriter) identify(diffID v1.Hash, name string, blob v1.Descriptor) error {
	if blob.MediaType == types.OCIUncompressedLayer && blob.Digest != diffID {
		return archive.Corrupt(name, blob.Digest, diffID)
	}
	w.blobs[diffID], w.given[diffID] = blob, true
	return nil
}

// give computes and checks the digest, if that is unset.
func (w *fanOutWriter) give(ctx context.Context, streams []*nodeStream, file archive.File, digest v1.Hash, content io.Reader) (v1.Descriptor, error) {
	// containerd locks and resumes uploads by file name. With a name of its own, this one neither
	// waits for another load nor continues what a killed one left.
	name := "trainyard-" + rand.Text()
	var outputs []io.Writer
	for _, stream := range streams {
		output, err := stream.archive.Create(name, file.Size)
		if err != nil {
			return v1.Descriptor{}, err
		}
		outputs = append(outputs, output)
	}
	digester := archive.NewDigester()
	if digest.Hex == "" {
		outputs = append(outputs, digester)
	}
	if _, err := io.CopyBuffer(io.MultiWriter(outputs...), w.metered(ctx, file, content, sourceSilent), make([]byte, chunkSize)); err != nil {
		return v1.Descriptor{}, err
	}
	if digest.Hex == "" {
		digest = digester.Digest()
	}
	if promised, named := archive.NamedDigest(file.Name); named && digest != promised {
		return v1.Descriptor{}, archive.Corrupt(file.Name, digest, promised)
	}
	return v1.Descriptor{MediaType: file.MediaType, Digest: digest, Size: file.Size}, nil
}

// finish ends each archive. It names images by ID alone, so that a failed import moves no tag.
func (w *fanOutWriter) finish() error {
	if err := w.checkGiven(); err != nil {
		return err
	}
	for _, stream := range w.streams {
		var entries []archive.Entry
		for _, img := range w.images {
			// containerd refuses an empty index, and a source that is read blind may hold nothing new.
			if !stream.held.holds(img) || len(entries) == 0 && img == w.images[len(w.images)-1] {
				entries = append(entries, w.entry(img))
			}
		}
		if err := stream.archive.Finish(entries...); err != nil {
			return err
		}
		if err := stream.buffered.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (w *fanOutWriter) entry(img *image) archive.Entry {
	entry := archive.Entry{Names: []string{img.id.String()}, Config: img.config}
	for _, layer := range img.layers {
		blob, sent := w.blobs[layer.diffID]
		if !sent {
			blob = v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: layer.diffID, Size: layer.unpacked}
		}
		entry.Layers = append(entry.Layers, blob)
	}
	return entry
}

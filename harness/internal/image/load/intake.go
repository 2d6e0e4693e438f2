package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// intake is what a source gives its layers to, for the nodes or for the store.
type intake struct {
	images []*image
	// states are those of the receivers.
	states []*state
	watch  *watchdog
	// take gets each wanted layer once. With digest unset, the content has not been checked against its name.
	take func(ctx context.Context, diffID v1.Hash, file archive.File, digest v1.Hash, content io.Reader) error
	// skipped, if set, gets each file of an archive that is not known to be wanted.
	skipped func(archive.File, io.Reader) error
	// nodes is set if the receivers are nodes, which can take a layer before it is known which one it is.
	nodes *fanOutWriter

	given         map[v1.Hash]bool
	done, planned int64
}

func newIntake(images []*image, states []*state, watch *watchdog) *intake {
	in := &intake{images: images, states: states, watch: watch, given: map[v1.Hash]bool{}}
	for _, layer := range in.wanted() {
		in.planned += layer.blob
	}
	return in
}

// wanted returns the layers that some receiver lacks and that have not been given, each once.
func (in *intake) wanted() map[v1.Hash]layer {
	layers := map[v1.Hash]layer{}
	for _, receiver := range in.states {
		for _, layer := range receiver.missing(in.images) {
			if !in.given[layer.diffID] {
				layers[layer.diffID] = layer
			}
		}
	}
	return layers
}

func (in *intake) wants(diffID v1.Hash) bool {
	_, wanted := in.wanted()[diffID]
	return wanted
}

func (in *intake) send(ctx context.Context, diffID v1.Hash, file archive.File, digest v1.Hash, content io.Reader) error {
	in.given[diffID] = true
	return in.take(ctx, diffID, file, digest, content)
}

// metered counts the reading of a file as progress, and checks its size. symptom is for a reader that stops.
func (in *intake) metered(ctx context.Context, file archive.File, content io.Reader, symptom string) io.Reader {
	start := in.done
	return readerFunc(func(p []byte) (int, error) {
		in.watch.await(sourceSilent)
		n, err := content.Read(p)
		if in.done += int64(n); in.planned > 0 {
			in.planned = max(in.planned, in.done) // Docker's sizes are estimates.
		}
		progress.Bytes(ctx, in.done, in.planned)
		if in.watch.await(symptom); errors.Is(err, io.EOF) && in.done-start != file.Size {
			err = fmt.Errorf("layer %s has %d bytes, not %d", file.Name, in.done-start, file.Size)
		}
		return n, cmp.Or(context.Cause(ctx), err)
	})
}

// checkGiven is for the end of the source.
func (in *intake) checkGiven() error {
	for diffID := range in.wanted() {
		return fmt.Errorf("the source never gave layer %s", diffID)
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

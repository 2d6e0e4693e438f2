package load

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// errImportEnded means that a node has stopped reading. Its import's own failure says why.
var errImportEnded = errors.New("the node stopped reading")

// transfer has each node that doesn't hold all the batch's images link to what the store has, and
// import the rest from one read of the source. It returns the images.
func (l *Loader) transfer(ctx context.Context, b batch, states []*state, store *state, result *Result) ([]*image, error) {
	ctx, watch := guard(ctx, l.options.stall(), sourceSilent)
	defer watch.stop(nil)
	var streams []*nodeStream
	var imports sync.WaitGroup
	var recorded atomic.Pointer[[]*image] // Set once the source has been read, from when a node may record the images.
	for i, n := range l.nodes {
		if !b.once && !slices.ContainsFunc(b.images, func(img *image) bool { return !states[i].holds(img) }) {
			continue
		}
		links, linked := states[i].linking(store, b.images)
		if result.Nodes[i].BytesLinked = blobsOf(links); len(links) > 0 {
			result.used(byLink)
		}
		if b.once || len(linked.missing(b.images)) > 0 {
			result.used(byStream)
		}
		reader, writer := io.Pipe()
		importing, ended := context.WithCancel(ctx)
		streams = append(streams, &nodeStream{node: n, state: linked, held: states[i], to: writer, importing: importing, index: i})
		imports.Go(func() {
			defer ended()
			defer reader.CloseWithError(errImportEnded)
			if _, err := n.stream(ctx, reader, importScript, linkArguments(links)...); err != nil && ctx.Err() == nil {
				if watch.stop(n.importFailed(ctx, err)); recorded.Load() != nil {
					n.forget(ctx, states[i], *recorded.Load())
				}
			}
		})
	}
	if len(streams) == 0 {
		return b.images, nil
	}
	out := newFanOutWriter(b.images, streams, watch)
	// A read of the source may block beyond the reach of ctx, so a failure waits for it only briefly.
	written := make(chan struct{})
	go func() {
		defer close(written)
		err := b.read(ctx, out.intake)
		if err == nil {
			recorded.Store(&out.images)
			err = out.finish()
		}
		if err != nil && !errors.Is(err, errImportEnded) {
			watch.stop(err)
		}
		for _, stream := range streams {
			_ = stream.to.Close() // A pipe's Close cannot fail.
		}
		// No bytes move while a node unpacks, but its snapshots grow.
		for _, stream := range streams {
			symptom := "node " + stream.node.Name + " unpacked nothing"
			watch.await(symptom)
			watch.poll(stream.importing, symptom, func(ctx context.Context) ([]byte, error) { return stream.node.run(ctx, unpackingScript) })
		}
	}()
	imports.Wait()
	if ctx.Err() == nil {
		<-written
		for _, stream := range streams {
			result.Nodes[stream.index].BytesSent = stream.sent
		}
		return out.images, nil
	}
	select {
	case <-written:
	case <-time.After(cleanupTimeout):
	}
	return nil, context.Cause(ctx)
}

func linkArguments(links []layer) (args []string) {
	for _, link := range links {
		args = append(args, link.chainID.Hex+":"+link.parent.Hex)
	}
	return args
}

package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const (
	// collectAbove is the size from which we wait for containerd to drop the blobs that it has unpacked.
	collectAbove   = 1 << 20
	cleanupTimeout = 2 * time.Second
)

// storeError is a failure of the store, which streaming may get around.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// deliverSomehow tries again after a failure that another look at the nodes, another way to read the
// source, or streaming may not have.
func (l *Loader) deliverSomehow(ctx context.Context, b batch, states []*state) (Result, []*state, error) {
	var unpackedSoFar int64
	for looked, streaming := false, false; ; {
		result, after, err := l.deliver(ctx, b, states)
		unpackedSoFar += result.BytesUnpacked
		result.BytesUnpacked = unpackedSoFar
		switch {
		case err == nil || b.once || ctx.Err() != nil || errors.Is(err, errStalled) || isFull(err):
			return result, after, err
		case isMissingContent(err) && !looked:
			// A layer that we had counted on has just been collected or trimmed.
			looked = true
		case saidAny(err, "was changed in the store") && !looked && l.options.Store.DropChanged(ctx, l.nodes[0].Image, chainIDsOf(b.images)) == nil:
			looked = true
			progress.Note(ctx, "unpacking layers again, since their files in volume %s were changed", unpacked.VolumeName)
		case b.otherwise != nil && b.otherwise(ctx, err):
			b.ordered = false
		case !streaming && (errors.As(err, new(storeError)) || strings.Contains(result.Loader, byLink)):
			streaming = true
			progress.Note(ctx, "streaming the layers, since the store of unpacked layers failed: %v", err)
		default:
			return result, after, err
		}
		var again error
		if states, again = l.inspect(ctx); again != nil {
			return result, nil, err
		}
		if streaming {
			states[0].stored = nil
		}
		if _, err := l.check(states, []batch{b}); err != nil {
			return result, nil, err
		}
	}
}

func chainIDsOf(images []*image) (ids []v1.Hash) {
	for _, layer := range new(state).missing(images) {
		ids = append(ids, layer.chainID)
	}
	return ids
}

// deliver makes every node serve the batch's images, and returns the nodes' new states.
func (l *Loader) deliver(ctx context.Context, b batch, states []*state) (result Result, after []*state, err error) {
	result.Nodes = make([]NodeResult, len(l.nodes))
	store := storeOf(states)
	if images := l.toUnpack(b, states, store); len(images) > 0 {
		size := sizeOf(store.missing(images))
		if result.BytesUnpacked, store, err = unpack(ctx, l.options, l.nodes[0].Image, b, images); err != nil {
			if isFull(err) {
				err = fault.Machine("the engine's disk is full: %w", err).WithFix("Free some disk space: see e2e-runner prune --caches and docker system df.")
			}
			return result, nil, storeError{err}
		}
		l.added.Add(size)
	}
	images, err := l.transfer(ctx, b, states, store, &result)
	if err != nil {
		return result, nil, err
	}
	after = slices.Clone(states)
	err = l.eachNode(ctx, func(ctx context.Context, i int, n *node) (err error) {
		moved := &result.Nodes[i]
		moved.Name = n.Name
		if !b.once {
			moved.BytesSkipped = blobsOf(new(state).missing(images)) - blobsOf(states[i].missing(images))
		}
		if moved.BytesSent == 0 && states[i].serves(images...) {
			return nil
		}
		_, linked := states[i].linking(store, b.images)
		l.added.Add(sizeOf(linked.missing(images)))
		steps := naming(states[i], images)
		if moved.BytesSent > collectAbove {
			steps.collect()
		}
		after[i], err = n.applyAndWait(ctx, steps, fmt.Sprint(images), func(now *state) bool { return now.serves(images...) })
		return err
	})
	if err == nil && l.options.OnName != nil {
		for _, img := range images {
			for _, name := range img.names {
				l.options.OnName(name)
			}
		}
	}
	return result, l.seen(after), err
}

// naming gives images, once they are unpacked, the names that they lacked.
func naming(before *state, images []*image) (steps change) {
	for _, img := range images {
		// An image that came by another tool may have no record under its ID. It gets one before any tag moves.
		if before.holds(img) && !before.records[img.id.String()] {
			steps.add("tag", before.recordsOf(before.find(img))[0], img.id.String())
		}
	}
	for _, img := range images {
		if names := before.unnamed(img); len(names) > 0 {
			steps.add("tag", append([]string{img.id.String()}, names...)...)
		}
	}
	return steps
}

// forget removes the records that a failed import left, so that the CRI doesn't offer those images.
func (n *node) forget(ctx context.Context, before *state, images []*image) {
	var steps change
	for _, img := range images {
		if !before.records[img.id.String()] {
			steps.add("remove", img.id.String())
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_, _ = n.run(ctx, changeScript, steps...) // If a record stays, the next load finds its snapshot missing.
}

// importFailed explains what ctr said.
func (n *node) importFailed(ctx context.Context, err error) error {
	switch {
	case isFull(err):
		return fault.Machine("the disk of node %s is full: %w", n.Name, err).WithFix("Free some of Docker's disk space.")
	case saidAny(err, "wrong diff id", "gzip: invalid", "flate: corrupt", "invalid tar header"):
		return fault.Usage("node %s found a layer to be corrupt: %w", n.Name, err).WithFix("Build, save or download the image again.")
	default:
		return n.failed(ctx, "import into", err)
	}
}

// saidAny tells if the output of a failed program has one of the phrases.
func saidAny(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(fault.Explain(err).Evidence, phrase) })
}

func isFull(err error) bool {
	return saidAny(err, "no space left on device", "No space left on device")
}

func isMissingContent(err error) bool {
	return saidAny(err, "has left the store") ||
		saidAny(err, "failed to extract layer") && saidAny(err, "not found") ||
		saidAny(err, "parent snapshot") && saidAny(err, "does not exist")
}

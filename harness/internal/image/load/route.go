package load

import (
	"maps"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
)

// worthUnpacking bounds how much more the store may lack than a node does. Beyond it, as for a small
// change to a base that the nodes got in another way, streaming is less work.
const worthUnpacking = 4

// storeOf returns the store as if it were a node, or nil unless all the nodes can link to it.
func storeOf(states []*state) *state {
	if len(states) == 0 || slices.ContainsFunc(states, func(s *state) bool { return s.stored == nil }) {
		return nil
	}
	return holding(states[0].stored)
}

func holding(layers unpacked.Layers) *state {
	s := &state{snapshots: map[string]bool{}}
	for id := range layers {
		s.snapshots[id] = true
	}
	return s
}

// missing returns each layer of the images that has no snapshot, once, and after those below it.
func (s *state) missing(images []*image) (layers []layer) {
	for _, img := range images {
		for _, lacked := range s.lacks(img) {
			if !slices.ContainsFunc(layers, func(other layer) bool { return other.chainID == lacked.chainID }) {
				layers = append(layers, lacked)
			}
		}
	}
	return layers
}

// linking returns the layers that the node lacks and can link to in a store, which may be nil, and its state once it has.
func (s *state) linking(store *state, images []*image) (links []layer, after *state) {
	after = new(*s)
	after.snapshots = map[string]bool{}
	maps.Copy(after.snapshots, s.snapshots)
	for _, lacked := range s.missing(images) {
		id := lacked.chainID.String()
		if store != nil && store.snapshots[id] && (lacked.parent.Hex == "" || after.snapshots[lacked.parent.String()]) {
			links, after.snapshots[id] = append(links, lacked), true
		}
	}
	return links, after
}

// toUnpack returns the images that go through the store: those with layers that a node could not link to yet.
// It returns none where streaming those layers is better.
func (l *Loader) toUnpack(b batch, states []*state, store *state) (images []*image) {
	if store == nil || b.once {
		return nil
	}
	var all, most int64
	for _, s := range states {
		_, linked := s.linking(store, b.images)
		streamed := sizeOf(linked.missing(b.images))
		all, most = all+streamed, max(most, streamed)
		for _, img := range b.images {
			if len(linked.lacks(img)) > 0 && !slices.Contains(images, img) {
				images = append(images, img)
			}
		}
	}
	if all < l.streamBelow || sizeOf(store.missing(images)) > worthUnpacking*most {
		return nil
	}
	return images
}

func sizeOf(layers []layer) (total int64) {
	for _, layer := range layers {
		total += layer.unpacked
	}
	return total
}

func blobsOf(layers []layer) (total int64) {
	for _, layer := range layers {
		total += layer.blob
	}
	return total
}

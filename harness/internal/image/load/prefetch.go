package load

import (
	"context"
	"sync"
	"sync/atomic"
)

// Prefetcher unpacks images into the store before there are nodes to load them into. It is safe for concurrent use.
type Prefetcher struct {
	options   Options
	nodeImage string

	// store is as it was at first, and room is what may still be added.
	listed sync.Once
	store  *state
	room   atomic.Int64
}

// NewPrefetcher returns a Prefetcher for nodes of an image.
func NewPrefetcher(nodeImage string, options Options) *Prefetcher {
	return &Prefetcher{options: options, nodeImage: nodeImage}
}

// Unpack returns the bytes that it has put into the store. Whatever it cannot do, or has not plenty
// of room for, it leaves to the load, which says what is wrong.
func (p *Prefetcher) Unpack(ctx context.Context, given Image) int64 {
	b, err := storeBatch(given)
	if err != nil || p.options.Budget > 0 {
		return 0
	}
	p.listed.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, p.options.stall())
		defer cancel()
		layers, free, _ := p.options.Store.List(ctx, p.nodeImage)
		p.store = holding(layers)
		p.room.Store(free / 2) // The other half is for the cluster itself.
	})
	size := sizeOf(p.store.missing(b.images))
	if p.room.Add(-size) < 0 || size == 0 {
		p.room.Add(size)
		return 0
	}
	bytes, _, _ := unpack(ctx, p.options, p.nodeImage, b, b.images)
	return bytes
}

// Package load puts images into Kind nodes. A node that mounts the store of unpacked layers gets
// links into it. Any other is sent the layers that it lacks.
package load

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// The default and the least value of Options.Stall.
const (
	DefaultStall  = 2 * time.Minute
	ShortestStall = 100 * time.Millisecond
)

// Options tune a Loader. The zero value is fine.
type Options struct {
	// Store, if set, is used for nodes that mount it.
	Store *unpacked.Store
	// Budget is the most that the Loader may have added to the disk at any moment. With 0, only
	// the free space limits it.
	Budget int64
	// Stall is how long a load may make no progress.
	Stall time.Duration
	// OnName, if set, gets each name of an image that the nodes now have, in full.
	OnName func(string)
}

func (o Options) stall() time.Duration { return max(cmp.Or(o.Stall, DefaultStall), ShortestStall) }

// Loader loads into a fixed set of nodes. It is safe for concurrent use.
type Loader struct {
	options Options
	engine  *engine.Engine
	nodes   []*node
	// A container takes longer to start than streamBelow bytes take to reach nodes, or saveBelow to be saved.
	streamBelow, saveBelow int64
	// turn lets one load or removal go at a time, so that each finds the nodes and the disk as the last left them.
	turn *semaphore.Weighted
	// added is what has been spent of the budget.
	added atomic.Int64
}

// New returns a Loader for nodes.
func New(docker *engine.Engine, nodes []engine.Node, options Options) *Loader {
	l := &Loader{options: options, engine: docker, streamBelow: 64 << 20, saveBelow: 32 << 20, turn: semaphore.NewWeighted(1)}
	for _, n := range nodes {
		l.nodes = append(l.nodes, &node{Node: n, engine: docker, stall: options.stall()})
	}
	return l
}

// batch is the images that one read of a source provides, and one import in each node takes.
type batch struct {
	images []*image
	// read sends the layers that are wanted, and sets the config of each image that is not settled.
	// For a source that tells its images only at its end, it sets the intake's images too.
	read func(context.Context, *intake) error
	// once is set if read cannot be called again, and ordered if it gives lower layers first.
	once, ordered bool
	// otherwise, if set, reports whether read has another way to try after a failure.
	otherwise func(ctx context.Context, failure error) bool
}

func (l *Loader) load(ctx context.Context, batches []batch) (result Result, err error) {
	if err := checkNames(imagesOf(batches)); err != nil {
		return Result{}, err
	}
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return Result{}, context.Cause(ctx)
	}
	defer l.turn.Release(1)
	states, err := l.inspect(ctx)
	if err != nil {
		return Result{}, err
	}
	if _, err := l.check(states, batches); err != nil {
		return Result{}, err
	}
	for _, b := range batches {
		var moved Result
		if moved, states, err = l.deliverSomehow(ctx, b, states); err != nil {
			return Result{}, err
		}
		result.Add(moved)
	}
	return result, nil
}

func imagesOf(batches []batch) (images []*image) {
	for _, b := range batches {
		images = append(images, b.images...)
	}
	return images
}

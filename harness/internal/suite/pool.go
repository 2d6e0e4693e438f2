package suite

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// mostSlots limits the specs that run at once by default, since each takes a process.
const mostSlots = 24

// Pool lets suites share their clusters. It limits how many specs run at once, and gives a suite the
// clusters alone for its Serial specs. It is safe for concurrent use.
type Pool struct {
	suites []string
	// slots has one for each spec that may run, and heavy one for each of those that may keep the processors busy.
	slots, heavy *semaphore.Weighted
	// width is how many slots one suite asks for, and heavyWidth how many of them may be heavy.
	width, heavyWidth int

	mu sync.Mutex
	// active holds the suites that have neither left nor are waiting to be alone.
	active map[string]bool
	// waiting holds those that are, each with a channel that is closed at its turn.
	waiting map[string]chan struct{}

	stopped chan struct{}
	stop    func()
}

// NewPool returns a pool in which all the suites are active, so each must Leave it. With procs 0, the
// number of cores decides how many specs run at once.
func NewPool(suites []string, procs, cores int) *Pool {
	slots, widest := procs, procs
	if procs == 0 {
		// Most specs wait for the cluster far longer than they compute.
		slots, widest = min(4*(cores+1), mostSlots), max(4, cores/2)
	}
	// A heavy spec leaves the processors idle while its pods start, find each other and stop.
	heavy := min(slots, max(4, cores/2))
	p := &Pool{
		suites: suites, slots: semaphore.NewWeighted(int64(slots)), heavy: semaphore.NewWeighted(int64(heavy)),
		width: min(widest, max(2, (slots+len(suites)-1)/len(suites))), heavyWidth: (heavy + len(suites) - 1) / len(suites),
		active: map[string]bool{}, waiting: map[string]chan struct{}{}, stopped: make(chan struct{}),
	}
	p.stop = sync.OnceFunc(func() { close(p.stopped) })
	for _, name := range suites {
		p.active[name] = true
	}
	return p
}

// Procs returns how many processes a suite gets for so many heavy and other groups of specs.
func (p *Pool) Procs(heavy, light int) (forHeavy, forLight int) {
	forHeavy = min(heavy, p.heavyWidth, p.width)
	return forHeavy, min(light, max(1, p.width-forHeavy))
}

// Share does work once there is room for so many specs beside those that run.
func (p *Pool) Share(ctx context.Context, procs int, heavy bool, work func() error) error {
	needed := []*semaphore.Weighted{p.heavy, p.slots}
	if !heavy {
		needed = needed[1:]
	}
	for _, room := range needed {
		if err := room.Acquire(ctx, int64(procs)); err != nil {
			return err
		}
		defer room.Release(int64(procs))
	}
	return work()
}

// awaitAlone returns once every other suite has left or waits here too. The suite is then alone until
// it leaves or calls this again. Suites get their turns in the pool's order.
func (p *Pool) awaitAlone(ctx context.Context, suite string) error {
	turn := make(chan struct{})
	p.mu.Lock()
	p.waiting[suite] = turn
	p.deactivate(suite)
	p.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Leave says that a suite has ended.
func (p *Pool) Leave(suite string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, suite)
	p.deactivate(suite)
}

// deactivate gives the next suite its turn, if this one was the last in its way. The caller holds the lock.
func (p *Pool) deactivate(suite string) {
	delete(p.active, suite)
	next := slices.IndexFunc(p.suites, func(name string) bool { return p.waiting[name] != nil })
	if len(p.active) == 0 && next >= 0 {
		name := p.suites[next]
		p.active[name] = true
		close(p.waiting[name])
		delete(p.waiting, name)
	}
}

// The methods below take a nil Pool to be that of a suite which runs by itself.

// Stopped reports whether --fail-fast has met a failure in one of the suites.
func (p *Pool) Stopped() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.stopped:
		return true
	default:
		return false
	}
}

func (p *Pool) failFast() {
	if p != nil {
		p.stop()
	}
}

// hasNeighbours says that the pool is of more than one suite.
func (p *Pool) hasNeighbours() bool { return p != nil && len(p.suites) > 1 }

// isNeighbour says that other is one of the suites that run beside a suite.
func (p *Pool) isNeighbour(suite, other string) bool {
	return p != nil && other != suite && slices.Contains(p.suites, other)
}

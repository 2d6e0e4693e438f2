package install

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	probeInterval = 200 * time.Millisecond
	// probeTimeout ends a request that went to a pod that has gone, which would hang for longer.
	probeTimeout = 3 * time.Second
)

// watch measures for how long a kind's webhooks let no job in.
type watch struct {
	kind string
	// stop returns once no probe is under way.
	stop func()

	mu      sync.Mutex
	samples []sample
}

// sample is one probe, and when it was sent.
type sample struct {
	at  time.Time
	err error
}

func startWatch(kind string, probe func(context.Context) error) *watch {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	w := &watch{kind: kind, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for ticks := time.Tick(probeInterval); ; <-ticks {
			limited, cancel := context.WithTimeout(ctx, probeTimeout)
			taken := sample{at: time.Now()}
			taken.err = probe(limited)
			cancel()
			if ctx.Err() != nil {
				return
			}
			w.mu.Lock()
			w.samples = append(w.samples, taken)
			w.mu.Unlock()
		}
	})
	return w
}

// latest returns the last probe's error.
func (w *watch) latest() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.samples) == 0 {
		return errors.New("no probe has ended yet")
	}
	return w.samples[len(w.samples)-1].err
}

// String counts the time from each probe that failed until the next was sent.
func (w *watch) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var unavailable time.Duration
	failed := 0
	for i, taken := range w.samples {
		if taken.err != nil {
			failed++
		}
		if i > 0 && w.samples[i-1].err != nil {
			unavailable += taken.at.Sub(w.samples[i-1].at)
		}
	}
	return fmt.Sprintf("%s webhooks were unavailable for %.1f s (%d of %d probes failed).", w.kind, unavailable.Seconds(), failed, len(w.samples))
}

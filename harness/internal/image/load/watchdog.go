package load

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const (
	sourceSilent  = "the source gave no data"
	checksPerWait = 4
)

var errStalled = errors.New("the load stalled")

// watchdog ends a transfer that has stopped moving. A slow one may take as long as it likes.
type watchdog struct {
	limit time.Duration
	// stop ends the context that guard returned.
	stop context.CancelCauseFunc

	mu      sync.Mutex
	since   time.Time
	extra   time.Duration
	symptom string
}

// await notes progress, and what it will mean if no more comes.
func (w *watchdog) await(symptom string) { w.allow(symptom, 0) }

// allow is await for a step that is known to be silent for a while.
func (w *watchdog) allow(symptom string, extra time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since, w.extra, w.symptom = time.Now(), extra, symptom
}

// guard returns a context that ends, with the symptom as its cause, once progress stops.
func guard(ctx context.Context, limit time.Duration, symptom string) (context.Context, *watchdog) {
	w := &watchdog{limit: limit, since: time.Now(), symptom: symptom}
	ctx, w.stop = context.WithCancelCause(ctx)
	go w.every(ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if allowed := w.limit + w.extra; time.Since(w.since) > allowed {
			w.stop(fault.Machine("%w: %s for %s", errStalled, w.symptom, allowed.Round(time.Millisecond)).
				WithFix("Check Docker's free disk space and CPU use, then try again. Layers that have arrived are not sent twice."))
		}
	})
	return ctx, w
}

// poll counts a change in what look returns as progress, until ctx ends.
func (w *watchdog) poll(ctx context.Context, symptom string, look func(context.Context) ([]byte, error)) {
	var last string
	w.every(ctx, func() {
		if now, err := look(ctx); err == nil && string(now) != last {
			last = string(now)
			w.await(symptom)
		}
	})
}

func (w *watchdog) every(ctx context.Context, do func()) {
	for tick := time.Tick(w.limit / checksPerWait); ; do() {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// watched counts reading as progress, so that skipping a large layer of a stream is no stall.
func watched(r io.Reader, watch *watchdog) io.Reader {
	if file, ok := r.(*io.SectionReader); ok {
		return io.NewSectionReader(readerAtFunc(func(p []byte, offset int64) (int, error) {
			watch.await(sourceSilent)
			return file.ReadAt(p, offset)
		}), 0, file.Size())
	}
	return readerFunc(func(p []byte) (int, error) {
		defer watch.await(sourceSilent)
		return r.Read(p)
	})
}

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

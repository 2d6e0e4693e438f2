package engine

import (
	"context"
	"errors"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

const (
	heartbeat = time.Second
	// pingRetryDelay is the pause before a failed ping is repeated. One broken connection is no outage.
	pingRetryDelay = 500 * time.Millisecond
)

// Monitor calls Check every second until stop is called, and passes its first error to onLoss.
func (e *Engine) Monitor(limit time.Duration, onLoss func(error)) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for retry.Pause(ctx, heartbeat) {
			if err := e.Check(ctx, limit); err != nil {
				onLoss(err)
				return
			}
		}
	}()
	return stop
}

// Check returns an error if the engine is gone, or is silent for as long as limit. From then on the
// engine counts as lost. An end of ctx is no error.
func (e *Engine) Check(ctx context.Context, limit time.Duration) error {
	if err := e.Lost(); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err := e.api.Ping(limited)
	if err != nil && retry.Pause(limited, pingRetryDelay) {
		_, err = e.api.Ping(limited)
	}
	const leftovers = "The next run, or e2e-runner prune, removes what this run left behind."
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(limited.Err(), context.DeadlineExceeded):
		e.lose(fault.Machine("the Docker engine at %s has not answered for %s", e.host, limit).
			WithFix("Restart Docker or, if it is only slow, raise timeouts.engine in the config. %s", leftovers))
	default:
		e.lose(fault.Machine("the Docker engine at %s went away", e.host).WithEvidence(err.Error()).
			WithFix("Start Docker again. %s", leftovers))
	}
	return e.Lost()
}

// Lost returns the error of the first Check that failed, or nil.
func (e *Engine) Lost() error { return context.Cause(e.lost) }

// CleanupContext returns a context that outlives ctx. It ends after limit, or once the engine is lost.
func (e *Engine) CleanupContext(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	forget := context.AfterFunc(e.lost, func() { abort(e.Lost()) })
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fault.Machine("cleaning up did not finish in %s", limit).WithFix("Run e2e-runner prune. To wait longer, raise timeouts.teardown in the config."))
	return ctx, func() {
		forget()
		cancel()
		abort(nil)
	}
}

// Package poll waits on a cluster. It retries through outages, and says what a failed wait was
// waiting for and who is to blame.
package poll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

const (
	pollInterval = 200 * time.Millisecond
	noteInterval = 10 * time.Second
	// outageGracePeriod is how long the API server may keep failing.
	outageGracePeriod = 30 * time.Second
	// evidenceTimeout limits the search for clues once a wait has ended.
	evidenceTimeout = 3 * time.Second
	parallelCalls   = 8
	// SlowMachineFix is the advice for a wait that may only have been too short.
	SlowMachineFix = "If the machine is only slow, raise timeouts.deploy in the config."
)

// Blocker is one thing that a wait is still waiting for.
type Blocker struct {
	Subject, Status string
	// gracePeriod, if set, is how long this may last before it counts as permanent.
	GracePeriod time.Duration
	Fix         string
	// pod, if set, is searched for clues when the wait fails.
	Pod *corev1.Pod
}

func (b Blocker) String() string { return b.Subject + ": " + b.Status }

// fault explains a blocker that has outlasted its grace period.
func (b Blocker) fault(ctx context.Context, c *kube.Client, all []Blocker) error {
	if found := diagnose.Webhook(ctx, c, b.Status); found != nil {
		return found
	}
	return fault.Change("%s", b).WithEvidence(Evidence(ctx, c, all)).WithFix("%s", b.Fix)
}

// timedOut is the cause of a context that has used up an operation's time.
type timedOut time.Duration

func (t timedOut) Error() string { return "not ready after " + time.Duration(t).String() }

// WithTimeout limits an operation. A wait that runs out of this time says what it was waiting for.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
}

// Until repeats check until it finds no blocker. A fault ends the wait; any other error is taken
// for an outage.
func Until(ctx context.Context, c *kube.Client, check func(context.Context) ([]Blocker, error)) (failure error) {
	var (
		last     []Blocker
		outage   error
		since    map[string]time.Time
		answered = time.Now()
		noted    = time.Now()
	)
	// The interval is counted from the end of a check, so that a slow API server gets a rest.
	const immediate, sliding = true, true
	interrupted := wait.Backoff{Duration: pollInterval}.DelayFunc().Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) {
		blockers, err := check(ctx)
		switch {
		case err == nil && len(blockers) == 0:
			return true, nil
		case ctx.Err() != nil:
			return false, ctx.Err()
		case errors.As(err, new(*fault.Error)):
			failure = err
		case err != nil:
			if outage = err; time.Since(answered) > diagnose.Allow(ctx, outageGracePeriod) {
				failure = fault.Machine("requests to the API server keep failing: %w", err)
			}
		default:
			last, outage, answered = blockers, nil, time.Now()
			since = firstSeen(blockers, since)
			for _, b := range blockers {
				if b.GracePeriod > 0 && time.Since(since[b.Subject]) >= b.GracePeriod {
					failure = b.fault(ctx, c, blockers)
					return true, nil
				}
			}
			if time.Since(noted) > noteInterval {
				progress.Note(ctx, "waiting for %s", blockers[0])
				noted = time.Now()
			}
		}
		return failure != nil, nil
	})
	if interrupted != nil {
		return expired(ctx, c, last, outage)
	}
	return failure
}

// firstSeen returns since when each blocker with a grace period has lasted without a break.
func firstSeen(blockers []Blocker, before map[string]time.Time) map[string]time.Time {
	since := map[string]time.Time{}
	for _, b := range blockers {
		if b.GracePeriod == 0 {
			continue
		}
		if since[b.Subject] = before[b.Subject]; since[b.Subject].IsZero() {
			since[b.Subject] = time.Now()
		}
	}
	return since
}

func expired(ctx context.Context, c *kube.Client, last []Blocker, outage error) error {
	cause := context.Cause(ctx)
	if !errors.As(cause, new(timedOut)) {
		return cause
	}
	switch {
	case outage != nil:
		return fault.Machine("%w: %w", cause, outage)
	case len(last) == 0:
		return fault.Machine("%w: the API server had not yet answered a request", cause).WithFix(SlowMachineFix)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
	defer cancel()
	for _, b := range last {
		if b.Pod == nil {
			continue
		}
		if found := diagnose.Unscheduled(ctx, c, b.Pod); found != nil {
			return fmt.Errorf("%w: %w", cause, found)
		}
	}
	return fault.Change("%w: %s", cause, last[0]).WithEvidence(Evidence(ctx, c, last)).
		WithFix("The cause is unknown: see the logs and events in the artifacts folder. %s", SlowMachineFix)
}

// Evidence lists the blockers, with clues about their pods. It works after ctx has ended.
func Evidence(ctx context.Context, c *kube.Client, blockers []Blocker) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
	defer cancel()
	var text strings.Builder
	for _, b := range blockers {
		fmt.Fprintln(&text, b)
	}
	for _, b := range blockers {
		if b.Pod != nil {
			fmt.Fprintln(&text, diagnose.PodDetails(ctx, c, b.Pod))
		}
	}
	return strings.TrimSpace(text.String())
}

// CheckEach looks at the items side by side, and returns their blockers in order.
func CheckEach[T any](ctx context.Context, items []T, look func(context.Context, T) ([]Blocker, error)) ([]Blocker, error) {
	found := make([][]Blocker, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, item := range items {
		group.Go(func() (err error) {
			found[i], err = look(ctx, item)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// Each repeats step for each item until it has once met no blocker.
func Each[T comparable](ctx context.Context, c *kube.Client, items []T, step func(context.Context, T) ([]Blocker, error)) error {
	var done sync.Map
	return Until(ctx, c, func(ctx context.Context) ([]Blocker, error) {
		return CheckEach(ctx, items, func(ctx context.Context, item T) ([]Blocker, error) {
			if _, ok := done.Load(item); ok {
				return nil, nil
			}
			blockers, err := step(ctx, item)
			if err == nil && len(blockers) == 0 {
				done.Store(item, true)
			}
			return blockers, err
		})
	})
}

// Retry repeats a call through an outage.
func Retry(ctx context.Context, c *kube.Client, call func(context.Context) error) error {
	return Until(ctx, c, func(ctx context.Context) ([]Blocker, error) { return nil, call(ctx) })
}

// RetryEach makes a call for each item, side by side, and repeats it through an outage.
func RetryEach[T comparable](ctx context.Context, c *kube.Client, items []T, call func(context.Context, T) error) error {
	return Each(ctx, c, items, func(ctx context.Context, item T) ([]Blocker, error) { return nil, call(ctx, item) })
}

package trial

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// job is a case of a sample, with its tries so far.
type job struct {
	Case
	subject *subject
	// control is an undisturbed run that waits as long as one with a finding has.
	control bool
	// last is the outcome of the latest try.
	last Outcome
	// isFresh says that it is whole, and not judged yet.
	isFresh bool
	// result has no state until the case is judged.
	result           Result
	misfires, passes int
}

// batch is trials that run side by side. One kill serves them all: from the point where a trial wants
// the controller dead, its writes for that trial are refused, so the time of the real kill makes no difference.
type batch struct {
	// pods are the controller's before the kill.
	pods     []string
	arriving sync.WaitGroup
	killed   chan struct{}
	// watching is held to look for a crash, and to restart the controller.
	watching sync.Mutex
	panics   []string
	// progressedAt is when any of its trials last got further, and workedAt when a write of the controller did that.
	// Until then the controller may have had a queue, or the machine no time. The lab's lock guards them.
	progressedAt, workedAt time.Time
}

// panicValue finds it in controller-runtime's entry about a panic that it has recovered from.
var panicValue = regexp.MustCompile(`\bpanic"?[=:] ?"(.+?)"`)

// crash ends a batch, whose outcomes are then worthless.
type crash struct{ error }

// runAll gives each job an outcome, in as few batches as it can.
func (l *Lab) runAll(ctx context.Context, jobs []*job) error {
	jobs = slices.Clone(jobs)
	rank := func(j *job) int { return count(j.subject.shared != "")*2 + count(!j.kills()) }
	slices.SortStableFunc(jobs, func(a, b *job) int { return rank(a) - rank(b) })
	for total := len(jobs); len(jobs) > 0; {
		size := 1
		for size < min(len(jobs), l.Parallel) && jobs[size].subject.shared == "" {
			size++
		}
		if total > size {
			progress.Note(ctx, "running %d at once; %d of %d done", size, total-len(jobs), total)
		}
		if _, err := l.runNarrowing(ctx, jobs[:size]); err != nil {
			return err
		}
		for _, j := range jobs[:size] {
			j.isFresh = true
		}
		jobs = jobs[size:]
	}
	return nil
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// runNarrowing runs a batch. After a crash it runs each half, until it has the case that causes it.
func (l *Lab) runNarrowing(ctx context.Context, jobs []*job) (crashed bool, err error) {
	trouble, err := l.runBatch(ctx, jobs)
	if err != nil || trouble == "" {
		return false, err
	}
	finding := model.Finding{Assertion: model.Crash, Text: trouble}
	if len(jobs) == 1 {
		jobs[0].last.Findings = []model.Finding{finding}
		return true, nil
	}
	progress.Note(ctx, "the controller has crashed; looking for the cause among %d cases", len(jobs))
	for _, half := range [][]*job{jobs[:len(jobs)/2], jobs[len(jobs)/2:]} {
		again, err := l.runNarrowing(ctx, half)
		if crashed = crashed || again; err != nil {
			return true, err
		}
	}
	if !crashed {
		finding.Text += " (no single case reproduces this)"
		jobs[0].subject.crashes = append(jobs[0].subject.crashes, finding)
	}
	return true, nil
}

// runBatch returns the text of a crash that it cannot pin on a trial. The controller then works again.
func (l *Lab) runBatch(ctx context.Context, jobs []*job) (trouble string, err error) {
	b := &batch{killed: make(chan struct{})}
	if b.pods, err = l.Controller.Pods(ctx); err != nil {
		return "", err
	}
	b.pods = append([]string{}, b.pods...)
	var trials []*trial
	for _, j := range jobs {
		trials = append(trials, l.newTrial(b, j, len(jobs) == 1))
	}
	err = l.execute(ctx, b, trials)
	var ended *crash
	if err == nil || errors.As(err, &ended) {
		err = l.checkCrash(ctx, b, true)
		if ended != nil || errors.As(err, &ended) {
			err = nil
		}
	}
	if err != nil {
		return "", err
	}
	// A line stays whole, since a secret that is cut could not be masked.
	for _, line := range b.panics {
		text := "the controller panics: " + line
		if value := panicValue.FindStringSubmatch(line); value != nil {
			text = "the controller panics: " + value[1]
		}
		if i := slices.IndexFunc(trials, func(t *trial) bool { return strings.Contains(line, t.run.Namespace) }); i < 0 || ended != nil {
			trouble = text
		} else if found := &trials[i].outcome.Findings; !has(*found, model.Crash) {
			*found = append([]model.Finding{{Assertion: model.Crash, Text: text}}, *found...)
			trials[i].outcome.Evidence = l.SaveEvidence(ctx, trials[i].run.Namespace)
		}
	}
	for _, t := range trials {
		t.last = t.outcome
	}
	if ended != nil {
		if len(jobs) == 1 {
			jobs[0].last.Evidence = l.SaveEvidence(ctx, trials[0].run.Namespace)
		}
		if trouble == "" {
			trouble = ended.Error()
		}
		// What has crashed it must go first, but some of that may need its webhook.
		_ = l.CleanUp(ctx)
		if err := l.Controller.Restart(ctx); err != nil {
			return "", fault.Change("%s, and does not start again: %w", trouble, err)
		}
	}
	return trouble, l.CleanUp(ctx)
}

// execute starts the trials that need no kill after it, since a restart would mend what they break.
func (l *Lab) execute(ctx context.Context, b *batch, trials []*trial) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var running, watching sync.WaitGroup
	watch, stopWatching := context.WithCancel(ctx)
	watching.Go(func() {
		for retry.Pause(watch, time.Second) {
			var ended *crash
			// The check at the end meets any other error too.
			if err := l.checkCrash(watch, b, false); errors.As(err, &ended) {
				abort(err)
			}
		}
	})
	start := func(kills bool) {
		for _, t := range trials {
			if t.kills() == kills {
				running.Go(func() {
					if err := t.execute(ctx); err != nil {
						abort(err)
					}
				})
			}
		}
	}
	start(true)
	b.arriving.Wait()
	if ctx.Err() == nil && slices.ContainsFunc(trials, (*trial).hasFired) {
		if err := l.kill(ctx, b); err != nil {
			abort(err)
		}
	}
	close(b.killed)
	if ctx.Err() == nil {
		start(false)
	}
	running.Wait()
	stopWatching()
	watching.Wait()
	return context.Cause(ctx)
}

func (l *Lab) kill(ctx context.Context, b *batch) error {
	if err := l.checkCrash(ctx, b, true); err != nil {
		return err
	}
	b.watching.Lock()
	defer b.watching.Unlock()
	err := l.Controller.Restart(ctx)
	if err != nil && ctx.Err() == nil && !fault.BlamesMachine(err) {
		return &crash{errors.New("the controller does not start again: " + err.Error())}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.restarted = true
	return err
}

// checkCrash returns a crash if the controller has exited. With readLog, it also notes the panics in its log.
func (l *Lab) checkCrash(ctx context.Context, b *batch, readLog bool) error {
	b.watching.Lock()
	defer b.watching.Unlock()
	if readLog {
		lines, err := l.Controller.Panics(ctx)
		if b.panics = append(b.panics, lines...); err != nil {
			return err
		}
	}
	exit, err := l.Controller.Exit(ctx)
	if exit != "" {
		return &crash{errors.New("the controller crashes: " + exit)}
	}
	return err
}

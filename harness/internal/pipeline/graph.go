package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// graph runs tasks side by side. The first failure cancels the others.
type graph struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	record  *recorder
	running sync.WaitGroup
}

func newGraph(ctx context.Context, record *recorder) *graph {
	ctx, cancel := context.WithCancelCause(ctx)
	return &graph{ctx: ctx, cancel: cancel, record: record}
}

// task is work that others can wait for.
type task struct {
	done chan struct{}
	err  error
}

// future is a task with a result, which is valid once the task has succeeded.
type future[T any] struct {
	*task
	value T
}

func (g *graph) start(work func(context.Context) error) *task {
	t := &task{done: make(chan struct{})}
	g.running.Go(func() {
		defer close(t.done)
		if t.err = work(g.ctx); t.err != nil {
			g.cancel(t.err)
		}
	})
	return t
}

func startFuture[T any](g *graph, work func(context.Context) (T, error)) *future[T] {
	f := &future[T]{}
	f.task = g.start(func(ctx context.Context) (err error) {
		f.value, err = work(ctx)
		return err
	})
	return f
}

// wait returns, once every task has ended, the first failure.
func (g *graph) wait() error {
	g.running.Wait()
	defer g.cancel(nil)
	return context.Cause(g.ctx)
}

func waitAll(ctx context.Context, tasks ...*task) error {
	for _, t := range tasks {
		select {
		case <-t.done:
			if t.err != nil {
				return t.err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (f *future[T]) get(ctx context.Context) (T, error) {
	if err := waitAll(ctx, f.task); err != nil {
		var none T
		return none, err
	}
	return f.value, nil
}

// stage does work as a named step of the report. The work may mark the step as cached or failed,
// and count bytes in it.
func (r *recorder) stage(ctx context.Context, name string, work func(context.Context, *report.Stage) error) error {
	started := time.Now()
	stage := report.Stage{Name: name, Result: report.StageDone, Start: seconds(started.Sub(r.began))}
	r.observer.StageStarted(name)
	err := work(progress.WithStage(ctx, name, r.observer), &stage)
	stage.Seconds = seconds(time.Since(started))
	if err != nil {
		stage.Result = report.ResultOf(ctx, false, err)
	}
	r.update(func(into *report.Report) { into.Stages = append(into.Stages, stage) })
	r.observer.StageEnded(stage)
	return err
}

func (r *recorder) hasFailedSpecs() (failed bool) {
	r.update(func(into *report.Report) {
		failed = slices.ContainsFunc(into.Specs, func(spec report.Spec) bool { return spec.State == report.SpecFailed })
	})
	return failed
}

func markCached(stage *report.Stage, cached bool) {
	if cached {
		stage.Result = report.StageCached
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

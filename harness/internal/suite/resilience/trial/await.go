package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// view is a trial's objects at one moment.
type view struct {
	// live and objects are in the same order.
	live    []*live
	objects []model.Object
	// synced is false while the cache may lack some.
	synced bool
	// starting says that a pod is starting or stopping, and collecting that the garbage collector has work left.
	starting, collecting, unschedulable bool
	// running says that a pod has not ended.
	running bool
}

func (v view) find(uid types.UID) *live {
	if i := slices.IndexFunc(v.live, func(o *live) bool { return o.GetUID() == uid }); i >= 0 {
		return v.live[i]
	}
	return nil
}

func (t *trial) look() (now view) {
	var ids []objectID
	t.locked(func() { ids = t.writtenIDs() })
	now.live, now.synced = t.lab.objects.list(t.run.Namespace, ids)
	t.locked(func() {
		for _, found := range now.live {
			object := model.Object{Ref: found.ref()}
			if known := t.written[found.id()]; known != nil {
				object.Role, object.OwnStatus = model.Touched, known.ownStatus
			}
			if t.children.Has(found.GetUID()) {
				object.Role = model.Child
			}
			if slices.Contains(t.run.UIDs, string(found.GetUID())) {
				object.Role = model.Sample
			}
			now.objects = append(now.objects, object)
		}
	})
	for i, found := range now.live {
		t.seen.Insert(found.GetUID())
		object := &now.objects[i]
		if found.resource == workloads[0].GroupResource() {
			pod := podStateOf(found)
			now.starting, now.unschedulable = now.starting || pod.starting, now.unschedulable || pod.unschedulable
			now.running, t.hadPod = now.running || !pod.ended, true
			if object.Role == model.Bystander {
				object.Fields = pod.summary
				continue
			}
		}
		object.Fields = found.fields()
		// The collector learns of a new CRD only every 30 s.
		owners := found.GetOwnerReferences()
		hasOwner := slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return !t.seen.Has(owner.UID) || now.find(owner.UID) != nil })
		now.collecting = now.collecting || len(owners) > 0 && !hasOwner
	}
	for _, sample := range t.samples {
		now.synced = now.synced && (t.seen.Has(sample.GetUID()) || time.Since(t.began) > t.lab.GracePeriod)
	}
	return now
}

// await returns once the run has come to rest: soon if check finds nothing wrong, or else when the
// controller has had all the time to put it right. It also finds hot loops.
func (t *trial) await(ctx context.Context, check func(view) []model.Finding) ([]model.Finding, error) {
	l, s := t.lab, t.subject
	settle := s.settle
	if t.control {
		settle = max(settle, l.GracePeriod)
	}
	var progress model.Progress
	began, progressedAt := time.Now(), time.Now()
	for {
		if !retry.Pause(ctx, pollInterval) {
			return nil, context.Cause(ctx)
		}
		now := t.look()
		if t.stage == model.Deleted {
			if err := t.deleteNext(ctx, now); err != nil {
				return nil, err
			}
		}
		// The controller stays down until the sample's objects are all deleted, or one of them waits for it.
		if t.Fault == DeleteWhileDown && t.stage == model.Deleted && !t.released && t.deleted < len(t.samples) && time.Since(began) < settle {
			continue
		}
		if waited, err := t.awaitKill(ctx); err != nil {
			return nil, err
		} else if waited {
			began, progressedAt = time.Now(), time.Now()
			continue
		}
		if progress.Observe(now.objects, l.Ignore) || !now.synced {
			t.outcome.longestPause, progressedAt = max(t.outcome.longestPause, time.Since(progressedAt)), time.Now()
			t.locked(func() {
				if t.batch.progressedAt = progressedAt; time.Since(t.lastWrite) < settle/3 {
					t.batch.workedAt = progressedAt
				}
			})
		}
		var idle, silent, allIdle, controllerIdle time.Duration
		var ranAway bool
		t.locked(func() {
			idle, silent, ranAway = min(time.Since(progressedAt), time.Since(t.firedAt)), time.Since(t.lastWrite), len(t.made) > mostCreates
			allIdle, controllerIdle = min(idle, time.Since(t.batch.progressedAt)), min(idle, time.Since(t.batch.workedAt))
		})
		if ranAway {
			return []model.Finding{{Assertion: model.HotLoop, Text: fmt.Sprintf("the controller has created over %d objects, and keeps creating more", mostCreates)}}, nil
		}
		overdue := time.Since(began) > l.Limit+settle
		if controllerIdle < settle && !overdue {
			continue
		}

		crowded := now.unschedulable && s.fits
		busy := now.starting || now.collecting || crowded
		gaveUp := overdue || allIdle >= settle+2*l.GracePeriod
		findings := check(now)
		// Pods that are on their way out, or that never get ready, tell nothing more of a run that has ended as it should.
		if len(findings) == 0 && silent >= settle && (t.stage == model.Deleted || s.endsBusy) {
			busy = false
		}
		rests := silent >= settle || idle >= l.LoopWindow
		if !gaveUp && (busy || !rests || len(findings) > 0 && allIdle < l.GracePeriod && !t.leavesAsBefore(findings)) {
			continue
		}
		if t.stage == model.Applied {
			t.outcome.podsEnded = t.hadPod && !now.running
		}
		t.outcome.crowded = t.outcome.crowded || now.unschedulable
		t.outcome.endedBusy, t.outcome.restless = t.outcome.endedBusy || busy, t.outcome.restless || overdue
		t.locked(func() {
			t.run.Ends[t.stage] = now.objects
			if idle >= l.LoopWindow || overdue && !busy {
				findings = append(model.FindHotLoop(t.run, l.Ignore, time.Now(), l.LoopWindow), findings...)
			}
		})
		return findings, nil
	}
}

// leavesAsBefore spares the later undisturbed runs the wait for what the first has left behind.
func (t *trial) leavesAsBefore(findings []model.Finding) bool {
	return t.subject.model == nil && t.stage == model.Deleted && len(findings) <= t.subject.leftBehind && !has(findings, model.Finalizer)
}

// awaitKill holds a trial whose controller counts as dead until it has been replaced.
func (t *trial) awaitKill(ctx context.Context) (waited bool, _ error) {
	t.locked(func() { waited = t.fenced != nil && !t.released })
	if !waited {
		return false, nil
	}
	t.arrive()
	select {
	case <-t.batch.killed:
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	t.locked(func() {
		t.released = true
		t.log(report.TimedWrite{Text: "the new controller is ready", Step: true})
	})
	return true, nil
}

package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/intercept"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// trial is one try of a case, in a namespace of its own.
type trial struct {
	*job
	lab   *Lab
	batch *batch
	alone bool
	began time.Time
	// arrive tells the batch that this trial is ready for the kill, or has no use for it.
	arrive func()

	namespace *corev1.Namespace
	// samples are those that have been created, of which the last deleted have been asked to go.
	samples []*unstructured.Unstructured
	deleted int
	// seen holds every object that the trial has had.
	seen    sets.Set[types.UID]
	hadPod  bool
	outcome Outcome

	// The lab's lock guards the rest.
	run             *model.Run
	stage           model.Stage
	creating, ended bool
	written         map[objectID]*written
	made            sets.Set[objectID]
	children        sets.Set[types.UID]
	lastWrite       time.Time
	timeline        []report.TimedWrite
	disturbance     string
	firedAt         time.Time
	refusals        int
	// fenced are the pods that count as dead: none of their writes gets through. released says that they are.
	fenced   []string
	released bool
}

func (l *Lab) newTrial(b *batch, j *job, alone bool) *trial {
	t := &trial{
		job: j, lab: l, batch: b, alone: alone, arrive: func() {},
		run:  &model.Run{Namespace: kube.SpecNamespacePrefix + rand.String(6), Nodes: l.Nodes},
		seen: sets.New[types.UID](), written: map[objectID]*written{}, made: sets.New[objectID](), children: sets.New[types.UID](),
	}
	if j.kills() {
		b.arriving.Add(1)
		t.arrive = sync.OnceFunc(b.arriving.Done)
	}
	return t
}

func (t *trial) locked(body func()) {
	t.lab.mu.Lock()
	defer t.lab.mu.Unlock()
	body()
}

func (t *trial) step(text string) {
	t.locked(func() { t.log(report.TimedWrite{Text: text, Step: true}) })
}

// execute fills in the outcome as far as it gets, and cleans up.
func (t *trial) execute(ctx context.Context) error {
	l := t.lab
	t.began = time.Now()
	t.locked(func() { l.trials = append(l.trials, t) })
	findings, err := t.live(ctx)
	t.locked(func() {
		t.ended = true
		run := *t.run
		t.outcome.run, t.outcome.Disturbance, t.outcome.Timeline = &run, t.disturbance, slices.Clone(t.timeline)
		t.outcome.outside = sets.New(slices.DeleteFunc(t.writtenIDs(), func(id objectID) bool { return run.Owns(id.namespace, id.name) })...)
	})
	t.arrive()
	t.outcome.Findings, t.outcome.Took = findings, time.Since(t.began)
	var refused *sampleRefused
	if errors.As(err, &refused) && ctx.Err() == nil {
		t.outcome.Findings, err = append(findings, model.Finding{Assertion: model.Untested, Text: refused.Error()}), nil
	}
	if err == nil && len(t.outcome.Findings) > 0 && !t.control && (t.Fault == None || !t.outcome.lagged() || t.misfires+1 == mostMisfires) {
		t.outcome.Evidence = l.SaveEvidence(ctx, t.run.Namespace)
	}
	if ctx.Err() == nil {
		_ = t.cleanUp(ctx) // The lab tries again, and reports it.
	}
	return err
}

// live takes the sample through its stages, and stops at the first that ends wrongly.
func (t *trial) live(ctx context.Context) ([]model.Finding, error) {
	if err := t.apply(ctx); err != nil {
		return nil, err
	}
	findings, err := t.await(ctx, t.compare)
	if err != nil || t.cannotGoOn(findings) || t.control {
		return findings, err
	}
	switch t.Fault {
	case Refuse, Kill:
		if t.Stage == model.Applied && !t.hasFired() {
			return nil, nil
		}
	case Touch:
		return t.touch(ctx)
	case DeleteChild:
		if findings, err = t.deleteChild(ctx); err != nil || t.cannotGoOn(findings) || !t.hasFired() {
			return findings, err
		}
	}
	t.locked(func() {
		t.stage = model.Deleted
		if t.Fault == DeleteWhileDown {
			t.fenced = t.batch.pods
			t.fire("the sample is deleted while the controller is down")
		} else {
			t.log(report.TimedWrite{Text: "the sample is deleted", Step: true})
		}
	})
	later, err := t.await(ctx, t.compare)
	if has(findings, model.HotLoop) {
		later = slices.DeleteFunc(later, func(f model.Finding) bool { return f.Assertion == model.HotLoop })
	}
	return append(findings, later...), err
}

// cannotGoOn is false for a hot loop that is excused, so that it hides nothing else.
func (t *trial) cannotGoOn(findings []model.Finding) bool {
	onlyLoops := !slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Assertion != model.HotLoop })
	return len(findings) > 0 && (!onlyLoops || !t.lab.Excuses(t.subject.Name, t.Case, findings))
}

func (t *trial) hasFired() (fired bool) {
	t.locked(func() { fired = t.disturbance != "" })
	return fired
}

// sampleRefused is the API server's answer to a request about the sample itself.
type sampleRefused struct{ error }

func (t *trial) apply(ctx context.Context) error {
	c := t.lab.Client
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.run.Namespace, Labels: map[string]string{kube.SpecNamespaceLabel: "true", intercept.Label: t.lab.ID}}}
	// An interrupt must not leave us unaware of it.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.lab.GracePeriod)
	defer cancel()
	if err := c.Create(creating, namespace); err != nil {
		return fmt.Errorf("create a namespace: %w", err)
	}
	t.namespace = namespace
	// Until it exists, pods are refused and their controllers back off.
	account := client.ObjectKey{Namespace: namespace.Name, Name: "default"}
	if err := retryFor(ctx, t.lab.Limit, func() error { return c.Get(ctx, account, &corev1.ServiceAccount{}) }); err != nil {
		return fmt.Errorf("wait for a new namespace's service account: %w", err)
	}
	t.step("the sample is created")
	for _, original := range t.subject.Objects {
		// A webhook may need a moment to see the object before this one.
		if err := retryFor(ctx, t.lab.GracePeriod/3, func() error { return t.create(ctx, original.DeepCopy()) }); err != nil {
			return &sampleRefused{fmt.Errorf("%s %s cannot be created: %w", original.GetKind(), original.GetName(), err)}
		}
	}
	return nil
}

func (t *trial) create(ctx context.Context, object *unstructured.Unstructured) error {
	c, kind := t.lab.Client, object.GroupVersionKind()
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	object.SetNamespace(t.run.Namespace)
	if err := resource.ResolveNamespace(c, object); err != nil {
		return err
	}
	// So it goes with the namespace, even if this process is killed.
	if object.GetNamespace() == "" {
		object.SetOwnerReferences(append(object.GetOwnerReferences(), metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: t.namespace.Name, UID: t.namespace.UID}))
	}
	t.lab.objects.watch(mapping.Resource)
	t.locked(func() { t.creating = true })
	err = c.Create(ctx, object, client.FieldValidation("Strict"))
	t.locked(func() {
		if t.creating = false; err != nil {
			return
		}
		t.samples, t.run.UIDs = append(t.samples, object), append(t.run.UIDs, string(object.GetUID()))
		if id := (objectID{mapping.Resource.GroupResource(), object.GetNamespace(), object.GetName()}); t.written[id] == nil {
			t.written[id] = &written{}
		}
	})
	return err
}

// deleteNext deletes the sample's objects from the last to the first, each once the one before has gone.
func (t *trial) deleteNext(ctx context.Context, now view) error {
	for ; t.deleted < len(t.samples); t.deleted++ {
		if t.deleted > 0 && now.find(t.samples[len(t.samples)-t.deleted].GetUID()) != nil {
			return nil
		}
		next := t.samples[len(t.samples)-1-t.deleted]
		if err := retryFor(ctx, t.lab.GracePeriod, func() error { return resource.Delete(ctx, t.lab.Client, next) }); err != nil {
			return &sampleRefused{fmt.Errorf("%s %s cannot be deleted: %w", next.GetKind(), next.GetName(), err)}
		}
	}
	return nil
}

func (t *trial) deleteChild(ctx context.Context) ([]model.Finding, error) {
	var victim *live
	now := t.look()
	t.locked(func() {
		for i, object := range now.objects {
			if object.Role == model.Child && t.subject.model.Key(t.run, object.Ref) == t.Object {
				victim = now.live[i]
			}
		}
	})
	if victim == nil {
		return nil, nil
	}
	t.locked(func() { t.fire("the child " + victim.ref().In(t.run.Namespace) + " is deleted") })
	// A webhook may protect it.
	if err := resource.Delete(ctx, t.lab.Client, victim.DeepCopy()); err != nil {
		t.misfire("it cannot be deleted: " + err.Error())
		return nil, ctx.Err()
	}
	var inUse bool
	findings, err := t.await(ctx, func(now view) []model.Finding {
		left := now.find(victim.GetUID())
		if left != nil && left.GetDeletionTimestamp() == nil {
			return []model.Finding{{Assertion: model.Untested, Text: t.Object + " was never seen to be deleted"}}
		}
		if inUse = left != nil && slices.ContainsFunc(left.GetFinalizers(), isProtection); inUse || left == nil && t.subject.finished {
			return nil
		}
		return t.compare(now)
	})
	if inUse {
		t.misfire("Kubernetes keeps it while it is in use")
	}
	return findings, err
}

func isProtection(finalizer string) bool {
	return finalizer == "kubernetes.io/pvc-protection" || finalizer == "kubernetes.io/pv-protection"
}

// misfire takes back a disturbance that has had no effect.
func (t *trial) misfire(why string) {
	t.outcome.whyNotFired = why
	t.locked(func() { t.disturbance = "" })
}

// compare returns how the objects differ from what is expected at the end of the stage.
func (t *trial) compare(now view) (findings []model.Finding) {
	t.locked(func() {
		switch {
		case t.subject.model != nil:
			findings = t.subject.model.Compare(t.run, t.stage, now.objects)
		case t.stage == model.Deleted:
			findings = (&model.Model{Ignore: t.lab.Ignore}).Compare(t.run, t.stage, now.objects)
		case len(t.run.Writes) == 0:
			findings = []model.Finding{{Assertion: model.Untested, Text: noWrites}}
		}
	})
	return findings
}

const noWrites = "the controller writes nothing for this sample"

// writtenIDs is called with the lock held.
func (t *trial) writtenIDs() []objectID { return slices.Collect(maps.Keys(t.written)) }

// retryFor repeats an attempt until it succeeds or the time is up.
func retryFor(ctx context.Context, limit time.Duration, attempt func() error) error {
	for began := time.Now(); ; {
		if err := attempt(); err == nil || time.Since(began) > limit || !retry.Pause(ctx, 2*pollInterval) {
			return err
		}
	}
}

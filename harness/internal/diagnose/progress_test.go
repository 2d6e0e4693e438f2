package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

func creating(pod *corev1.Pod) {
	pod.Status.Phase, pod.Status.ContainerStatuses[0].State = corev1.PodPending, waiting("ContainerCreating", "")
}

func turnedDown(pod *corev1.Pod) {
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "Insufficient cpu",
	}}}
}

func failedWith(code int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.ContainerStatuses[0].State = corev1.PodFailed, exited(code, "Error")
	}
}

func running(command ...string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Command = command }
}

func (w *world) warn(pod *corev1.Pod, reason, message string) {
	w.create(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "event-"}, Type: corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	})
}

func (w *world) lease(renewed time.Duration) {
	w.create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: w.Controllers[0], Name: "leader"}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("old"), LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: time.Now().Add(-renewed)},
	}})
}

// stalls reads a world a few times, with a step before each, and makes half the idle time pass in between.
func (w *world) stalls(step func(w *world, i int), mirrors ...Scope) bool {
	const idle = 10 * time.Second
	p := NewProgress(idle, 3*time.Minute)
	p.usage.readHost = func() hostTimes {
		if w.hostBusy {
			return hostTimes{busy: p.usage.host.busy + 9, idle: p.usage.host.idle + 1}
		}
		return hostTimes{busy: p.usage.host.busy + 1, idle: p.usage.host.idle + 1}
	}
	// A check of an overloaded server counts as progress, so it has to be made up for.
	for i, prompt := 0, 0; prompt < 5 && i < 50; i++ {
		if step != nil {
			step(w, i)
		}
		began := time.Now()
		if p.Stalled(w.Context(), append(mirrors, w.Scope)...) > 0 {
			return true
		}
		if prompt++; time.Since(began) > slowAnswer {
			prompt = 0
		}
		for _, at := range []*time.Time{&p.checked, &p.changed, &p.usage.worked} {
			*at = at.Add(-idle / 2)
		}
	}
	return false
}

func TestProgress(t *testing.T) {
	t.Parallel()
	newWorld := newWorlds(t)
	rank := func(w *world) { w.pod("rank") }
	annotate := func(w *world, value string) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "rank"}}
		w.check(w.Client.Patch(w.Context(), pod, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, `{"metadata":{"annotations":{"state":%q}}}`, value))))
	}
	for name, c := range map[string]struct {
		setUp  func(*world)
		step   func(w *world, i int)
		stalls bool
	}{
		"a controller that does nothing": {stalls: true},
		"a reconcile that repeats an error": {stalls: true, step: func(w *world, i int) {
			w.log("manager", `{"level":"info","msg":"Reconciling","namespace":%q,"reconcileID":"0000000%d-0000-0000-0000-000000000000"}`, w.namespace, i%10)
			w.errorEvidence(w.namespace, fmt.Sprintf("cannot create train-%c", 'a'+i))
		}},
		"a controller that is busy with another spec": {stalls: true, step: func(w *world, i int) { w.log("manager", "made part %d", i) }},
		"a controller that works through its steps":   {step: func(w *world, i int) { w.log("manager", "made part %d in %s", i, w.namespace) }},
		"a controller that makes objects": {step: func(w *world, i int) {
			w.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("part-", i)}})
		}},
		"an object that is rewritten with the time": {rank, func(w *world, i int) { annotate(w, fmt.Sprintf("checked at 03:04:%02d", i)) }, true},
		"an object that flaps":                      {rank, func(w *world, i int) { annotate(w, fmt.Sprint(i%2 == 0)) }, true},
		"an object that moves on":                   {rank, func(w *world, i int) { annotate(w, fmt.Sprint(i, " done")) }, false},

		"a rank that polls for its peer":    {func(w *world) { rank(w); w.cores = 0.01 }, func(w *world, i int) { w.log("rank", "retry %d", i) }, true},
		"a rank that prints its steps":      {rank, func(w *world, i int) { w.log("rank", "step %d", i) }, false},
		"a rank that polls as PyTorch does": {setUp: func(w *world) { rank(w); w.cores = 0.04 }, stalls: true},
		"a rank that computes":              {setUp: func(w *world) { rank(w); w.cores = 0.15 }},
		"a rank on a saturated machine":     {setUp: func(w *world) { rank(w); w.cores, w.hostBusy = 0.05, true }},
		"a rank that reads a slow disk":     {setUp: func(w *world) { rank(w); w.memoryGrowth = 4 << 20 }},
		"a rank on a saturated node":        {setUp: func(w *world) { rank(w); w.nodeCores = 1.9 }},
		"a rank that cannot be measured":    {setUp: func(w *world) { rank(w); w.noStats = true }},
		"a rank that the kubelet omits":     {setUp: func(w *world) { rank(w); w.running = nil }},
		"a rank that sleeps a minute":       {setUp: func(w *world) { w.pod("rank", running("sleep", "1m")) }},
		"a rank that sleeps often":          {setUp: func(w *world) { w.pod("rank", running("sh", "-c", strings.Repeat("sleep 5; ", 10))) }},
		"a rank that sleeps a day":          {setUp: func(w *world) { w.pod("rank", running("sleep", "86400")) }, stalls: true},
		"a deadline": {setUp: func(w *world) {
			w.pod("rank", func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(60)) })
		}},

		"an image that is being pulled": {setUp: func(w *world) { w.pod("rank", creating) }},
		"a volume that does not exist":  {setUp: func(w *world) { w.warn(w.pod("rank", creating), "FailedMount", `secret "ssh" not found`) }, stalls: true},
		"a pod that finds no node":      {setUp: func(w *world) { w.pod("rank", turnedDown) }, stalls: true},
		"room that another spec holds": {setUp: func(w *world) {
			other := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: kube.SpecNamespacePrefix}}
			w.create(other)
			w.pod("other", func(pod *corev1.Pod) { pod.Namespace = other.Name })
			w.pod("rank", turnedDown)
		}},
		"a pod in its grace period": {setUp: func(w *world) { w.check(w.Client.Delete(w.Context(), w.pod("rank"))) }},
		"an owner that was deleted": {setUp: func(w *world) {
			rank(w)
			w.Subjects = []client.Object{&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "owner", UID: "1"}}}
		}},
		"a leader that has just gone": {setUp: func(w *world) { w.lease(10 * time.Second) }},
		"a Lease that was abandoned":  {setUp: func(w *world) { w.lease(time.Hour) }, stalls: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if c.setUp != nil {
				c.setUp(w)
			}
			if got := w.stalls(c.step); got != c.stalls {
				t.Errorf("stalls is %t", got)
			}
		})
	}

	t.Run("a job that runs on another cluster", func(t *testing.T) {
		manager, worker := newWorld(t), newWorld(t)
		worker.pod("rank")
		worker.cores = 1
		if manager.stalls(nil, worker.Scope) {
			t.Error("it stalls")
		}
	})
}

func TestTimeAsleepIsNotIdleTime(t *testing.T) {
	t.Parallel()
	for late, stalls := range map[time.Duration]bool{0: true, time.Minute: false} {
		p := NewProgress(time.Second, time.Hour)
		p.changed, p.next = time.Now().Add(-time.Minute), time.Now().Add(-late)
		if got := p.Stalled(t.Context()) > 0; got != stalls {
			t.Errorf("after a check that is %s late, stalls is %t", late, got)
		}
	}
}

func TestIdlenessNeedsAMeasurementAfterTheDeadline(t *testing.T) {
	t.Parallel()
	began := time.Now().Add(-time.Hour)
	p := NewProgress(20*time.Second, time.Minute)
	p.checked, p.changed = began, began.Add(3*time.Second)
	rank := []container{{pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "1"}}}}
	for _, c := range []struct {
		at, used time.Duration
		// worked is when the last work is taken to have been done.
		worked time.Duration
		idle   bool
	}{
		{1, 1, 1, false},
		{15, 3, 5, false},
		{24, 3, 5, false},
		{36, 3, 5, true},
		{50, 5, 50, false},
		{65, 5, 50, false},
		{75, 5, 50, true},
	} {
		var m measurement
		m.CPU.Time, m.CPU.UsageCoreNanoSeconds = began.Add(c.at*time.Second), int64(c.used*time.Second)
		p.noteMeasurement("1", m, workingCores)
		worked, idle := p.usage.worked.Sub(began), p.usage.idleUntil(latest(p.changed, p.usage.worked).Add(p.idle), rank)
		if worked != c.worked*time.Second || idle != c.idle {
			t.Errorf("at %d s: worked at %s, idle is %t", c.at, worked, idle)
		}
	}
}

func TestEvidenceWithNoRule(t *testing.T) {
	t.Parallel()
	newWorld := newWorlds(t)
	peer := func(pod *corev1.Pod) { pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "WORLD_SIZE", Value: "3"}} }
	for name, c := range map[string]struct {
		setUp func(*world)
		// The evidence starts with first, and lacks absent.
		cause, first, absent string
	}{
		"a repeated error": {func(w *world) {
			w.Since = w.Since.Add(-time.Minute)
			for w.ago = 50 * time.Second; w.ago > 0; w.ago -= 10 * time.Second {
				w.errorEvidence(w.namespace, strings.Repeat("wrapped: ", 500)+"no such runtime")
				w.errorEvidence(kube.SpecNamespacePrefix+"other", "not ours")
			}
		}, "wrapped: no such runtime", "", "not ours"},
		"idle ranks before a passing error": {func(w *world) {
			w.errorEvidence(w.namespace, "not found")
			w.pod("rank", peer)
			w.log("rank", "waiting for 3 peers")
		}, "/rank is running but idle", "rank/main is running, and last printed: waiting for 3 peers\n  WORLD_SIZE=3\nmanager logged about", ""},
		"a container that failed": {func(w *world) {
			w.pod("rank", peer, failedWith(3))
			w.log("rank", "no such dataset")
		}, "failed with exit code 3: no such dataset", "rank/main exited with code 3, and last printed: no such dataset\n  WORLD_SIZE=3", ""},
		"a pod that failed and was deleted": {func(w *world) {
			pod := w.pod("rank", failedWith(3))
			w.check(w.Client.Delete(w.Context(), pod))
			w.Deleted = []PodLog{{pod, map[string]string{"main": "no such dataset\n"}}}
		}, "failed with exit code 3: no such dataset", "rank/main exited", ""},
		"a warning": {func(w *world) { w.warn(w.pod("rank", creating), "FailedMount", `secret "ssh" not found`) },
			`Warning FailedMount on Pod rank: secret "ssh" not found`, "Pod " + kube.SpecNamespacePrefix, ""},
		"a warning that its pod has got over": {func(w *world) {
			w.warn(w.pod("rank", func(pod *corev1.Pod) {
				pod.Status.ContainerStatuses[0].State.Running.StartedAt = metav1.NewTime(time.Now().Add(time.Minute))
			}), "FailedMount", "timed out")
		}, "is running but idle", "rank/main is running", "FailedMount"},
		"a status that is never written": {func(w *world) {
			owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "train"}}
			w.create(owner)
			w.Subjects = []client.Object{owner}
			w.pod("rank", failedWith(0), func(pod *corev1.Pod) {
				pod.Status.Phase = corev1.PodSucceeded
				pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
			})
		}, "/rank is Succeeded, but the status of its owner, ConfigMap train, does not say so", "Pod ", ""},
		"nothing at all": {func(*world) {}, "no controller logged an error", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Stalled = true
			c.setUp(w)
			got := Explain(t.Context(), "", w.Scope)
			verdict{fault.BlameChange, c.cause, ""}.check(t, got)
			if got != nil && (strings.Contains(got.Error(), "\n") || !strings.HasPrefix(got.Evidence, c.first) || c.absent != "" && strings.Contains(got.Evidence, c.absent)) {
				t.Errorf("got %q with the evidence:\n%s", got, got.Evidence)
			}
		})
	}

	t.Run("a rule in one cluster comes before evidence in another", func(t *testing.T) {
		manager, worker := newWorld(t), newWorld(t)
		worker.pod("rank", creating, func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State = waiting("InvalidImageName", "") })
		verdict{fault.BlameChange, "names the invalid image", ""}.check(t, Explain(t.Context(), "", manager.Scope, worker.Scope))
	})
}

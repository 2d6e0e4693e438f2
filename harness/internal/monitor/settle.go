package monitor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// exitLag is how long it takes to notice an exit. The kubelet asks once a second whether the
// container of a log that is followed still runs, and ends the log if not.
const exitLag = 1500 * time.Millisecond

// downController is a controller that does not run. It has no pod if that is what is wrong.
type downController struct {
	workload workload
	pod      *corev1.Pod
	// exiting says that a log has not stayed open, and the pod's status has yet to say why.
	exiting bool
}

// settle waits until the chosen controllers run, and adds a crash for one that does not. With
// linger, it first gives an exit of this moment the time to show.
func (m *Monitor) settle(ctx context.Context, linger bool, chosen func(workload) bool) error {
	began := time.Now()
	for {
		if err := m.sync(ctx); err != nil {
			return err
		}
		down, crashed, watching := m.findDown(chosen)
		waited := time.Since(began)
		switch {
		// A panic in a log may be followed by an exit, which explains it better.
		case watching && (linger || crashed) && waited < exitLag:
			retry.Pause(ctx, exitLag-waited)
			continue
		case len(down) == 0:
			return nil
		case crashed && (waited > m.timeouts.GracePeriod.Duration || !slices.ContainsFunc(down, func(o downController) bool { return o.exiting })):
			return nil
		}
		for _, o := range down {
			if found := m.permanentFailure(ctx, o, waited); found != nil {
				m.mu.Lock()
				m.addCrash(&crash{pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.workload.namespace}}, exit: func() *fault.Error { return found }})
				m.mu.Unlock()
				return nil
			}
		}
		retry.Pause(ctx, reopenAfter)
	}
}

func (m *Monitor) findDown(chosen func(workload) bool) (down []downController, crashed, watching bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	hasPod := map[workload]bool{}
	for _, pod := range m.pods {
		w := workloadOf(pod)
		if _, watched := m.controllers[w]; !watched || !chosen(w) || pod.DeletionTimestamp != nil || resource.HasEnded(pod) {
			continue
		}
		hasPod[w] = true
		exiting := slices.ContainsFunc(resource.ContainerStatuses(pod), func(status corev1.ContainerStatus) bool {
			c := m.containers[containerID{pod.UID, status.Name}]
			return c != nil && c.isRunning() && time.Now().Before(c.doubtUntil)
		})
		if exiting || !resource.IsReady(pod) {
			down = append(down, downController{w, pod, exiting})
		}
	}
	for w, component := range m.controllers {
		switch {
		case hasPod[w] || !chosen(w) || component == "":
		case m.isAnnounced(w, true):
			// It may stay away until a test needs it again.
			m.stopped[w] = true
		case !m.stopped[w]:
			down = append(down, downController{workload: w})
		}
	}
	maps.DeleteFunc(m.stopped, func(w workload, _ bool) bool { return hasPod[w] })
	slices.SortFunc(down, func(a, b downController) int { return cmp.Compare(a.workload.String(), b.workload.String()) })
	return down, len(m.crashes) > 0, len(m.controllers) > 0
}

// permanentFailure returns a fault once it is pointless to wait for a controller.
func (m *Monitor) permanentFailure(ctx context.Context, o downController, waited time.Duration) *fault.Error {
	if o.pod == nil {
		if waited < m.timeouts.GracePeriod.Duration {
			return nil
		}
		return fault.Change("%s has no pod any more", o.workload).WithFix(announceFix)
	}
	m.mu.Lock()
	excused := m.excuses(o.pod, false)
	m.mu.Unlock()
	if !excused && !resource.IsReady(o.pod) {
		if found := diagnose.Pod(diagnose.WithGracePeriod(ctx, m.timeouts.GracePeriod), m.client, o.pod); found != nil {
			return found
		}
	}
	if waited < m.timeouts.Deploy.Duration {
		return nil
	}
	var evidence string
	for _, status := range resource.ContainerStatuses(o.pod) {
		if !status.Ready {
			evidence += fmt.Sprintf("container %s, restarted %d times: %s\n", status.Name, status.RestartCount, describe(status.State))
		}
	}
	return fault.Change("pod %s of %s did not become ready again in %s", o.pod.Name, o.workload, m.timeouts.Deploy).
		WithEvidence(evidence).WithFix("Read the pod's log and events, which are in the artifacts folder.")
}

func describe(state corev1.ContainerState) string {
	switch {
	case state.Waiting != nil:
		return state.Waiting.Reason + " " + state.Waiting.Message
	case state.Terminated != nil:
		return fmt.Sprintf("exited with code %d", state.Terminated.ExitCode)
	}
	return "running, but failing its readiness probe"
}

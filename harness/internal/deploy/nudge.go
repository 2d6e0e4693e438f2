package deploy

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	nudgeAnnotation = "trainyard.local/nudged"
	nudgeInterval   = 500 * time.Millisecond
)

// nudge gets Secrets into running pods at once. Controllers write their own certificate to a
// Secret and wait for its file, which the kubelet refreshes only when it syncs the pod: every 60
// to 90 seconds, or when the pod object changes.
func (r *rollout) nudge(ctx context.Context) {
	for _, w := range r.workloads {
		for _, pod := range w.pods {
			if r.doomed[pod.UID] || !mayAwaitSecret(pod) || time.Since(r.nudged[pod.UID]) < nudgeInterval {
				continue
			}
			r.nudged[pod.UID] = time.Now()
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, nudgeAnnotation, time.Now().Format(time.RFC3339Nano))
			// A nudge that fails costs only time, and another follows.
			_ = r.client.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
		}
	}
}

func mayAwaitSecret(pod *corev1.Pod) bool {
	started := slices.ContainsFunc(containerStatuses(pod), func(s corev1.ContainerStatus) bool {
		return s.State.Running != nil || s.RestartCount > 0
	})
	return started && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Secret != nil || volume.Projected != nil &&
			slices.ContainsFunc(volume.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.Secret != nil })
	})
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

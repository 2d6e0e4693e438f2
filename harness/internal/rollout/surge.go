package rollout

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	// schedulingGracePeriod lets the scheduler use the room of a pod that has just gone.
	schedulingGracePeriod = time.Second
	// leaseGracePeriod is how long a new pod may be unready while an old one leads.
	leaseGracePeriod = 5 * time.Second
)

// observeOldSets reads the ReplicaSets of a Deployment's earlier templates.
func (w *workload) observeOldSets(ctx context.Context, c *kube.Client) error {
	var sets appsv1.ReplicaSetList
	if err := c.List(ctx, &sets, client.InNamespace(w.Namespace)); err != nil {
		return err
	}
	own := slices.DeleteFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return !metav1.IsControlledBy(&set, w.live) })
	revision := func(set appsv1.ReplicaSet) int {
		number, _ := strconv.Atoi(set.Annotations[revisionAnnotation])
		return number
	}
	slices.SortFunc(own, func(a, b appsv1.ReplicaSet) int { return revision(a) - revision(b) })
	w.oldSets = own[:max(len(own)-1, 0)]
	return nil
}

// isBehind says that a Deployment's controller has yet to act on its last change.
func (w *workload) isBehind() bool {
	observed, _ := resource.MapAt(w.live.Object, "status")["observedGeneration"].(int64)
	return w.GroupKind() == resource.Deployment && observed < w.live.GetGeneration()
}

// isOld says that a pod is, or may be, of an earlier template. What it does is not held against the change.
func (w *workload) isOld(pod *corev1.Pod) bool {
	return w.isBehind() || slices.ContainsFunc(w.oldSets, func(set appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, &set) })
}

// retireOldPods takes away old pods that keep a Deployment's new ones from coming up, as none would
// on a new cluster. Otherwise its own strategy decides, since the new pods may need the old.
//
// With eager, an old leader goes as soon as all new pods exist. They then find its lease free as
// they start, and do not wait for their next try.
func (w *workload) retireOldPods(ctx context.Context, c *kube.Client, leases []coordinationv1.Lease, eager bool) error {
	if w.live == nil || w.isBehind() {
		return nil
	}
	reason, gracePeriod := w.blockage(ctx, leases)
	if reason == "" || w.blockedSince.IsZero() {
		w.blockedSince = time.Now()
	}
	wanted, _ := resource.MapAt(w.live.Object, "spec")["replicas"].(int64)
	allExist := int64(len(slices.DeleteFunc(slices.Clone(w.pods), w.isOld))) >= wanted
	handOver := eager && allExist && w.oldPodLeads(leases)
	for i := range w.oldSets {
		set, replicas := &w.oldSets[i], ptr.Deref(w.oldSets[i].Spec.Replicas, 1)
		switch {
		case replicas == 0:
			continue
		case handOver, !slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, set) && resource.IsReady(pod) }):
			replicas = 0
		case reason != "" && time.Since(w.blockedSince) > gracePeriod:
			progress.Note(ctx, "stopping an old pod of %s, since %s", w.Ref, reason)
			replicas, w.blockedSince = replicas-1, time.Now()
		default:
			continue
		}
		scaled := set.DeepCopy()
		scaled.Spec.Replicas = &replicas
		err := c.Patch(ctx, scaled, client.MergeFromWithOptions(set, client.MergeFromWithOptimisticLock{}))
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// blockage returns how old pods may be in the way, and how long that may last before one has to go.
func (w *workload) blockage(ctx context.Context, leases []coordinationv1.Lease) (string, time.Duration) {
	if slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		return "", 0
	}
	if strings.Contains(fmt.Sprint(w.condition("ReplicaFailure")["message"]), "exceeded quota") {
		return "the quota has no room for a new pod", schedulingGracePeriod
	}
	late := slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return w.isOld(pod) || resource.IsReady(pod) })
	switch {
	case len(late) == 0:
		return "", 0
	case slices.ContainsFunc(late, resource.IsUnschedulable):
		return "no node has room for a new pod", schedulingGracePeriod
	case w.oldPodLeads(leases):
		return "a new pod may be waiting for its Lease", diagnose.Allow(ctx, leaseGracePeriod)
	}
	return "a new pod is not becoming ready beside it", diagnose.GracePeriod(ctx)
}

func (w *workload) oldPodLeads(leases []coordinationv1.Lease) bool {
	return slices.ContainsFunc(leases, func(lease coordinationv1.Lease) bool {
		holder, ours := w.holder(&lease)
		return ours && slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Name == holder && w.isOld(pod) })
	})
}

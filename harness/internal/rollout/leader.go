package rollout

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

const (
	// electionGracePeriod is several times the 2 to 4.4 seconds between a candidate's tries.
	electionGracePeriod = 15 * time.Second
	// maxNamePrefix is where the API server cuts a name before it adds five random characters.
	maxNamePrefix = 58
)

// podSuffix matches the template hash and random part of a Deployment's pod. Their alphabet has no
// vowels, so the pods of "manager-webhook" are not taken for those of "manager".
var podSuffix = regexp.MustCompile(`^([b-df-hj-np-tv-xz24-9]{1,10}-?)?[b-df-hj-np-tv-xz24-9]{5}$`)

// holder returns the name of the Deployment's pod, past or present, that a lease is held by.
// Leader election names its candidates HOSTNAME or HOSTNAME_UUID.
func (w *workload) holder(lease *coordinationv1.Lease) (string, bool) {
	if w.GroupKind() != resource.Deployment || lease.Namespace != w.Namespace && lease.Namespace != metav1.NamespaceSystem {
		return "", false
	}
	pod, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	prefix := w.Name + "-"
	suffix, ok := strings.CutPrefix(pod, prefix[:min(len(prefix), maxNamePrefix)])
	return pod, ok && podSuffix.MatchString(suffix)
}

// holderLives says that the process that last renewed the lease may still be running.
func (w *workload) holderLives(lease *coordinationv1.Lease, holder string) bool {
	i := slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Name == holder })
	if i < 0 {
		return false
	}
	statuses := w.pods[i].Status.ContainerStatuses
	if len(statuses) == 0 || lease.Spec.RenewTime == nil {
		return true
	}
	return slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool {
		restartedSince := s.RestartCount > 0 && s.State.Running != nil && s.State.Running.StartedAt.After(lease.Spec.RenewTime.Time)
		return !restartedSince
	})
}

func (w *workload) noteLeases(leases []coordinationv1.Lease) {
	for i := range leases {
		if _, ours := w.holder(&leases[i]); ours {
			w.elects = true
		}
	}
}

// freeLeases releases the leases of the workload's dead processes, as they could have on their way
// out, so that a successor need not wait for them to expire.
func (w *workload) freeLeases(ctx context.Context, c *kube.Client, leases []coordinationv1.Lease) error {
	w.noteLeases(leases)
	for i := range leases {
		lease := leases[i].DeepCopy()
		if holder, ours := w.holder(lease); !ours || w.holderLives(lease, holder) {
			continue
		}
		// The update is conditional, so it fails if anyone has renewed or taken the lease since.
		lease.Spec.HolderIdentity = ptr.To("")
		if err := c.Update(ctx, lease); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// leadership reports a workload that had a leader and has none now. Unless its code is the same,
// the change may have turned leader election off, so the wait then ends with a note.
func (w *workload) leadership(ctx context.Context, leases []coordinationv1.Lease, sameCode bool) []poll.Blocker {
	if !w.elects || len(w.pods) == 0 {
		return nil
	}
	for i := range leases {
		if holder, ours := w.holder(&leases[i]); ours && w.holderLives(&leases[i], holder) {
			return nil
		}
	}
	if w.leaderlessSince.IsZero() {
		w.leaderlessSince = time.Now()
	}
	if !sameCode && time.Since(w.leaderlessSince) > diagnose.Allow(ctx, electionGracePeriod) {
		progress.Note(ctx, "%s has not taken the Lease that it used to hold; assuming that leader election is now off", w.Ref)
		w.elects = false
		return nil
	}
	return []poll.Blocker{{Subject: w.String(), Status: "none of its pods is the leader yet", Pod: w.pods[0]}}
}

package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// imageListLag is how stale a node's list of images can be: the kubelet refreshes it every 30
// seconds and reports it every 10.
const imageListLag = 45 * time.Second

// verify proves that each container that the manifests give an image of ours is running it.
func (r *Rollout) verify(ctx context.Context) ([]poll.Blocker, error) {
	var unproven []poll.Blocker
	for _, w := range r.workloads {
		unproven = append(unproven, r.checkHasPods(ctx, w)...)
		for _, pod := range w.pods {
			if pod.Status.Phase == corev1.PodFailed {
				continue
			}
			for container, ref := range w.images {
				for _, name := range manifest.NamesOf(ref, r.images) {
					doubts, err := r.verifyContainer(ctx, pod, container, name)
					if err != nil {
						return nil, err
					}
					if len(doubts) == 0 {
						r.verified.Insert(name)
					}
					unproven = append(unproven, doubts...)
				}
			}
		}
	}
	return unproven, nil
}

// checkHasPods reports a workload that is content with no pod, and so would leave our image untried.
// A controller gets a moment to scale it up, resume it or label a node for it.
func (r *Rollout) checkHasPods(ctx context.Context, w *workload) []poll.Blocker {
	if slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodFailed }) {
		return nil
	}
	reason := "none of its pods was seen"
	switch {
	case w.isSuspended():
		reason = "it is suspended"
	case w.GroupKind() == resource.DaemonSet:
		reason = "it matches no node"
	case resource.IsLongRunning(w.GroupKind()):
		reason = "it has 0 replicas"
	}
	for _, ref := range slices.Sorted(maps.Values(w.images)) {
		for _, name := range manifest.NamesOf(ref, r.images) {
			if !slices.Contains(r.optional, name) {
				return []poll.Blocker{{
					Subject: w.String(), Status: fmt.Sprintf("%s, so image %s has not run in it", reason, name), GracePeriod: diagnose.Allow(ctx, poll.DiscoveryLag),
					Fix: "Use a patch or a Helm value in the config to make that workload run, or to leave it out.",
				}}
			}
		}
	}
	return nil
}

func (r *Rollout) verifyContainer(ctx context.Context, pod *corev1.Pod, container, name string) ([]poll.Blocker, error) {
	subject := fmt.Sprintf("container %s of pod %s/%s", container, pod.Namespace, pod.Name)
	statuses := resource.ContainerStatuses(pod)
	i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container })
	if i < 0 || statuses[i].ImageID == "" {
		return []poll.Blocker{{Subject: subject, Status: "it reports no image ID", GracePeriod: diagnose.Allow(ctx, imageListLag)}}, nil
	}
	want, running := r.images[name], statuses[i].ImageID
	same, different := want.Identity().Match(running)
	if same {
		return nil, nil
	}
	if different {
		return nil, fault.Change("%s does not run this run's image %s", subject, name).
			WithEvidence(fmt.Sprintf("wanted  %s (%s)\nrunning %s (%s)", want.ID, want.Reference, running, statuses[i].Image)).
			WithFix("Look for a webhook or another controller that changes the pod's image.")
	}
	// The runtime reports a repo digest if it knows any for the image. The node says which tags
	// share it, and loading has proved that our tag has our ID.
	var node corev1.Node
	if err := r.client.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); err != nil {
		return nil, err
	}
	tag := want.Reference
	if named, err := reference.ParseDockerRef(tag); err == nil {
		tag = named.String()
	}
	for _, image := range node.Status.Images {
		if slices.Contains(image.Names, running) && slices.Contains(image.Names, tag) {
			return nil, nil
		}
	}
	status := fmt.Sprintf("it runs %s, which its node does not know as this run's image %s (%s)", running, name, want.Reference)
	return []poll.Blocker{{Subject: subject, Status: status, GracePeriod: diagnose.Allow(ctx, imageListLag)}}, nil
}

package diagnose

import (
	"errors"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const (
	// localRegistry starts the names of the images that we build. Nothing serves them.
	localRegistry = "trainyard.local/"
	listImageFix  = "List the image in the config, under the component or suite that uses it. List a published image in the suite's preload."
)

var (
	// errCannotPull is the machine's fault only if the nodes are meant to reach a registry.
	errCannotPull = errors.New("cannot pull")
	// noSuchImage matches a registry's answer, as opposed to a failure to reach it.
	noSuchImage = regexp.MustCompile(`not found|pull access denied|manifest unknown|no match for platform`)
	// mayYetAppear matches the kubelet's words for a Secret or ConfigMap that it cannot see yet.
	mayYetAppear = regexp.MustCompile(`not found|couldn't find key|failed to sync|timed out`)
	// runtimeBusy matches the errors of a slow container runtime, which the kubelet retries.
	runtimeBusy = regexp.MustCompile(`deadline exceeded|is reserved for`)
)

// cannotStart reports a container that the kubelet will never get to run. During the grace period,
// another controller may yet provide what it lacks.
func (c container) cannotStart(now time.Time, gracePeriod time.Duration) *fault.Error {
	waiting := c.status.State.Waiting
	if waiting == nil {
		return nil
	}
	image := c.spec().Image
	young := now.Sub(lastStep(c.pod)) < gracePeriod
	var found *fault.Error
	switch waiting.Reason {
	case "InvalidImageName":
		found = fault.Change("%s names the invalid image %q", c, image)
	case "ErrImageNeverPull":
		found = c.imageAbsent(image)
	case "ErrImagePull", "ImagePullBackOff":
		found = c.pullFailed(image, waiting)
	case "CreateContainerConfigError":
		if !young || !mayYetAppear.MatchString(waiting.Message) {
			found = fault.Change("%s cannot be configured", c)
		}
	case "CreateContainerError":
		if !young && !runtimeBusy.MatchString(waiting.Message) {
			found = fault.Change("%s cannot be created", c)
		}
	}
	if found == nil {
		return nil
	}
	return found.WithEvidence(waiting.Reason + ": " + waiting.Message)
}

// lastStep returns when the pod last got further on its way to starting containers.
func lastStep(pod *corev1.Pod) time.Time {
	last := pod.CreationTimestamp.Time
	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && condition.LastTransitionTime.After(last) {
			last = condition.LastTransitionTime.Time
		}
	}
	return last
}

// didNotStart explains the container runtime's refusal.
func (c container) didNotStart(message string) *fault.Error {
	// On cgroup v1 runc freezes a new container for a moment, and gives up if that takes too long.
	if strings.Contains(message, "unable to freeze") {
		return fault.Machine("%s could not start, since node %s is short of CPU", c, c.pod.Spec.NodeName).
			WithEvidence(message).WithFix("Reduce the load on the machine, or give the container a CPU request.")
	}
	return fault.Change("%s could not start", c).WithEvidence(message).WithFix("Check that the container's command exists in its image, and is executable.")
}

func (c container) pullFailed(image string, waiting *corev1.ContainerStateWaiting) *fault.Error {
	local, always := strings.HasPrefix(image, localRegistry), c.spec().ImagePullPolicy == corev1.PullAlways
	const policyFix = "Set imagePullPolicy: IfNotPresent. With no tag, or the tag latest, the default is Always."
	switch {
	case local && always:
		return fault.Change("%s has imagePullPolicy: Always, so it cannot use the loaded image %s", c, image).WithFix(policyFix)
	case local:
		return c.imageAbsent(image)
	case noSuchImage.MatchString(waiting.Message) && always:
		return fault.Change("%s has imagePullPolicy: Always, and the registry does not serve image %s", c, image).WithFix("%s %s", policyFix, listImageFix)
	case noSuchImage.MatchString(waiting.Message):
		return fault.Change("%s needs image %s, which was never loaded and which its registry does not serve", c, image).WithFix(listImageFix)
	case waiting.Reason != "ImagePullBackOff":
		return nil
	case always:
		return fault.Machine("%s has imagePullPolicy: Always, and %w image %s", c, errCannotPull, image).WithFix("%s %s", policyFix, listImageFix)
	}
	return fault.Machine("%s %w image %s, which was never loaded", c, errCannotPull, image).
		WithFix("%s With --kubeconfig, check that the nodes can reach the registry and log in to it.", listImageFix)
}

func (c container) imageAbsent(image string) *fault.Error {
	const cause = "%s needs image %s, which node %s lacks and may not pull"
	if strings.HasPrefix(image, localRegistry) {
		return fault.Machine(cause, c, image, c.pod.Spec.NodeName).
			WithFix("Check Docker's free disk space. The kubelet deletes images when the disk is nearly full.")
	}
	return fault.Change(cause, c, image, c.pod.Spec.NodeName).WithFix(listImageFix)
}

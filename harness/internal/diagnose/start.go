package diagnose

import (
	"regexp"
	"strings"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// setupGrace is how long a pod may lack something that another controller could still provide.
const setupGrace = 20 * time.Second

var (
	// noSuchImage matches a registry's answer, as opposed to a failure to reach it.
	noSuchImage = regexp.MustCompile(`not found|pull access denied|manifest unknown|no match for platform`)
	// mayYetAppear matches the kubelet's words for a Secret or ConfigMap that it cannot see yet.
	mayYetAppear = regexp.MustCompile(`not found|couldn't find key|failed to sync|timed out`)
	// runtimeBusy matches the errors of a slow container runtime, which the kubelet retries.
	runtimeBusy = regexp.MustCompile(`deadline exceeded|is reserved for`)
)

// cannotStart reports a container that the kubelet will never get to run.
func (c container) cannotStart(now time.Time) *fault.Error {
	waiting := c.status.State.Waiting
	if waiting == nil {
		return nil
	}
	image := c.spec().Image
	young := now.Sub(c.pod.CreationTimestamp.Time) < setupGrace
	var found *fault.Error
	switch waiting.Reason {
	case "InvalidImageName":
		found = fault.Change("%s names the invalid image %q", c, image)
	case "ErrImageNeverPull":
		found = c.imageAbsent(image)
	case "ErrImagePull", "ImagePullBackOff":
		if noSuchImage.MatchString(waiting.Message) {
			found = fault.Change("%s needs image %s, which its registry does not serve", c, image)
		} else if waiting.Reason == "ImagePullBackOff" {
			found = fault.Machine("%s cannot pull image %s", c, image).
				WithFix("Offline, nodes have only the images that the run loads. Add this one to the config's images. " +
					"With --kubeconfig, check that the nodes can reach the registry and log in to it.")
		}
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

func (c container) imageAbsent(image string) *fault.Error {
	const cause = "%s needs image %s, which node %s lacks and may not pull"
	if strings.HasPrefix(image, "trainyard.local/") {
		return fault.Machine(cause, c, image, c.pod.Spec.NodeName).
			WithFix("Check the engine's free disk: a kubelet that runs short deletes images.")
	}
	return fault.Change(cause, c, image, c.pod.Spec.NodeName).
		WithFix("List the image in the config, under the component or suite that uses it.")
}

package specrun

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
)

// audit checks that pods run our images, and not published copies of them.
type audit struct {
	images map[string]Image
	// replaced maps a full repository name to the image that takes its place.
	replaced map[string]string

	mu       sync.Mutex
	verified map[string]bool
	findings map[string]bool
}

func newAudit(images map[string]Image, replaced map[string]string) *audit {
	a := &audit{images: images, replaced: map[string]string{}, verified: map[string]bool{}, findings: map[string]bool{}}
	for repository, name := range replaced {
		full, _ := normalize(repository)
		a.replaced[full] = name
	}
	return a
}

// watch checks a cluster's pods as they are, and returns a function that follows them until ctx ends.
func (a *audit) watch(ctx context.Context, name string, cluster Cluster) (follow func(), err error) {
	client, err := kube.Connect(cluster.Kubeconfig)
	if err != nil {
		return nil, err
	}
	pods := client.Typed.CoreV1().Pods(metav1.NamespaceAll)
	list, err := pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fault.Machine("list the pods of cluster %s: %w", name, err)
	}
	// Pods that had ended, or were on their way out, belong to an earlier run.
	earlier := map[types.UID]bool{}
	for _, pod := range list.Items {
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			earlier[pod.UID] = true
		} else {
			a.check(name, &pod, cluster.Owns(pod.Namespace))
		}
	}
	return func() {
		kube.Follow(ctx, pods.Watch, list.ResourceVersion, func(pod *corev1.Pod, _ bool) {
			if !earlier[pod.UID] {
				a.check(name, pod, cluster.Owns(pod.Namespace))
			}
		})
	}, nil
}

// check judges a pod that may be other people's only where it names one of our images.
func (a *audit) check(cluster string, pod *corev1.Pod, owned bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	running := map[string]string{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		running[status.Name] = status.ImageID
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if problem := a.checkContainer(container.Image, running[container.Name], owned); problem != "" {
			a.findings[fmt.Sprintf("pod %s/%s on cluster %s: container %s %s", pod.Namespace, pod.Name, cluster, container.Name, problem)] = true
		}
	}
}

// checkContainer returns what is wrong with a container, whose ID is "" until it has started.
func (a *audit) checkContainer(image, id string, owned bool) (problem string) {
	repository, full := normalize(image)
	ours := false
	for name, candidate := range a.images {
		if _, wanted := normalize(candidate.Reference); wanted != full {
			continue
		}
		ours = true
		switch {
		case id == candidate.ID, candidate.Pushed != "" && strings.HasSuffix(id, "@"+candidate.Pushed):
			a.verified[name] = true
		case candidate.Pushed != "" && strings.HasPrefix(id, repository+"@"):
			return fmt.Sprintf("runs %s, but image %q was pushed as %s", id, name, candidate.Pushed)
		// For an image that it knows by a registry's digest, a node reports that in place of the ID.
		case id != "" && !strings.Contains(id, "@"):
			return fmt.Sprintf("runs %s with image ID %s, but image %q has ID %s", image, id, name, candidate.ID)
		}
	}
	if name, replaced := a.replaced[repository]; replaced && owned && !ours {
		return fmt.Sprintf("names the published %s in place of image %q", image, name)
	}
	return ""
}

func (a *audit) message() string {
	return strings.Join(slices.Sorted(maps.Keys(a.findings)), "\n")
}

// normalize spells out an image's repository and whole reference, as a node would.
func normalize(image string) (repository, full string) {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return image, image
	}
	return named.Name(), named.String()
}

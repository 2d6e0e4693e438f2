// Package diagnose says why pods do not come up, and saves what a failure leaves in a namespace.
package diagnose

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
)

// Pods returns a fault if some pod in the namespace certainly cannot come up. It returns nil when
// in doubt, as when the cluster does not answer, so a wait can call it on every round.
func Pods(ctx context.Context, c *kube.Client, namespace string) *fault.Error {
	pods, err := c.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for i := range pods.Items {
		if found := Pod(ctx, c, &pods.Items[i]); found != nil {
			return found
		}
	}
	return nil
}

// Pod is Pods for one pod. It asks the cluster nothing about a healthy one.
func Pod(ctx context.Context, c *kube.Client, pod *corev1.Pod) *fault.Error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	if pod.Spec.NodeName == "" {
		return unschedulable(ctx, c, pod)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		subject := container{pod: pod, status: status}
		if found := subject.cannotStart(time.Now()); found != nil {
			return found
		}
		if found := subject.crash(func() string { return subject.log(ctx, c) }); found != nil {
			return found
		}
	}
	return nil
}

// container is one container of a pod, with its status.
type container struct {
	pod    *corev1.Pod
	status corev1.ContainerStatus
}

func (c container) String() string {
	return "container " + c.status.Name + " of pod " + c.pod.Namespace + "/" + c.pod.Name
}

func (c container) spec() corev1.Container {
	for _, spec := range slices.Concat(c.pod.Spec.InitContainers, c.pod.Spec.Containers) {
		if spec.Name == c.status.Name {
			return spec
		}
	}
	return corev1.Container{}
}

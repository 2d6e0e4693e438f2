package diagnose

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

const parallelLists = 8

// snapshot is what a scope holds at one time.
type snapshot struct {
	// controllers are the pods in the controllers' namespaces that always restart, and pods all others.
	controllers, pods []*corev1.Pod
	// objects are those of every other kind in the test's namespaces.
	objects []client.Object
	events  []corev1.Event
	// subjects are the scope's as they are now. gone are those that have been deleted.
	subjects, gone []client.Object
}

func (s Scope) snapshot(ctx context.Context) (snapshot, error) {
	var now snapshot
	controllers := slices.Concat(s.Controllers, s.OtherControllers)
	for _, namespace := range distinct(slices.Concat(controllers, s.Workloads)) {
		list, err := s.Client.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return now, err
		}
		for i, pod := range list.Items {
			if slices.Contains(controllers, namespace) && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
				now.controllers = append(now.controllers, &list.Items[i])
			} else {
				now.pods = append(now.pods, &list.Items[i])
			}
		}
	}
	for _, namespace := range distinct(s.Workloads) {
		events, err := s.Client.Typed.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return now, err
		}
		now.events = append(now.events, events.Items...)
	}
	for _, subject := range s.Subjects {
		kind, err := s.Client.GroupVersionKindFor(subject)
		if err != nil || subject.GetName() == "" {
			continue
		}
		current := &unstructured.Unstructured{}
		current.SetGroupVersionKind(kind)
		switch err := s.Client.Get(ctx, client.ObjectKeyFromObject(subject), current); {
		case err == nil:
			now.subjects = append(now.subjects, current)
		case apierrors.IsNotFound(err) && subject.GetUID() != "":
			now.gone = append(now.gone, subject)
		}
	}
	now.objects = objectsIn(ctx, s.Client, distinct(s.Workloads))
	return now, ctx.Err()
}

// objectsIn leaves out pods, events, and the kinds that cannot be listed just now.
func objectsIn(ctx context.Context, c *kube.Client, namespaces []string) (objects []client.Object) {
	if len(namespaces) == 0 {
		return nil
	}
	// An aggregated API that is down gives an error, along with all the other kinds.
	groups, _ := discovery.ServerPreferredNamespacedResourcesWithContext(ctx, c.Typed.Discovery())
	var lists []*unstructured.UnstructuredList
	var requests errgroup.Group
	requests.SetLimit(parallelLists)
	// What cannot be watched, such as a pod's metrics, is not stored.
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, groups) {
		for _, resource := range group.APIResources {
			if resource.Name == "events" || resource.Name == "pods" {
				continue
			}
			for _, namespace := range namespaces {
				list := &unstructured.UnstructuredList{}
				list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List"))
				lists = append(lists, list)
				requests.Go(func() error { return c.List(ctx, list, client.InNamespace(namespace)) })
			}
		}
	}
	_ = requests.Wait()
	for _, list := range lists {
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	slices.SortFunc(objects, func(a, b client.Object) int { return strings.Compare(NameOf(a), NameOf(b)) })
	return objects
}

func runningIn(pods []*corev1.Pod) (running []container) {
	for _, pod := range pods {
		for _, c := range containersOf(pod) {
			if c.status.State.Running != nil {
				running = append(running, c)
			}
		}
	}
	return running
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

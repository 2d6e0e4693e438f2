package deploy

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
)

// supervisor gives the objects that Helm sends the same treatment as those that we apply.
type supervisor struct {
	client    *kube.Client
	manifests *Manifests
	rollout   *rollout
	// ready collects the objects that were waited for.
	ready []*unstructured.Unstructured
}

// Adjust repeats, on Helm's own rendering, what prepare did to the manifests.
func (s *supervisor) Adjust(ctx context.Context, object *unstructured.Unstructured) error {
	preferLoaded([]*unstructured.Unstructured{object}, s.manifests.images)
	for _, container := range containersOf(object) {
		image, _ := container["image"].(string)
		if names := namesOf(image, s.manifests.images); container["imagePullPolicy"] != "IfNotPresent" && len(names) > 0 {
			container["imagePullPolicy"] = s.manifests.images[names[0]].pullPolicy()
		}
	}
	mountCounters(object, s.manifests.images)
	if s.manifests.origin.request.AsShipped {
		return nil
	}
	dropPlaceholderCAs(object)
	hasten(object)
	target := refTo(object)
	if kindOf(object) == secretKind {
		live, err := target.get(ctx, s.client)
		keepFilledValues(object, live)
		return client.IgnoreNotFound(err)
	}
	i := slices.IndexFunc(s.manifests.Objects, func(rendered *unstructured.Unstructured) bool { return refTo(rendered) == target })
	if i < 0 || !isServer(kindOf(object)) {
		return nil
	}
	stamp, _ := mapAt(s.manifests.Objects[i].Object, "spec", "template", "metadata", "annotations")[inputsAnnotation].(string)
	return setStamp(object, stamp)
}

// AwaitReady returns once the CRDs are served and, if there is more, the rollout is through.
func (s *supervisor) AwaitReady(ctx context.Context, objects []*unstructured.Unstructured) error {
	s.ready = append(s.ready, objects...)
	var crds []*item
	for _, object := range objects {
		if kindOf(object) == crdKind {
			crds = append(crds, &item{object: object})
		}
	}
	if err := awaitEstablished(ctx, s.client, crds); err != nil || len(crds) == len(objects) {
		return err
	}
	// What a chart renders can depend on the cluster, so these count and not the manifests.
	s.rollout.follow(s.ready)
	return s.rollout.finish(ctx)
}

// AwaitHook returns once the hook's Jobs and Pods have succeeded.
func (s *supervisor) AwaitHook(ctx context.Context, objects []*unstructured.Unstructured) error {
	running := slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool {
		return kindOf(object) != jobKind && kindOf(object) != podKind
	})
	return awaitEach(ctx, s.client, running, func(ctx context.Context, object *unstructured.Unstructured) ([]obstacle, error) {
		w := newWorkload(object)
		if err := w.observe(ctx, s.client); err != nil {
			return nil, err
		}
		if kindOf(object) == jobKind || len(w.pods) == 0 {
			return w.readiness(ctx, s.client, nil)
		}
		pod := w.pods[0]
		unfinished := []obstacle{{subject: "hook " + w.String(), status: diagnose.Status(pod), pod: pod}}
		switch pod.Status.Phase {
		case corev1.PodSucceeded:
			return nil, nil
		case corev1.PodFailed:
			return nil, fault.Change("hook %s failed", w.ref).WithEvidence(evidence(ctx, s.client, unfinished))
		}
		if found := diagnose.Pod(ctx, s.client, pod); found != nil {
			return nil, found
		}
		return unfinished, nil
	})
}

// AwaitGone returns once none of the objects exists.
func (s *supervisor) AwaitGone(ctx context.Context, objects []*unstructured.Unstructured) error {
	refs := make([]ref, len(objects))
	for i, object := range objects {
		refs[i] = refTo(object)
	}
	return awaitGone(ctx, s.client, refs)
}

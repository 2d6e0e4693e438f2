package deploy

import (
	"context"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// apply sends the items that the cluster lacks, with server-side apply.
func (in *installer) apply(ctx context.Context, items []*item) error {
	outdated := in.outdated(items)
	if len(outdated) > 0 {
		in.changed.Store(true)
	}
	return inOrder([]func() error{
		func() error { return poll.Each(ctx, in.client, outdated, in.prepareUpdate) },
		func() error { return in.validateAbsent(ctx, outdated) },
		func() error { return in.expectJobs(ctx, items) },
		func() error { return poll.Each(ctx, in.client, outdated, in.send) },
	})
}

func (in *installer) send(ctx context.Context, it *item) ([]poll.Blocker, error) {
	err := in.write(ctx, it.object.DeepCopy(), in.request.ForcesConflicts(), nil)
	if apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
		return nil, fault.Change("the API server rejects %s", resource.RefTo(it.object)).WithEvidence(err.Error())
	}
	return poll.Classify(ctx, resource.RefTo(it.object), err)
}

// expectJobs tells the rollout of the Jobs that are about to be sent, and of those that need not be.
func (in *installer) expectJobs(ctx context.Context, items []*item) error {
	for _, it := range items {
		if resource.KindOf(it.object) == resource.Job && !in.isOutdated(it) {
			in.rollout.SkipJob(resource.RefTo(it.object))
			in.rollout.MarkVerified(in.record.Verified)
		} else if err := in.rollout.WatchJob(ctx, it.object); err != nil {
			return err
		}
	}
	return nil
}

// awaitDefinitions waits until the kinds of the CRDs that were applied are served: either those
// that wait for a controller to give them a caBundle, or the others.
func (in *installer) awaitDefinitions(ctx context.Context, items []*item, awaitingCA bool) error {
	crds := slices.DeleteFunc(in.outdated(items), func(it *item) bool {
		return resource.KindOf(it.object) != resource.CRD || awaitsCA(it.object) != awaitingCA
	})
	return awaitEstablished(ctx, in.client, objectsOf(crds))
}

func awaitEstablished(ctx context.Context, c *kube.Client, crds []*unstructured.Unstructured) error {
	last := map[resource.Ref]*unstructured.Unstructured{}
	for _, crd := range resource.RefsTo(crds) {
		last[crd] = &unstructured.Unstructured{}
	}
	return poll.Each(ctx, c, resource.RefsTo(crds), func(ctx context.Context, crd resource.Ref) ([]poll.Blocker, error) {
		live := last[crd]
		if err := rereadIfChanged(ctx, c, crd, live); err != nil {
			return nil, err
		}
		state, err := status.Compute(live)
		switch {
		case err != nil || state.Status == status.CurrentStatus:
			return nil, err
		case awaitsCA(live):
			return []poll.Blocker{{Subject: crd.String(), Status: "not established: nothing has replaced its placeholder caBundle", GracePeriod: diagnose.GracePeriod(ctx)}}, nil
		case state.Status == status.FailedStatus:
			return []poll.Blocker{{Subject: crd.String(), Status: "not established: " + state.Message, GracePeriod: diagnose.Allow(ctx, poll.DiscoveryLag)}}, nil
		default:
			return []poll.Blocker{{Subject: crd.String(), Status: state.Message}}, nil
		}
	})
}

// rereadIfChanged spares the API server, which takes a tenth of a second to read and send a large CRD.
func rereadIfChanged(ctx context.Context, c *kube.Client, ref resource.Ref, object *unstructured.Unstructured) error {
	if known := object.GetResourceVersion(); known != "" {
		cached := &metav1.PartialObjectMetadata{}
		cached.SetGroupVersionKind(object.GroupVersionKind())
		// With a version, the answer comes from the API server's cache, and is no older than that.
		err := c.Get(ctx, client.ObjectKeyFromObject(object), cached, &client.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: known}})
		if err != nil || cached.ResourceVersion == known {
			return err
		}
	}
	live, err := ref.Get(ctx, c)
	if err == nil {
		*object = *live
	}
	return err
}

const certManagerGroup = "cert-manager.io"

// stages holds copies of a component's objects, in the order that they are applied.
type stages struct {
	// definitions are CRDs and namespaces.
	definitions []*item
	// support is all that pods may need to find as they start.
	support []*item
	// tokens are Secrets that Kubernetes deletes unless their service account exists.
	tokens    []*item
	workloads []*item
	// hooks come after the workloads, which they could otherwise refuse for want of a server.
	hooks []*item
	// guarded are custom resources that must wait for the component's own webhooks.
	guarded []*item
}

func splitIntoStages(objects []*unstructured.Unstructured) stages {
	hasWebhook := rollout.Intercepted(objects)
	var s stages
	for _, object := range objects {
		stage := &s.support
		switch kind := resource.KindOf(object); {
		case kind == resource.CRD, kind == resource.Namespace:
			stage = &s.definitions
		case kind == resource.Secret && object.Object["type"] == string(corev1.SecretTypeServiceAccountToken):
			stage = &s.tokens
		case resource.IsWorkload(object):
			stage = &s.workloads
		case kind == resource.MutatingWebhooks, kind == resource.ValidatingWebhooks, kind == resource.APIService:
			stage = &s.hooks
		case kind.Group == certManagerGroup:
			// The pods that serve the webhooks cannot start without their certificate.
		case resource.IsCustomResource(object) && hasWebhook(kind.Group):
			stage = &s.guarded
		}
		*stage = append(*stage, &item{object: object.DeepCopy()})
	}
	return s
}

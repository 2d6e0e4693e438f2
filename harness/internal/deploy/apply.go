package deploy

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
)

var (
	// webhookDown matches the API server's words for a webhook that it could not reach.
	webhookDown = regexp.MustCompile(`failed calling webhook|conversion webhook for .* failed`)
	// schemaViolation matches a refusal that the API server reports as its own internal error.
	schemaViolation = regexp.MustCompile(`failed to create typed patch object`)
	immutable       = regexp.MustCompile(`immutable|cannot change roleRef|updates to statefulset spec|pod updates may not change`)
	// holdsData lists the kinds whose deletion would take more with it than the manifests hold.
	holdsData = []string{"CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim"}
)

// apply sends the items that the cluster lacks, with server-side apply.
func (in *installer) apply(ctx context.Context, items []*item) error {
	return awaitEach(ctx, in.client, in.outdated(items), func(ctx context.Context, it *item) ([]obstacle, error) {
		in.changed.Store(true)
		object, target := it.object.DeepCopy(), refTo(it.object)
		if kindOf(object) == secretKind && it.revision != "" && !in.request.AsShipped {
			live, err := target.get(ctx, in.client)
			if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			keepFilledValues(object, live)
		}
		force := &client.ApplyOptions{Force: new(in.request.forces())}
		err := in.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), force, fieldOwner)
		if apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
			return nil, fault.Change("the cluster refuses %s", target).WithEvidence(err.Error())
		}
		if !in.mustRecreate(it, err) {
			return refusal(ctx, target, err)
		}
		live, err := target.peek(ctx, in.client)
		if err == nil && live != nil {
			err = remove(ctx, in.client, live)
		}
		return []obstacle{{subject: target.String(), status: "being replaced, since an immutable field changed"}}, err
	})
}

// readmit offers the custom resources that the cluster already had as if they were new. Otherwise a
// kept cluster would hide a schema or a webhook that has come to refuse them.
func (in *installer) readmit(ctx context.Context, items []*item) error {
	kept := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !isCustomResource(it.object) || it.revision == "" })
	return awaitEach(ctx, in.client, kept, func(ctx context.Context, it *item) ([]obstacle, error) {
		// The name is found to be taken only after validation and admission.
		err := in.client.Create(ctx, it.object.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
		return refusal(ctx, refTo(it.object), client.IgnoreAlreadyExists(err))
	})
}

// mustRecreate says that an update was refused which a new cluster would have taken as a create.
func (in *installer) mustRecreate(it *item, err error) bool {
	return in.request.forces() && apierrors.IsInvalid(err) && immutable.MatchString(err.Error()) && it.revision != "" &&
		!in.record.Objects[refTo(it.object).id()].Borrowed && !slices.Contains(holdsData, it.object.GetKind())
}

// keepFilledValues stops a Secret's blank values from erasing what a controller put there.
func keepFilledValues(secret, live *unstructured.Unstructured) {
	for _, field := range []string{"data", "stringData"} {
		values := mapAt(secret.Object, field)
		for key, value := range values {
			text, _ := value.(string)
			if filled, ok := mapAt(live.Object, "data")[key]; ok && isBlank(text) {
				delete(values, key)
				if mapAt(secret.Object, "data") == nil {
					secret.Object["data"] = map[string]any{}
				}
				mapAt(secret.Object, "data")[key] = filled
			}
		}
	}
}

// refusal sorts the error of a request about an object into an obstacle, an outage or a fault.
func refusal(ctx context.Context, object ref, err error) ([]obstacle, error) {
	var answer apierrors.APIStatus
	switch {
	case err == nil:
		return nil, nil
	case webhookDown.MatchString(err.Error()), apierrors.IsConflict(err):
		return []obstacle{{subject: object.String(), status: err.Error()}}, nil
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return []obstacle{{subject: object.String(), status: err.Error(), patience: diagnose.Allow(ctx, discoveryLag)}}, nil
	case schemaViolation.MatchString(err.Error()), denial.MatchString(err.Error()):
	case !errors.As(err, &answer), answer.Status().Code >= 500, apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err):
		return nil, err
	}
	return nil, fault.Change("the cluster refuses %s", object).WithEvidence(err.Error())
}

// awaitDefinitions waits until the kinds of the CRDs that were applied are served.
func (in *installer) awaitDefinitions(ctx context.Context, items []*item) error {
	crds := slices.DeleteFunc(in.outdated(items), func(it *item) bool { return kindOf(it.object) != crdKind })
	return awaitEstablished(ctx, in.client, crds)
}

func awaitEstablished(ctx context.Context, c *kube.Client, crds []*item) error {
	return awaitEach(ctx, c, crds, func(ctx context.Context, it *item) ([]obstacle, error) {
		crd := refTo(it.object)
		live, err := crd.get(ctx, c)
		if err != nil {
			return nil, err
		}
		state, err := status.Compute(live)
		switch {
		case err != nil || state.Status == status.CurrentStatus:
			return nil, err
		case state.Status == status.FailedStatus:
			return []obstacle{{subject: crd.String(), status: "not established: " + state.Message, patience: diagnose.Allow(ctx, discoveryLag)}}, nil
		default:
			return []obstacle{{subject: crd.String(), status: state.Message}}, nil
		}
	})
}

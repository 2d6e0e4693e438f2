package deploy

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// allocated matches the refusal of a Service whose port or address the cluster's copy of it holds.
var allocated = regexp.MustCompile(`provided (port|IP) is already allocated`)

// dryCreate returns what a cluster that lacked the object would say to it. A name is found to be
// taken only after validation and admission.
func dryCreate(ctx context.Context, c client.Client, object *unstructured.Unstructured) error {
	object = object.DeepCopy()
	object.SetResourceVersion("")
	err := c.Create(ctx, object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
	if apierrors.IsAlreadyExists(err) || err != nil && allocated.MatchString(err.Error()) {
		return nil
	}
	return err
}

// validateItems offers the API server each item that the install would not create just as it is written.
func (in *installer) validateItems(ctx context.Context, items []*item) error {
	var objects []*unstructured.Unstructured
	for _, it := range items {
		updated := it.revision != "" && in.isOutdated(it)
		// On a kept cluster, a schema or a webhook may have come to refuse a custom resource.
		kept := it.revision != "" && resource.IsCustomResource(it.object)
		if updated || kept || !reflect.DeepEqual(it.written, it.object) {
			objects = append(objects, it.written)
		}
	}
	return in.validate(ctx, objects)
}

// validate fails if the API server finds an object invalid. It leaves to validateRest those that
// cannot be judged until the component's namespaces, CRDs and webhooks are in place.
func (in *installer) validate(ctx context.Context, objects []*unstructured.Unstructured) error {
	return poll.RetryEach(ctx, in.client, objects, func(ctx context.Context, object *unstructured.Unstructured) error {
		if !resource.IsCustomResource(object) {
			placed, err := in.placed(object)
			if err == nil {
				err = dryCreate(ctx, in.client, placed)
			}
			if err == nil {
				return nil
			}
			if isInvalid(err) && !poll.IsDenial(err) {
				return refusedAsWritten(object, err)
			}
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.unvalidated = append(in.unvalidated, object)
		return nil
	})
}

// validateRest ends the validation. An object that is not installed, such as a hook for another
// event or one that a patch deletes, may lack its namespace, service account or CRD.
func (in *installer) validateRest(ctx context.Context) error {
	err := poll.Each(ctx, in.client, in.unvalidated, func(ctx context.Context, object *unstructured.Unstructured) ([]poll.Blocker, error) {
		placed, err := in.placed(object)
		if err == nil {
			err = in.validateInstalled(ctx, placed)
		}
		switch custom := resource.IsCustomResource(object); {
		case err == nil:
			return nil, nil
		case poll.IsDenial(err) && !custom:
			// An install sends these before it registers the component's webhooks.
			return nil, nil
		case isInvalid(err), poll.IsDenial(err), meta.IsNoMatchError(err) && !custom:
			return nil, refusedAsWritten(object, err)
		case meta.IsNoMatchError(err), apierrors.IsNotFound(err), apierrors.IsForbidden(err):
			return nil, nil
		}
		return poll.Classify(ctx, resource.RefTo(object), err)
	})
	if err != nil {
		return err
	}
	return in.checkPodSecurity(ctx)
}

// placed returns a copy of the object, in the namespace that an install would put it in.
func (in *installer) placed(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object = object.DeepCopy()
	if release := in.manifests.Release; release != nil && object.GetNamespace() == "" {
		object.SetNamespace(release.Namespace)
	}
	return object, resource.ResolveNamespace(in.client, object)
}

// validateInstalled is dryCreate once the cluster has the object. A webhook that allows only one of a
// kind denies any create by then. So a custom resource is judged as an update, unless this install
// has changed it and not created it.
func (in *installer) validateInstalled(ctx context.Context, object *unstructured.Unstructured) error {
	err := dryCreate(ctx, in.client, object)
	if !resource.IsCustomResource(object) || !poll.IsDenial(err) {
		return err
	}
	id := resource.RefTo(object).ID()
	if it := in.items[id]; it != nil && it.revision != "" && in.isOutdated(it) && !in.record.Objects[id].Borrowed && !in.request.AsShipped {
		return err
	}
	_, err = in.dryApply(ctx, object)
	return err
}

// validateAbsent shows webhooks the written form of the custom resources that are about to be created.
func (in *installer) validateAbsent(ctx context.Context, items []*item) error {
	absent := map[string]bool{}
	for _, it := range items {
		if it.revision == "" && resource.IsCustomResource(it.object) {
			absent[resource.RefTo(it.object).ID()] = true
		}
	}
	if len(absent) == 0 {
		return nil
	}
	return poll.RetryEach(ctx, in.client, in.unvalidated, func(ctx context.Context, object *unstructured.Unstructured) error {
		placed, err := in.placed(object)
		if err == nil && absent[resource.RefTo(placed).ID()] {
			err = dryCreate(ctx, in.client, placed)
		}
		if poll.IsDenial(err) {
			return refusedAsWritten(object, err)
		}
		return nil // validateRest deals with any other answer.
	})
}

func isInvalid(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) }

func refusedAsWritten(object *unstructured.Unstructured, err error) error {
	return fault.Change("the API server rejects %s as written in the manifests", resource.RefTo(object)).WithEvidence(err.Error())
}

// podSecurityWarning keeps the API server's warning about a pod that its namespace's level forbids.
type podSecurityWarning struct{ text string }

func (w *podSecurityWarning) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	if strings.Contains(text, "violate PodSecurity") {
		w.text = text
	}
}

// checkPodSecurity holds workloads to the level that coverage lifted from their namespace. That
// namespace now warns at the level which it would have enforced.
func (in *installer) checkPodSecurity(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(in.items)) {
		workload := in.items[id].written
		if workload == nil || !resource.IsWorkload(workload) {
			continue
		}
		namespace := in.items[resource.NamespaceRef(workload.GetNamespace()).ID()]
		if namespace == nil || namespace.written == nil || namespace.written.GetLabels()[manifest.PodSecurityLabel] == namespace.object.GetLabels()[manifest.PodSecurityLabel] {
			continue
		}
		var warning podSecurityWarning
		config := rest.CopyConfig(in.client.REST)
		config.WarningHandlerWithContext = &warning
		listening, err := client.New(config, client.Options{Mapper: in.client.RESTMapper()})
		if err != nil {
			return err
		}
		if err := poll.Retry(ctx, in.client, func(ctx context.Context) error {
			if err := dryCreate(ctx, listening, workload); err != nil && !apierrors.IsForbidden(err) && !isInvalid(err) {
				return fmt.Errorf("checking the Pod Security of %s: %w", resource.RefTo(workload), err)
			}
			return nil
		}); err != nil {
			return err
		}
		if warning.text != "" {
			return fault.Change("Pod Security would reject the pods of %s in a run without --cover", resource.RefTo(workload)).WithEvidence(warning.text)
		}
	}
	return nil
}

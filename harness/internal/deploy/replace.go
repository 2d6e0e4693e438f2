package deploy

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// holdsData says that deleting an object would take more with it than the manifests hold.
func holdsData(object resource.Ref) bool {
	return object.GroupKind() == resource.CRD || object.GroupKind() == resource.Namespace || isVolume(object)
}

func isVolume(object resource.Ref) bool {
	return object.Kind == "PersistentVolume" || object.Kind == "PersistentVolumeClaim"
}

// prepareUpdate sees to it that sending an item gives the object that a new cluster would have.
// Where no update can, it deletes the cluster's copy.
func (in *installer) prepareUpdate(ctx context.Context, it *item) ([]poll.Blocker, error) {
	target := resource.RefTo(it.object)
	if it.revision == "" {
		return nil, nil
	}
	live, err := target.Get(ctx, in.client)
	if err != nil {
		return poll.Classify(ctx, target, client.IgnoreNotFound(err))
	}
	if !in.request.AsShipped {
		changes, err := keepInjected(it.object, live)
		if err != nil {
			return nil, err
		}
		in.noteTunings(it.object, changes)
	}
	if !in.isOutdated(it) || in.record.Objects[target.ID()].Borrowed {
		return nil, nil
	}
	if !rollsOut(it.object) && (resource.IsLongRunning(resource.KindOf(live)) || !in.request.AsShipped) {
		return nil, in.replace(ctx, it, "an update would not replace its pods")
	}
	if !in.request.ForcesConflicts() {
		return nil, nil
	}
	if !in.request.AsShipped && !it.sentWhole {
		if err := in.claimFields(ctx, it, live); err != nil {
			return poll.Classify(ctx, target, err)
		}
	}
	updated, err := in.dryApply(ctx, it.object)
	blockers, failure := poll.Classify(ctx, target, err)
	switch {
	case err == nil && !in.request.AsShipped && in.keepsOldDefaults(ctx, it.object, updated):
		return nil, in.replace(ctx, it, "an update would keep its old defaults")
	case err == nil && !in.request.AsShipped && resource.IsCustomResource(it.object) && poll.IsDenial(dryCreate(ctx, in.client, it.object)):
		// The denial may be of a second object, and not of this one.
		return nil, in.replace(ctx, it, "its admission webhook must validate it as a new object")
	case !errors.As(failure, new(*fault.Error)):
		return blockers, failure
	case dryCreate(ctx, in.client, it.object) != nil:
		return nil, nil // Sending it will give the reason.
	}
	if err := in.checkNothingIsLost(ctx, live, err); err != nil {
		return nil, err
	}
	return nil, in.replace(ctx, it, "the API server does not allow this update")
}

// rollsOut says that the cluster replaces all of an object's pods, if it has any, when it changes.
func rollsOut(object *unstructured.Unstructured) bool {
	spec := resource.MapAt(object.Object, "spec")
	switch resource.KindOf(object) {
	case resource.Pod, resource.Job, resource.ReplicaSet:
		return false
	case resource.Deployment:
		return spec["paused"] != true
	case resource.StatefulSet, resource.DaemonSet:
		partition, _ := resource.MapAt(spec, "updateStrategy", "rollingUpdate")["partition"].(int64)
		return resource.MapAt(spec, "updateStrategy")["type"] != "OnDelete" && partition == 0
	}
	return true
}

// keepsOldDefaults says that applying an object, with that result, leaves fields that creating it
// would not give. No manager owns a default, so it outlives the schema, webhook or field that set it.
func (in *installer) keepsOldDefaults(ctx context.Context, object, applied *unstructured.Unstructured) bool {
	path := []string{"spec"}
	if resource.IsLongRunning(resource.KindOf(object)) {
		path = append(path, "template")
	} else if !resource.IsCustomResource(object) {
		return false
	}
	for _, e := range applied.GetManagedFields() {
		fields, err := fieldsOf(e)
		if err != nil {
			return false
		}
		for field := range fields.All() {
			if names := fieldNames(field); isEditor(e) && len(names) > len(path) && slices.Equal(names[:len(path)], path) {
				return false // What a controller wrote there cannot be told from a default.
			}
		}
	}
	fresh := object.DeepCopy()
	fresh.SetResourceVersion(applied.GetResourceVersion())
	if err := in.client.Update(ctx, fresh, client.DryRunAll); err != nil {
		return false
	}
	return !reflect.DeepEqual(resource.MapAt(fresh.Object, path...), resource.MapAt(applied.Object, path...))
}

// checkNothingIsLost refuses to replace a volume, or a CRD that has objects which no install made.
func (in *installer) checkNothingIsLost(ctx context.Context, live *unstructured.Unstructured, cause error) error {
	unrecorded, err := unrecordedObjects(ctx, in.client, live, in.allRecords())
	if err != nil {
		return err
	}
	if len(unrecorded) == 0 && (resource.KindOf(live) == resource.CRD || !holdsData(resource.RefTo(live))) {
		return nil
	}
	return fault.Usage("this cluster's %s cannot be updated, and replacing it would delete data", resource.RefTo(live)).
		WithEvidence(cause.Error()).WithFix("Delete that object, or the cluster with e2e-runner down.")
}

func (in *installer) replace(ctx context.Context, it *item, reason string) error {
	progress.Note(ctx, "replacing %s, since %s", resource.RefTo(it.object), reason)
	if err := deleteAndWait(ctx, in.client, []resource.Ref{resource.RefTo(it.object)}); err != nil {
		return err
	}
	it.revision, it.sentWhole = "", false
	it.object.Object = it.tuned.DeepCopy().Object
	return nil
}

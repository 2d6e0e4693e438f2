package deploy

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// droppedAnnotation marks a namespace that no manifests have any more, and that stays only because
// components have objects in it. A new cluster would lack it.
const droppedAnnotation = "trainyard.local/dropped"

// markDroppedNamespaces marks those that the component made and that none of the users would create.
func markDroppedNamespaces(ctx context.Context, c *kube.Client, r record.Record, users []record.Record) error {
	var dropped []resource.Ref
	for id, e := range r.Objects {
		creates := func(user record.Record) bool {
			_, has := user.Objects[id]
			return has || user.IsReleaseNamespace(e.Ref)
		}
		if e.Ref.GroupKind() == resource.Namespace && !e.Borrowed && !slices.ContainsFunc(users, creates) {
			dropped = append(dropped, e.Ref)
		}
	}
	return poll.RetryEach(ctx, c, dropped, func(ctx context.Context, namespace resource.Ref) error {
		return annotateDropped(ctx, c, namespace, `"true"`)
	})
}

func annotateDropped(ctx context.Context, c *kube.Client, namespace resource.Ref, jsonValue string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, droppedAnnotation, jsonValue)
	return client.IgnoreNotFound(c.Patch(ctx, namespace.Empty(), client.RawPatch(types.MergePatchType, patch)))
}

// checkNamespaces fails if one of the component's objects is in a dropped namespace. One that the
// component creates is no longer dropped, and is its own.
func (in *installer) checkNamespaces(ctx context.Context, current record.Record) error {
	namespaces := sets.New[resource.Ref]()
	for _, e := range current.Objects {
		if e.Ref.GroupKind() == resource.Namespace {
			namespaces.Insert(e.Ref)
		} else if e.Ref.Namespace != "" {
			namespaces.Insert(resource.NamespaceRef(e.Ref.Namespace))
		}
	}
	return poll.RetryEach(ctx, in.client, namespaces.UnsortedList(), func(ctx context.Context, namespace resource.Ref) error {
		live, err := namespace.GetMetadata(ctx, in.client)
		if err != nil || live == nil || live.Annotations[droppedAnnotation] == "" {
			return err
		}
		e, has := current.Objects[namespace.ID()]
		if !has && !in.record.IsReleaseNamespace(namespace) {
			return fault.Change("its objects are in %s, which no component creates any more", namespace).
				WithFix("Put the Namespace back into the manifests, or add the component that creates it to this component's needs.")
		}
		if has {
			in.mu.Lock()
			e.Borrowed = false
			in.record.Objects[namespace.ID()] = e
			in.mu.Unlock()
		}
		in.changed.Store(true)
		return annotateDropped(ctx, in.client, namespace, "null")
	})
}

package deploy

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// stages holds copies of a component's objects, in the order that they are applied.
type stages struct {
	// definitions are CRDs and namespaces.
	definitions []*item
	// support is all that pods may need to find as they start.
	support   []*item
	workloads []*item
	// hooks come after the workloads, which they could otherwise refuse for want of a server.
	hooks []*item
	// guarded are custom resources that must wait for the component's own webhooks.
	guarded []*item
}

func splitIntoStages(objects []*unstructured.Unstructured) stages {
	groups := interceptedGroups(objects)
	var s stages
	for _, object := range objects {
		stage := &s.support
		switch kind := kindOf(object); {
		case kind == crdKind, kind == namespaceKind:
			stage = &s.definitions
		case isWorkload(object):
			stage = &s.workloads
		case kind == mutatingKind, kind == validatingKind, kind == apiServiceKind:
			stage = &s.hooks
		case isCustomResource(object) && listed(groups, kind.Group):
			stage = &s.guarded
		}
		*stage = append(*stage, &item{object: object.DeepCopy()})
	}
	return s
}

// interceptedGroups returns the API groups that the objects register webhooks for.
func interceptedGroups(objects []*unstructured.Unstructured) []string {
	var groups []string
	for _, object := range objects {
		for _, hook := range webhooksOf(object) {
			for _, rule := range hook.Rules {
				groups = append(groups, rule.APIGroups...)
			}
			if hook.converts != "" {
				groups = append(groups, hook.converts)
			}
		}
	}
	return groups
}

// listed says that one of a webhook rule's lists includes the value.
func listed[T ~string](list []T, value T) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

package deploy

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/cover"
)

const (
	countersVolume = "trainyard-counters"
	countersMount  = "/trainyard-counters"
	// enforceLabel sets the Pod Security level of a namespace. Only the lowest allows a node's folder.
	enforceLabel = "pod-security.kubernetes.io/enforce"
)

// mountCounters gives each container that runs an instrumented image the node's folder for its counters.
func mountCounters(object *unstructured.Unstructured, images map[string]Image) {
	var folder cover.Folder
	instrumented := map[string]bool{}
	for _, image := range images {
		if image.Counters != "" {
			folder, instrumented[image.Reference] = image.Counters, true
		}
	}
	if labels := mapAt(object.Object, "metadata", "labels"); folder != "" && kindOf(object) == namespaceKind && labels[enforceLabel] != nil {
		labels[enforceLabel] = "privileged"
	}
	mounted := false
	for _, container := range containersOf(object) {
		if image, _ := container["image"].(string); instrumented[image] {
			appendTo(container, "env", map[string]any{"name": cover.Variable, "value": countersMount})
			appendTo(container, "volumeMounts", map[string]any{"name": countersVolume, "mountPath": countersMount})
			mounted = true
		}
	}
	if mounted {
		// The pods of a kept cluster must still start once a later run has removed the folder.
		appendTo(mapAt(object.Object, podSpecPaths[kindOf(object)]...), "volumes",
			map[string]any{"name": countersVolume, "hostPath": map[string]any{"path": string(folder), "type": "DirectoryOrCreate"}})
	}
}

// appendTo adds a named item once, though Helm may send an object twice.
func appendTo(holder map[string]any, field string, item map[string]any) {
	list, _ := holder[field].([]any)
	if !slices.ContainsFunc(mapsIn(list), func(other map[string]any) bool { return other["name"] == item["name"] }) {
		holder[field] = append(list, item)
	}
}

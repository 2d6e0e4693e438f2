package deploy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// inputsAnnotation, on a pod template, changes when its pods must be replaced.
const inputsAnnotation = "trainyard.local/inputs"

// hasten takes the waiting out of a server's start and of its replacement.
func hasten(object *unstructured.Unstructured) {
	if !isServer(kindOf(object)) {
		return
	}
	for _, container := range containersOf(object) {
		probeEverySecond(mapAt(container, "readinessProbe"), false)
		probeEverySecond(mapAt(container, "startupProbe"), true)
	}
	// Old pods go at once: the new ones need their room on the node, and their lease.
	spec := mapAt(object.Object, "spec")
	if kindOf(object) == deploymentKind && spec != nil && mapAt(spec, "strategy")["type"] != "Recreate" {
		spec["strategy"] = map[string]any{
			"type":          "RollingUpdate",
			"rollingUpdate": map[string]any{"maxSurge": int64(0), "maxUnavailable": "100%"},
		}
	}
}

// probeEverySecond keeps the time for which a probe may fail. For a startup probe, that includes
// its initial delay.
func probeEverySecond(probe map[string]any, countDelay bool) {
	if probe == nil {
		return
	}
	field := func(name string, byDefault int64) int64 {
		if value, _ := probe[name].(int64); value > 0 {
			return value
		}
		return byDefault
	}
	window := field("periodSeconds", 10) * field("failureThreshold", 3)
	if countDelay {
		window += field("initialDelaySeconds", 0)
	}
	probe["initialDelaySeconds"], probe["periodSeconds"], probe["failureThreshold"] = int64(0), int64(1), window
}

// dropPlaceholderCAs removes each caBundle that is only there to be overwritten. Applied again,
// it would erase the one that a controller injected.
func dropPlaceholderCAs(object *unstructured.Unstructured) {
	var holders []map[string]any
	switch kindOf(object) {
	case mutatingKind, validatingKind:
		for _, hook := range mapsIn(object.Object["webhooks"]) {
			holders = append(holders, mapAt(hook, "clientConfig"))
		}
	case crdKind:
		holders = append(holders, mapAt(object.Object, "spec", "conversion", "webhook", "clientConfig"))
	case apiServiceKind:
		holders = append(holders, mapAt(object.Object, "spec"))
	}
	for _, holder := range holders {
		if bundle, _ := holder["caBundle"].(string); isBlank(bundle) {
			delete(holder, "caBundle")
		}
	}
}

// isBlank says that a base64 value holds nothing, or the lone newline that scaffolds put there.
func isBlank(encoded string) bool { return encoded == "" || encoded == "Cg==" }

// stampInputs makes servers restart when an image moves under its tag, or when the component's
// configuration, permissions or definitions change: controllers read those only as they start.
func stampInputs(objects []*unstructured.Unstructured, images map[string]Image) error {
	var surroundings []any
	for _, object := range objects {
		if !isWorkload(object) && !isCustomResource(object) {
			surroundings = append(surroundings, object.Object)
		}
	}
	shared, err := digest(surroundings)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if !isServer(kindOf(object)) {
			continue
		}
		inputs := []string{shared}
		for _, container := range containersOf(object) {
			ref, _ := container["image"].(string)
			for _, name := range namesOf(ref, images) {
				inputs = append(inputs, images[name].ID)
			}
		}
		stamp, err := digest(inputs)
		if err != nil {
			return err
		}
		if err := setStamp(object, stamp); err != nil {
			return err
		}
	}
	return nil
}

func setStamp(server *unstructured.Unstructured, stamp string) error {
	if metadata := mapAt(server.Object, "spec", "template", "metadata"); metadata["annotations"] == nil {
		delete(metadata, "annotations")
	}
	if err := unstructured.SetNestedField(server.Object, stamp, "spec", "template", "metadata", "annotations", inputsAnnotation); err != nil {
		return fault.Change("%s has a malformed pod template: %w", refTo(server), err)
	}
	return nil
}

func digest(value any) (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(value)
	return fmt.Sprintf("%x", hash.Sum(nil)[:12]), err
}

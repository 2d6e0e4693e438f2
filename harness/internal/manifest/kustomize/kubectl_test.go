package kustomize

import (
	"fmt"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

func TestAKustomizationMayListNothing(t *testing.T) {
	files := map[string]string{"top/kustomization.yaml": "resources: [a.yaml, ../part]", "top/a.yaml": configMap("a"), "part/b.yaml": configMap("b")}
	for _, text := range []string{"resources: []", "patches: []", "commonLabels: {}", "bases: []\nimages: []"} {
		files["part/kustomization.yaml"] = text
		result, err := Render(t.Context(), workspaceOf(t, files), resources("top"), true)
		wantObjects(t, result, err, "a map[colour:red]")
	}

	files["part/kustomization.yaml"] = "resources: [b.yaml]"
	result, err := Render(t.Context(), workspaceOf(t, files), config.Kustomize{Resources: []config.Path{"top"}, Without: []config.Path{"part/b.yaml"}}, true)
	wantObjects(t, result, err, "a map[colour:red]")

	// Kustomize refuses these too.
	for _, text := range []string{"kind: Kustomization", "resources:"} {
		files["part/kustomization.yaml"] = text
		_, err := Render(t.Context(), workspaceOf(t, files), resources("top"), true)
		wantFault(t, err, fault.BlameChange, "is empty")
	}
}

// listSchema makes a patch merge the list data of a Thing by that key.
func listSchema(key string) string {
	return fmt.Sprintf(`{"definitions": {"Thing": {"type": "object", "x-kubernetes-group-version-kind": [{"group": "demo.test", "version": "v1", "kind": "Thing"}],
  "properties": {"data": {"type": "array", "items": {"type": "object"}, "x-kubernetes-patch-merge-key": %q, "x-kubernetes-patch-strategy": "merge"}}}}}`, key)
}

func TestEachComponentHasItsOwnSchema(t *testing.T) {
	thing := func(data string) string {
		return "{apiVersion: demo.test/v1, kind: Thing, metadata: {name: a}, data: " + data + "}"
	}
	render := func(schema, want string, configPatches ...config.Patch) {
		t.Helper()
		files := map[string]string{
			"kustomization.yaml": "resources: [thing.yaml]\npatches: [{path: patch.yaml}]\n", "schema.json": schema,
			"thing.yaml": thing("[{id: x, name: p}]"), "patch.yaml": thing("[{id: x, name: q}]"),
		}
		if schema != "" {
			files["kustomization.yaml"] += "openapi: {path: schema.json}"
		} else {
			files["patch.yaml"] = thing("[{other: z}]")
		}
		result, err := Render(t.Context(), workspaceOf(t, files), config.Kustomize{Resources: []config.Path{"."}, Patches: configPatches}, true)
		wantObjects(t, result, err, "a "+want)
	}
	render(listSchema("id"), "[map[id:x name:q]]")
	render(listSchema("name"), "[map[id:x name:q] map[id:x name:p]]")
	render("", "[map[other:z]]")
	render(listSchema("id"), "[map[id:z] map[id:x name:q]]", config.Patch{Patch: thing("[{id: z}]")})
}

func TestOfflineASchemasURLIsNotContacted(t *testing.T) {
	url, requests := serve(t)
	workspace := workspaceOf(t, map[string]string{"kustomization.yaml": "openapi: {path: " + url + "}"})
	_, err := Render(t.Context(), workspace, resources("."), true)
	wantFault(t, err, fault.BlameUsage, "an offline run cannot download")
	if requests.Load() > 0 {
		t.Error("it was contacted")
	}
}

package manifest

import (
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

func TestChartGetsImagesThroughItsValues(t *testing.T) {
	t.Parallel()
	request, spec := chartRequestFor(t, nil)
	spec.Values = map[string]any{"args": []any{"--init=$(image:manager)"}}
	rebuilt := Image{Reference: "trainyard.local/demo/manager:0123"}
	manifests, err := mustRender(t, request).WithImages(map[string]Image{"manager": rebuilt})
	must(t, err)
	container := resource.ContainersOf(manifests.Objects[0])[0]
	if container["image"] != rebuilt.Reference || container["args"].([]any)[0] != "--init="+rebuilt.Reference {
		t.Errorf("got %v, want %s in its image and arguments", container, rebuilt.Reference)
	}

	request.Install = Kustomize
	if got := mustRender(t, request); got.Release != nil || got.Objects[0].GetKind() != "Pod" {
		t.Errorf("kustomize gave %v", got.Objects)
	}
}

func TestImageMustReachTheChartsPods(t *testing.T) {
	t.Parallel()
	request, spec := chartRequestFor(t, map[string]string{
		"templates/decoy.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: decoy}, data: {a: "{{ .Values.managerImage }}"}}`,
	})
	right := spec.Images["manager"]
	for _, keys := range []config.ImageKeys{{Repository: "manager.image", Tag: "manager.tag"}, {Reference: "managerImage"}} {
		spec.Images["manager"] = keys
		_, err := Render(t.Context(), request)
		wantFault(t, err, fault.BlameChange, "no pod of the chart uses image manager", "docker.io/demo/manager:v1")
	}

	// One container has it, but another would still run the published copy.
	spec.Images["manager"], spec.Values = right, map[string]any{"extra": map[string]any{"enabled": true, "image": "demo/manager:v1"}}
	_, err := Render(t.Context(), request)
	wantFault(t, err, fault.BlameChange, "no pod of the chart uses image manager", "demo/manager:v1")
}

type heardNotes struct{ strings.Builder }

func (h *heardNotes) Note(text string)   { h.WriteString(text) }
func (h *heardNotes) Bytes(int64, int64) {}

func TestUserValuesMustHaveAnEffect(t *testing.T) {
	t.Parallel()
	request, _ := chartRequestFor(t, nil)
	for setting, want := range map[string]string{
		"manager.image.tag=v2": "manager.image.tag has no effect",
		"image.tga=v2":         "image.tga has no effect",
		"imageTag=v2":          "imageTag has no effect",
		"extra.image=alpine":   "extra.image has no effect",
		"image.tag=v2":         "sets that key to this run's image manager",
	} {
		request.Values.Set = []string{setting}
		_, err := Render(t.Context(), request)
		wantFault(t, err, fault.BlameUsage, want)
	}

	// The first only repeats a default.
	request.Values.Set = []string{"image.tag=v1", "extra.enabled=true,extra.image=alpine", "replicas=3", "replcas=2"}
	var notes heardNotes
	manifests, err := Render(progress.With(t.Context(), &notes), request)
	must(t, err)
	if replicas := resource.MapAt(manifests.Objects[0].Object, "spec")["replicas"]; replicas != int64(3) || len(manifests.Published) != 1 || manifests.Published[0] != "alpine" {
		t.Errorf("got %v replicas and published images %v", replicas, manifests.Published)
	}
	if want := "the value replcas has no effect on chart demo"; notes.String() != want {
		t.Errorf("got notes %q, want %q", notes.String(), want)
	}
}

func TestOnlyHooksThatRunNeedTheirImages(t *testing.T) {
	t.Parallel()
	hooks := map[string]string{}
	for _, event := range []string{"pre-install", "post-install", "pre-upgrade", "pre-delete", "post-rollback", "test"} {
		hooks["templates/"+event+".yaml"] = "{apiVersion: v1, kind: Pod, metadata: {name: " + event + ", annotations: {helm.sh/hook: " + event +
			"}}, spec: {containers: [{image: " + event + "}]}}"
	}
	request, _ := chartRequestFor(t, hooks)
	for asShipped, want := range map[bool]string{false: "post-install pre-install", true: "post-install pre-delete pre-install pre-upgrade"} {
		request.AsShipped = asShipped
		if got := strings.Join(mustRender(t, request).Published, " "); got != want {
			t.Errorf("as shipped %v: the images to load are %q, want %q", asShipped, got, want)
		}
	}

	writeChart(t, request, map[string]string{"templates/pre-delete.yaml": edited(t, hooks["templates/pre-delete.yaml"], "image: pre-delete", "image: demo/manager")})
	request.AsShipped = false
	mustRender(t, request)
	request.AsShipped = true
	_, err := Render(t.Context(), request)
	wantFault(t, err, fault.BlameChange, "no pod of the chart uses image manager")
}

package manifest

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/kustomize"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

func renderKustomize(ctx context.Context, request Request) (*Set, error) {
	spec := *request.Workspace.Config.Components[request.Component].Kustomize
	if len(spec.Resources) == 0 {
		return nil, fault.Usage("the config has no manifests for it")
	}
	patches, inPatches, err := usablePatches(ctx, request, spec.Patches)
	if err != nil {
		return nil, err
	}
	spec.Patches = patches
	rendered, err := kustomize.Render(ctx, request.Workspace, spec, request.Offline)
	if err != nil {
		return nil, err
	}
	manifests, err := adapt(rendered, request, inPatches)
	if err != nil {
		return nil, err
	}
	manifests.rerender = func(request Request) (*Set, error) { return adapt(rendered, request, inPatches) }
	return manifests, nil
}

// adapt returns copies of the objects that run this run's images.
func adapt(rendered kustomize.Result, request Request, inPatches []string) (*Set, error) {
	var objects []*unstructured.Unstructured
	for _, object := range rendered.Objects {
		objects = append(objects, object.DeepCopy())
	}
	if len(objects) == 0 {
		return nil, fault.Change("its manifests contain no objects")
	}
	component := request.Workspace.Config.Components[request.Component]
	images, err := newOverrides(request, component)
	if err != nil {
		return nil, err
	}
	for _, name := range inPatches {
		images.used[name] = request.Images[name]
		for _, object := range objects {
			fillIn(object.Object, name, request.Images[name])
		}
	}
	if err := images.apply(objects, component.Images); err != nil {
		return nil, err
	}
	manifests, err := prepare(objects, request, images)
	if err != nil {
		return nil, err
	}
	manifests.Substitutions, manifests.Written = rendered.Substitutions, rendered.Written
	for _, object := range rendered.Patched {
		manifests.Patches = append(manifests.Patches, report.Tuning{Component: request.Component, Object: resource.RefTo(object).String(), Change: "changed by the config's patches"})
	}
	return manifests, nil
}

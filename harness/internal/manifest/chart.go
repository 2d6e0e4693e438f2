package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// ChartImages names the images that a component's chart can take beyond those that the component lists.
func ChartImages(component config.Component, method string) []string {
	if !UsesHelm(component, method) {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(component.Helm.Images)), func(name string) bool {
		return slices.Contains(component.Images, name) || slices.Contains(component.OptionalImages, name)
	})
}

func renderChart(ctx context.Context, request Request) (*Set, error) {
	spec := request.Workspace.Config.Components[request.Component].Helm
	chart, err := helm.Load(ctx, request.Workspace, spec.Chart, request.Offline)
	if err != nil {
		return nil, err
	}
	return checkedChart(ctx, chart, request, nil)
}

// checkedChart is adaptChart with a check of the user's values. The cluster may be nil.
func checkedChart(ctx context.Context, chart *helm.Chart, request Request, cluster *helm.Cluster) (*Set, error) {
	manifests, err := adaptChart(ctx, chart, request, cluster)
	if err != nil {
		return nil, err
	}
	manifests.rerender = func(request Request) (*Set, error) { return adaptChart(context.Background(), chart, request, cluster) }
	if manifests.Unsettled != nil {
		return manifests, nil
	}
	if err = checkUserValues(ctx, request, *manifests.Release); errors.As(err, new(helm.Unsettled)) {
		manifests.Unsettled, err = err, nil
	}
	return manifests, err
}

// adaptChart is adapt for a chart, whose images go in through its values and in no other way.
func adaptChart(ctx context.Context, chart *helm.Chart, request Request, cluster *helm.Cluster) (*Set, error) {
	cfg := request.Workspace.Config
	component := cfg.Components[request.Component]
	component.OptionalImages = slices.Concat(component.OptionalImages, ChartImages(component, Helm))
	images, err := newOverrides(request, component)
	if err != nil {
		return nil, err
	}
	release := &helm.Release{
		Chart: chart, Name: cmp.Or(component.Helm.Release, chart.Name), Namespace: cmp.Or(component.Helm.Namespace, metav1.NamespaceDefault),
		Kubernetes: cmp.Or(request.Values.Kubernetes[request.Component], cfg.Clusters[config.MainCluster].Kubernetes, config.DefaultKubernetes),
		Cluster:    cluster,
	}
	if release.Values, err = chartValues(request, false); err != nil {
		return nil, err
	}
	release.AwaitsCluster = cluster == nil && release.AsksCluster(ctx)
	manifests, err := renderRelease(ctx, release, request, component, images)
	if errors.As(err, new(helm.Unsettled)) {
		manifests, err = &Set{Request: request, Images: request.Images, Replaced: images.replaced, Unsettled: err}, nil
	}
	if err != nil {
		return nil, err
	}
	manifests.Release, manifests.Substitutions = release, chart.Substitutions
	return manifests, nil
}

func renderRelease(ctx context.Context, release *helm.Release, request Request, component config.Component, images *overrides) (*Set, error) {
	objects, hooks, err := release.Render(ctx)
	if err != nil {
		return nil, err
	}
	if len(objects)+len(hooks) == 0 {
		return nil, release.Doubt(fault.Change("its chart renders no objects"))
	}
	// A run reinstalls where an upgrade would take other hooks. Only specs upgrade as users do.
	events := []string{"pre-install", "post-install"}
	if request.AsShipped {
		events = append(events, "pre-upgrade", "post-upgrade", "pre-delete", "post-delete")
	}
	running := slices.Concat(objects, slices.DeleteFunc(slices.Clone(hooks), func(hook *unstructured.Unstructured) bool { return !helm.RunsAt(hook, events...) }))
	if err := images.checkReach(release, slices.Concat(objects, hooks), running, component); err != nil {
		return nil, err
	}
	manifests, err := prepare(objects, request, images)
	if err != nil && fault.Explain(err).Blame == fault.BlameChange {
		err = release.Doubt(err)
	}
	if err != nil {
		return nil, err
	}
	manifests.Hooks, manifests.Published = hooks, publishedImages(running, images.used)
	return manifests, nil
}

// checkReach notes which images a chart's objects name. Helm ignores a value that no template
// reads, so this is the only proof that pods will run the run's images. sent leaves out the hooks
// that will not run.
func (o *overrides) checkReach(release *helm.Release, objects, sent []*unstructured.Unstructured, component config.Component) error {
	var inPods, elsewhere strings.Builder
	found := map[string]bool{}
	for _, object := range objects {
		if resource.KindOf(object) == resource.CRD {
			continue
		}
		text := &elsewhere
		if resource.IsWorkload(object) {
			text = &inPods
		}
		if err := json.NewEncoder(text).Encode(object.Object); err != nil {
			return err
		}
	}
	for _, object := range sent {
		for _, container := range resource.ContainersOf(object) {
			image, _ := container["image"].(string)
			found[image] = true
		}
	}
	running := slices.Sorted(maps.Keys(found))
	for _, name := range slices.Concat(component.Images, component.OptionalImages) {
		image, available := o.available[name]
		if !available {
			continue
		}
		reached := strings.Contains(inPods.String(), image.Reference)
		if reached || strings.Contains(elsewhere.String(), image.Reference) {
			o.used[name] = image
		}
		missed := !reached && slices.Contains(component.Images, name) && !slices.Contains(o.spare, name)
		isOtherCopy := func(ref string) bool { return o.replaced[repositoryOf(ref)] == name && ref != image.Reference }
		failure := fault.Change("no pod of the chart uses image %s", name).WithEvidence("The chart's pods run:\n"+strings.Join(running, "\n")).
			WithFix("Check that helm.images.%s names the keys that the chart reads, and that no value turns its pods off.", name)
		if slices.ContainsFunc(running, isOtherCopy) {
			return failure
		}
		if missed {
			return release.Doubt(failure)
		}
	}
	return nil
}

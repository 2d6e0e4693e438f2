package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// overrides puts a run's images into one component, and tracks which found a place.
type overrides struct {
	configured map[string]config.Image
	available  map[string]Image
	used       map[string]Image
	spare      []string
	// replaced maps a repository to an image's name.
	replaced map[string]string
}

func newOverrides(request Request, component config.Component) (*overrides, error) {
	o := &overrides{
		configured: request.Workspace.Config.Images, available: request.Images, spare: request.Spare,
		used: map[string]Image{}, replaced: map[string]string{},
	}
	for _, name := range slices.Concat(component.Images, component.OptionalImages) {
		if _, ok := o.available[name]; !ok {
			continue
		}
		for _, text := range o.configured[name].Replaces {
			repository := repositoryOf(text)
			if repository == "" {
				return nil, fault.Usage("image %s replaces %q, which is not a repository", name, text)
			}
			if other, taken := o.replaced[repository]; taken && other != name {
				return nil, fault.Usage("images %s and %s both replace %s", other, name, repository)
			}
			o.replaced[repository] = name
		}
	}
	return o, nil
}

// repositoryOf returns an image's repository in full, or "" if the text is no reference.
func repositoryOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return named.Name()
}

// apply replaces images wherever the objects name them. Each of required that the run has must
// have found a place, here or in a patch.
func (o *overrides) apply(objects []*unstructured.Unstructured, required []string) error {
	for _, object := range objects {
		if resource.KindOf(object) == resource.CRD {
			continue
		}
		visitImageFields(object.Object, "", func(holder map[string]any, image string, _ bool) {
			if name, ok := o.replaced[repositoryOf(image)]; ok {
				o.used[name] = o.available[name]
				holder["image"] = o.used[name].Reference
			}
		})
	}
	return o.checkUsed(objects, required)
}

// checkUsed fails if the run has one of the images and the objects have no place for it.
func (o *overrides) checkUsed(objects []*unstructured.Unstructured, names []string) error {
	for _, name := range names {
		_, available := o.available[name]
		if _, used := o.used[name]; available && !used && !slices.Contains(o.spare, name) {
			return o.matchesNothing(name, objects)
		}
	}
	return nil
}

func (o *overrides) matchesNothing(name string, objects []*unstructured.Unstructured) error {
	named := map[string]bool{}
	for _, object := range objects {
		if resource.KindOf(object) != resource.CRD {
			visitImageFields(object.Object, "", func(_ map[string]any, image string, _ bool) { named[image] = true })
		}
	}
	found := slices.Sorted(maps.Keys(named))
	evidence := "The manifests name no image."
	if len(found) > 0 {
		evidence = "The manifests name:\n" + strings.Join(found, "\n")
	}
	return fault.Change("image %s matches nothing in the manifests: its replaces list is %q", name, o.configured[name].Replaces).
		WithEvidence(evidence).
		WithFix("Add the repository that the manifests use to images.%s.replaces, or use $(image:%s) in a patch.", name, name)
}

// NamesOf returns the names of the images that have this reference.
func NamesOf(ref string, images map[string]Image) []string {
	var names []string
	for name, image := range images {
		if image.Reference == ref {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// visitImageFields visits every map, at any depth, that has a text field called image.
func visitImageFields(value any, field string, visit func(holder map[string]any, image string, isContainer bool)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			visitImageFields(item, field, visit)
		}
	case map[string]any:
		if image, ok := value["image"].(string); ok {
			visit(value, image, field == "containers" || field == "initContainers")
		}
		for key, inner := range value {
			visitImageFields(inner, key, visit)
		}
	}
}

// publishedImages returns the workloads' images that are not ours, which the run loads as they are.
func publishedImages(objects []*unstructured.Unstructured, ours map[string]Image) []string {
	published := map[string]bool{}
	for _, object := range objects {
		for _, container := range resource.ContainersOf(object) {
			if image, _ := container["image"].(string); image != "" && len(NamesOf(image, ours)) == 0 {
				published[image] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(published))
}

package config

import (
	"regexp"
	"slices"
	"strings"
)

// Helm installs a chart as a release.
type Helm struct {
	// A folder, an archive, or `oci://HOST/PATH/NAME:VERSION`.
	Chart Path `json:"chart"`
	// The release's name. Default: the chart's name.
	Release string `json:"release,omitempty"`
	// The release's namespace, which is created if it is missing. Default: `default`.
	Namespace string `json:"namespace,omitempty"`
	// Values that override the chart's own. In them, `$(image:NAME)` is that image's reference.
	Values map[string]any `json:"values,omitempty"`
	// Values for some branches or suites, applied over `values` in order.
	MoreValues []MoreValues `json:"moreValues,omitempty"`
	// For each image, the keys in the chart's values that set it. Give `reference`, or `repository` and `tag`. An image that is
	// not in the component's `images` is loaded only if the rendered chart uses it.
	Images map[string]ImageKeys `json:"images,omitempty"`
}

// MoreValues are values for some branches or suites.
type MoreValues struct {
	// The condition for applying the values.
	When *Condition `json:"when"`
	// The values.
	Values map[string]any `json:"values"`
}

// ImageKeys are keys of a chart's values, such as image.tag. It has Reference, or Repository and Tag.
type ImageKeys struct {
	// The key that takes the whole reference.
	Reference string `json:"reference,omitempty"`
	// The key that takes the registry.
	Registry string `json:"registry,omitempty"`
	// The key that takes the repository. It gets the registry too, unless `registry` is set.
	Repository string `json:"repository,omitempty"`
	// The key that takes the tag, such as `image.tag`.
	Tag string `json:"tag,omitempty"`
	// The key that is set to `Never`.
	PullPolicy string `json:"pullPolicy,omitempty"`
}

var (
	releaseName   = nameRule{clusterName.pattern, clusterName.alphabet, 53}
	namespaceName = nameRule{regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`), "lower-case letters and digits, with - inside", 63}
)

func (v *validator) checkHelm(helm Helm, at setting) {
	if helm.Release != "" {
		v.checkName(helm.Release, at.key("release"), releaseName)
	}
	if helm.Namespace != "" {
		v.checkName(helm.Namespace, at.key("namespace"), namespaceName)
	}
	for _, name := range names(helm.Images) {
		keys, here := helm.Images[name], at.key("images").key(name)
		refer(v, here, name, "images", v.config.Images)
		if keys.Reference == "" && (keys.Repository == "" || keys.Tag == "") {
			v.refuse(here, "Set reference, or both repository and tag.", "does not say which chart values to set to the image")
		}
		for _, key := range []string{keys.Reference, keys.Registry, keys.Repository, keys.Tag, keys.PullPolicy} {
			if key != "" && slices.Contains(strings.Split(key, "."), "") {
				v.refuse(here, "Write a key such as image.tag.", "%.80q is not a key of a chart's values", key)
			}
		}
	}
}

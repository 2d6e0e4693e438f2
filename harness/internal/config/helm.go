package config

import (
	"regexp"
	"slices"
	"strings"
)

// Helm installs a chart as a release.
type Helm struct {
	// Chart is a folder, an archive, or oci://HOST/PATH:VERSION.
	Chart Path `json:"chart"`
	// Release defaults to the chart's name.
	Release string `json:"release,omitempty"`
	// Namespace is created if need be. The default is "default".
	Namespace string `json:"namespace,omitempty"`
	// Values go over the chart's own. In them, $(image:NAME) stands for that image's reference.
	Values map[string]any `json:"values,omitempty"`
	// MoreValues go over Values, in order.
	MoreValues []MoreValues `json:"moreValues,omitempty"`
	// Images says which values take each image. One that the component does not list is built
	// along with the chart, and may go unused.
	Images map[string]ImageKeys `json:"images,omitempty"`
}

// MoreValues are values for some branches or suites.
type MoreValues struct {
	When   *Condition     `json:"when"`
	Values map[string]any `json:"values"`
}

// ImageKeys are keys of a chart's values, such as image.tag. It has Reference, or Repository and Tag.
type ImageKeys struct {
	Reference string `json:"reference,omitempty"`
	Registry  string `json:"registry,omitempty"`
	// Repository gets the registry too, unless that has a key of its own.
	Repository string `json:"repository,omitempty"`
	Tag        string `json:"tag,omitempty"`
	// PullPolicy is set to Never.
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
			v.refuse(here, "Give it reference, or repository and tag.", "does not say which values take the image")
		}
		for _, key := range []string{keys.Reference, keys.Registry, keys.Repository, keys.Tag, keys.PullPolicy} {
			if key != "" && slices.Contains(strings.Split(key, "."), "") {
				v.refuse(here, "Write one such as image.tag.", "%.80q is not a key of a chart's values", key)
			}
		}
	}
}

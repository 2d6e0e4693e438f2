package config

import (
	"regexp"
	"slices"
	"strings"
)

// Component is something that gets installed into a cluster.
type Component struct {
	// Components or add-ons that must be ready first.
	Needs []string `json:"needs,omitempty"`
	// Images under test. Each must replace an image in the manifests, and the pods must then run it.
	Images []string `json:"images,omitempty"`
	// Images that are used only if a chosen suite lists them too. Each must then replace an image in the manifests.
	OptionalImages []string `json:"optionalImages,omitempty"`
	// Installs manifests with server-side apply.
	Kustomize *Kustomize `json:"kustomize,omitempty"`
	// Installs a chart. It is used with `--install helm`, or if there is no `kustomize`.
	Helm *Helm `json:"helm,omitempty"`
	// Installs the component only while a suite needs it.
	Isolated bool `json:"isolated,omitempty"`
	// Tells `parity` that another component's chart can install the same objects.
	InChart *InChart `json:"inChart,omitempty"`
	// Objects to create as a server-side dry run until the webhooks answer.
	Probes []map[string]any `json:"probes,omitempty"`
	// The condition for using the component.
	When *Condition `json:"when,omitempty"`

	// Addon says that it is built in, and that no file defines it.
	Addon bool `json:"-"`
}

// Where returns the component with only the patches and further values whose conditions, which may be nil, hold.
func (c Component) Where(holds func(*Condition) bool) Component {
	if c.Kustomize != nil {
		c.Kustomize = new(*c.Kustomize)
		c.Kustomize.Patches = slices.DeleteFunc(slices.Clone(c.Kustomize.Patches), func(patch Patch) bool { return !holds(patch.When) })
	}
	if c.Helm != nil {
		c.Helm = new(*c.Helm)
		c.Helm.MoreValues = slices.DeleteFunc(slices.Clone(c.Helm.MoreValues), func(more MoreValues) bool { return !holds(more.When) })
	}
	return c
}

// ForSuite returns the component without the patches and values that are for another suite.
func (c Component) ForSuite(suite string) Component {
	return c.Where(func(when *Condition) bool { return when == nil || when.Suite == "" || when.Suite == suite })
}

// Kustomize installs rendered kustomizations with server-side apply.
type Kustomize struct {
	// Kustomization folders, manifest files or URLs.
	Resources []Path `json:"resources"`
	// Resources to remove from the kustomizations. Each must be listed in one of them.
	Without []Path `json:"without,omitempty"`
	// Patches to apply on top. Each must match an object.
	Patches []Patch `json:"patches,omitempty"`
}

// Patch is a strategic merge or JSON patch, as in a kustomization. It must match an object.
type Patch struct {
	// The objects to patch.
	Target PatchTarget `json:"target"`
	// A strategic merge or JSON patch. In it, `$(image:NAME)` is that image's reference.
	Patch string `json:"patch"`
	// The condition for applying the patch.
	When *Condition `json:"when,omitempty"`
}

// PatchTarget selects objects as kustomize does.
type PatchTarget struct {
	// A regular expression for the kind.
	Kind string `json:"kind,omitempty"`
	// A regular expression for the rendered name, including any prefix.
	Name string `json:"name,omitempty"`
}

// Remote maps a URL to what stands in for it offline.
type Remote struct {
	// The URL of a manifest or chart. `*` matches any text.
	URL string `json:"url"`
	// What to use in its place.
	Offline Path `json:"offline"`
}

// StandIn returns what takes a URL's place offline.
func (c *Config) StandIn(url string) (Path, bool) {
	for _, remote := range c.Remotes {
		expression := strings.ReplaceAll(regexp.QuoteMeta(remote.URL), `\*`, ".*")
		if regexp.MustCompile("^" + expression + "$").MatchString(url) {
			return remote.Offline, true
		}
	}
	return "", false
}

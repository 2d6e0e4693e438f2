package config

// Component is something that gets installed into a cluster.
type Component struct {
	// Needs lists components that must be ready first.
	Needs []string `json:"needs,omitempty"`
	// Images must each replace something in the manifests, and be what their pods then run.
	Images []string `json:"images,omitempty"`
	// OptionalImages replace what they match only if a chosen suite lists them too.
	OptionalImages []string   `json:"optionalImages,omitempty"`
	Kustomize      *Kustomize `json:"kustomize,omitempty"`
	// Probes are objects, created as a server-side dry run until the webhooks answer for them.
	Probes []map[string]any `json:"probes,omitempty"`
	// When, if it does not hold, leaves the component out.
	When *Condition `json:"when,omitempty"`
}

// Kustomize installs rendered kustomizations with server-side apply.
type Kustomize struct {
	// Resources are kustomization folders, manifest files or URLs.
	Resources []Path `json:"resources"`
	// Patches are applied on top. In one, $(image:NAME) stands for that image's reference.
	Patches []Patch `json:"patches,omitempty"`
}

// Patch is a strategic merge or JSON patch, as in a kustomization. It must match an object.
type Patch struct {
	Target PatchTarget `json:"target"`
	Patch  string      `json:"patch"`
	// When, if it does not hold, leaves the patch out.
	When *Condition `json:"when,omitempty"`
}

// PatchTarget selects objects as kustomize does.
type PatchTarget struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// Remote maps a URL to what stands in for it offline.
type Remote struct {
	// URL may hold *, which matches any text.
	URL     string `json:"url"`
	Offline Path   `json:"offline"`
}

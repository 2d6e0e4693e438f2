package config

import (
	_ "crypto/sha256" // A reference with a digest parses only if its hash is linked in.
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

var networks = []string{"default", "host", "none"}

func (v *validator) checkImage(image Image, at setting) {
	if image.Offline == nil || len(image.builders()) > 0 {
		v.checkRecipe(image.Recipe, at)
	}
	if image.Offline != nil {
		v.checkRecipe(*image.Offline, at.key("offline"))
	}
	for i, repository := range image.Replaces {
		if named, err := reference.ParseNormalizedNamed(repository); err != nil || !reference.IsNameOnly(named) {
			v.refuse(at.key("replaces").index(i), "Write the image as the manifests name it, with no tag or digest.",
				"%.200q is not a repository", repository)
		}
	}
}

func (v *validator) checkRecipe(r Recipe, at setting) {
	switch builders := r.builders(); {
	case len(builders) == 0:
		v.refuse(at, "Add one of reference, go, dockerfile, files or packages.", "has no builder")
	case len(builders) > 1 && !slices.Equal(builders, []string{"dockerfile", "go"}):
		v.refuse(at, "Keep one builder; only go and dockerfile can be combined. To remove an inherited builder, set it to null.",
			"has conflicting builders: %s", strings.Join(builders, ", "))
	}
	v.checkReference(r.Reference, at.key("reference"))
	for _, base := range r.bases(at) {
		if _, isImage := v.config.Images[base.to]; isImage || v.full() {
			continue
		}
		if _, err := reference.ParseNormalizedNamed(base.to); err != nil {
			v.refuse(base.at, suggest(base.to, names(v.config.Images)), "%.200q is neither defined in images nor an image reference", base.to)
		}
	}
	if r.Go != nil && r.Go.Module != "" {
		refer(v, at.key("go").key("module"), r.Go.Module, "modules", v.config.Modules)
	}
	if r.Go != nil && r.Go.Binary != "" {
		v.checkAbsolute(r.Go.Binary, at.key("go").key("binary"))
	}
	if r.Files != nil {
		for _, target := range names(r.Files.Copy) {
			v.checkAbsolute(target, at.key("files").key("copy").key(target))
		}
	}
	if d := r.Dockerfile; d != nil && d.Network != "" && !slices.Contains(networks, d.Network) {
		v.refuse(at.key("dockerfile").key("network"), suggest(d.Network, networks), "%.80q is not a network", d.Network)
	}
}

func (v *validator) checkReference(text string, at setting) {
	if _, err := reference.ParseNormalizedNamed(text); err != nil && text != "" {
		v.refuse(at, "Write [HOST/]NAME[:TAG][@DIGEST], with the name in lower case.", "%.200q is not an image reference", text)
	}
}

func (v *validator) checkAbsolute(target string, at setting) {
	if !path.IsAbs(target) {
		v.refuse(at, "Start it with /.", "%.200q is not an absolute path in the image", target)
	}
}

// builders returns the keys of the builders that are set, sorted.
func (r Recipe) builders() []string {
	set := map[string]bool{
		"reference": r.Reference != "", "go": r.Go != nil, "dockerfile": r.Dockerfile != nil,
		"files": r.Files != nil, "packages": r.Packages != nil,
	}
	return slices.DeleteFunc(names(set), func(key string) bool { return !set[key] })
}

// bases returns what the recipe at a setting builds on.
func (r Recipe) bases(at setting) []edge {
	var links []edge
	if r.Go != nil && r.Go.Base != "" {
		links = append(links, edge{r.Go.Base, at.key("go").key("base")})
	}
	if r.Files != nil && r.Files.Base != "" {
		links = append(links, edge{r.Files.Base, at.key("files").key("base")})
	}
	if r.Dockerfile != nil {
		for _, from := range names(r.Dockerfile.Bases) {
			links = append(links, edge{r.Dockerfile.Bases[from], at.key("dockerfile").key("bases").key(from)})
		}
	}
	return links
}

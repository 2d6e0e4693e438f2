package build

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
)

// Describe says in a few words how an image would be made. It reports false if the image has no
// recipe in this mode.
func Describe(cfg *config.Config, name string, offline bool, builder string) (description string, ok bool) {
	recipe, ok := choose(cfg.Images[name], offline, builder)
	return describe(recipe, func(p config.Path) string { return string(p) }), ok
}

// choose returns the recipe that applies, with one builder set.
func choose(image config.Image, offline bool, builder string) (config.Recipe, bool) {
	recipe := image.Recipe
	if offline && image.Offline != nil {
		recipe = *image.Offline
	}
	if recipe.Go != nil && recipe.Dockerfile != nil {
		if builder == "dockerfile" {
			recipe.Go = nil
		} else {
			recipe.Dockerfile = nil
		}
	}
	return recipe, recipe != config.Recipe{}
}

func (b *Builder) recipeOf(name string) (config.Recipe, bool) {
	return choose(b.options.Workspace.Config.Images[name], b.options.Offline, b.options.Builder)
}

func describe(recipe config.Recipe, show func(config.Path) string) string {
	switch {
	case recipe.Go != nil:
		dir := cmp.Or(string(recipe.Go.Dir), ".")
		if recipe.Go.Module != "" {
			dir = "module:" + recipe.Go.Module + "/" + dir
		}
		return "go build of " + show(inside(config.Path(dir), recipe.Go.Package))
	case recipe.Dockerfile != nil:
		return show(dockerfilePath(recipe.Dockerfile))
	case recipe.Files != nil:
		return strings.Join(slices.Sorted(maps.Keys(recipe.Files.Copy)), ", ") + " on " + recipe.Files.Base
	case recipe.Packages != nil:
		parts := slices.Clone(recipe.Packages.Debian)
		if recipe.Packages.Conda != "" {
			parts = append(parts, "the conda-forge packages in "+show(recipe.Packages.Conda))
		}
		return strings.TrimSuffix("minimal Debian with "+strings.Join(parts, ", "), " with ")
	default:
		return recipe.Reference
	}
}

// wanted names what an image's offline recipe stands in for.
func wanted(name string, image config.Image, builder string, show func(config.Path) string) string {
	online, _ := choose(image, false, builder)
	return cmp.Or(describe(online, show), strings.Join(image.Replaces, ", "), name)
}

func dockerfilePath(recipe *config.DockerfileRecipe) config.Path {
	return cmp.Or(recipe.File, inside(recipe.Context, "Dockerfile"))
}

// inside joins a path to a folder, which may be a bare prefix such as "config:".
func inside(dir config.Path, name string) config.Path {
	if prefix, rest, ok := strings.Cut(string(dir), ":"); ok {
		return config.Path(prefix + ":" + path.Join(rest, name))
	}
	return config.Path(path.Join(string(dir), name))
}

func (b *Builder) isImage(name string) bool {
	_, ok := b.options.Workspace.Config.Images[name]
	return ok
}

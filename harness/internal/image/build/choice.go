package build

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
)

// The values of Options.Builder.
const (
	GoBuilder         = "go"
	DockerfileBuilder = "dockerfile"
)

// Choice says how an image is made.
type Choice struct {
	// From describes the recipe in a few words.
	From string
	// InPlaceOf names the Dockerfile that the image's go recipe stands in for, and Reason says why.
	InPlaceOf, Reason string

	recipe config.Recipe
	// unchosenGo says that the image has a go recipe too.
	unchosenGo bool
	// err is what is wrong with a Dockerfile that would not have been built.
	err error
}

// Choose says how a Builder with these options would make an image. It needs no engine or store.
func Choose(ctx context.Context, options Options, name string) Choice {
	return newBuilder(options, cmp.Or(options.Arch, runtime.GOARCH)).choose(ctx, name)
}

// choose decides from the options and the files alone. A build that fails never changes the choice.
func (b *Builder) choose(ctx context.Context, name string) Choice {
	workspace := b.options.Workspace
	entry := workspace.Config.Images[name]
	recipe := recipeFor(entry, b.options.Offline)
	var chosen Choice
	if recipe.Go != nil && recipe.Dockerfile != nil {
		if chosen.Reason = b.reasonForGo(ctx, name, recipe.Dockerfile); chosen.Reason != "" {
			chosen.InPlaceOf = workspace.Describe(dockerfilePath(recipe.Dockerfile))
			recipe.Dockerfile = nil
		} else {
			recipe.Go, chosen.unchosenGo = nil, true
		}
	}
	// Nothing may stand in for a Dockerfile of the checkout's that is missing or invalid.
	for _, unbuilt := range []*config.DockerfileRecipe{entry.Dockerfile, recipeFor(entry, b.options.Offline).Dockerfile} {
		if unbuilt == nil || unbuilt == recipe.Dockerfile || b.isReleased(unbuilt) {
			continue
		}
		if _, err := b.inspectDockerfile(ctx, unbuilt); err != nil {
			return Choice{From: workspace.Describe(dockerfilePath(unbuilt)), err: err}
		}
	}
	chosen.From, chosen.recipe = recipeOf(recipe).describe(workspace.Describe), recipe
	return chosen
}

// reasonForGo says why an image's go recipe takes the place of its Dockerfile, or "" if it does not.
func (b *Builder) reasonForGo(ctx context.Context, name string, recipe *config.DockerfileRecipe) string {
	switch options := b.options; {
	case options.Builder == DockerfileBuilder:
		return ""
	case options.Builder == GoBuilder:
		return "--builder go"
	case slices.Contains(options.Cover, name):
		return "--cover"
	case slices.Contains(options.Debug, name):
		return "--debug"
	case b.isReleased(recipe):
		// A module's files lack their modes, their links and any nested module.
		return "a release is built as a Go module"
	case options.EditLoop:
		return "the default for up, test and watch"
	case !options.Offline:
		return ""
	}
	lacking, err := b.inspectDockerfile(ctx, recipe)
	if err != nil || lacking != "" {
		return "offline, " + lacking
	}
	return ""
}

// isReleased reports whether a Dockerfile is part of a Go module's release, which no change can break.
func (b *Builder) isReleased(recipe *config.DockerfileRecipe) bool {
	prefix, _, prefixed := strings.Cut(string(dockerfilePath(recipe)), ":")
	return prefixed && prefix == "module" || !prefixed && b.options.Workspace.Released
}

// CheckDockerfile fails for a Dockerfile that is missing or invalid. It needs no engine or store.
func CheckDockerfile(ctx context.Context, options Options, recipe *config.DockerfileRecipe) error {
	_, err := newBuilder(options, cmp.Or(options.Arch, runtime.GOARCH)).inspectDockerfile(ctx, recipe)
	return err
}

// inspectDockerfile checks a Dockerfile as far as that needs no engine, and says what keeps an
// offline run from building it, if anything does.
func (b *Builder) inspectDockerfile(ctx context.Context, recipe *config.DockerfileRecipe) (lacking string, err error) {
	build, err := b.readDockerBuild(ctx, recipe)
	if err != nil {
		return "", err
	}
	// Only another frontend knows its own language.
	if frontend, _ := cutSyntax(build.dockerfile); frontend != "" && !matchesBase(standardFrontend, frontend) {
		return "its frontend " + frontend + " has no stand-in", nil
	}
	err = b.findStages(build)
	if build.syntaxErr != nil {
		return "", build.invalid(build.syntaxErr)
	}
	if _, ignoreErr := newIgnoreMatcher(build.ignore); ignoreErr != nil || err != nil {
		return "", cmp.Or(ignoreErr, err)
	}
	for _, ref := range build.needed.allImages() {
		if _, err := parseReference(ref); err != nil {
			return "", build.invalid(err)
		}
		if _, replaced := b.replacement(recipe.Bases, ref); !replaced && !matchesBase(defaultGoBase, ref) {
			lacking = cmp.Or(lacking, ref+" has no stand-in")
		}
	}
	if build.needed.adds(isURL) {
		lacking = cmp.Or(lacking, "it adds from a URL")
	}
	return lacking, nil
}

package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// findFrontend keeps BuildKit from pulling what a syntax line names when the run is offline.
func (b *Builder) findFrontend(ctx context.Context, build *dockerBuild) error {
	frontend, without := cutSyntax(build.dockerfile)
	if frontend == "" || !b.options.Offline {
		return nil
	}
	if _, found, err := b.options.Engine.ImageID(ctx, frontend); err != nil || found {
		return err
	}
	if !matchesBase("docker/dockerfile", frontend) {
		return fault.Machine("the syntax line of %s: %w", build.title, notInDocker(frontend))
	}
	build.dockerfile = without
	build.substitutions = append(build.substitutions, report.Substitution{Wanted: frontend, Used: "the engine's own Dockerfile frontend"})
	return nil
}

func (b *Builder) findInputs(ctx context.Context, build *dockerBuild) error {
	stages, err := parseStages(build.dockerfile, build.recipe.Args, b.arch)
	if err != nil {
		return fault.Change("%s is not valid", build.title).WithEvidence(err.Error())
	}
	needed, err := stages.imagesFor(build.recipe.Target)
	if err != nil {
		return fmt.Errorf("%s: %w", build.title, err)
	}
	for _, key := range slices.Sorted(maps.Keys(build.recipe.Bases)) {
		if !slices.ContainsFunc(stages.allImages(), func(ref string) bool { return matchesBase(key, ref) }) {
			return fault.Usage("the base for %s replaces nothing in %s", key, build.title).
				WithEvidence(fmt.Sprintf("It names %q.", stages.allImages()))
		}
	}
	// What is missing is known at once, and a base may take minutes.
	replaced := map[string]string{}
	for _, ref := range needed {
		if base, ok := b.replacement(build.recipe.Bases, ref); ok {
			replaced[ref] = base
		} else if build.inputs[ref], err = b.asWritten(ctx, ref); err != nil {
			return fmt.Errorf("%s: %w", build.title, blameCode(err))
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(replaced)) {
		base, err := b.base(ctx, replaced[ref])
		if err != nil {
			return err
		}
		build.inputs[ref] = input{id: base.ID, image: base.Image}
		build.substitutions = append(build.substitutions, base.Substitutions...)
	}
	return nil
}

// replacement returns the base that takes the place of ref. A whole reference wins over a
// repository, and an image with no recipe in this mode replaces nothing.
func (b *Builder) replacement(bases map[string]string, ref string) (base string, ok bool) {
	for _, key := range slices.Sorted(maps.Keys(bases)) {
		if matchesBase(key, ref) && (!ok || !isRepository(key)) {
			base, ok = bases[key], true
		}
	}
	if _, overridden := b.options.Overrides[base]; ok && !overridden && b.isImage(base) {
		_, ok = b.recipeOf(base)
	}
	return base, ok
}

// asWritten finds an image as docker build would: Docker's copy if it has one, else the registry's.
func (b *Builder) asWritten(ctx context.Context, ref string) (input, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return input{}, err
	}
	id, found, err := b.options.Engine.ImageID(ctx, ref)
	if err != nil || found {
		return input{id: id}, err
	}
	if b.options.Offline {
		return input{}, notInDocker(ref).WithFix("Load it into Docker, or replace it under the recipe's bases.")
	}
	digest, err := b.resolveTag(ctx, parsed)
	repository, _ := splitReference(ref)
	return input{id: digest, pinned: repository + "@" + digest}, err
}

// matchesBase reports whether key, a reference or a whole repository, covers ref.
func matchesBase(key, ref string) bool {
	keyRepository, keyVersion := splitReference(key)
	repository, version := splitReference(ref)
	tag, _, _ := strings.Cut(cmp.Or(version, ":latest"), "@")
	return keyRepository == repository && (keyVersion == "" || keyVersion == version || keyVersion == tag)
}

func isRepository(key string) bool {
	_, version := splitReference(key)
	return version == ""
}

// splitReference returns a reference's full repository, and what follows it, such as ":1.0".
func splitReference(ref string) (repository, version string) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref, ""
	}
	return named.Name(), strings.TrimPrefix(named.String(), named.Name())
}

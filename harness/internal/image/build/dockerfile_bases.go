package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

const standardFrontend = "docker/dockerfile"

// findFrontend finds what a syntax line names, and keeps BuildKit from pulling it when the run is offline.
func (b *Builder) findFrontend(ctx context.Context, build *dockerBuild) error {
	frontend, without := cutSyntax(build.dockerfile)
	if frontend == "" {
		return nil
	}
	if !b.options.Offline {
		found, err := b.asWritten(ctx, frontend)
		if build.frontend = found.id; err != nil {
			return fmt.Errorf("the syntax line of %s: %w", build.title, blameCode(err))
		}
		build.substitutions = append(build.substitutions, found.substitutions...)
		return nil
	}
	id, found, err := b.options.Engine.ImageID(ctx, frontend)
	if build.frontend = id; err != nil || found {
		return err
	}
	if !matchesBase(standardFrontend, frontend) {
		return fault.Machine("the syntax line of %s: %w", build.title, notInDocker(frontend))
	}
	build.dockerfile = without
	build.substitutions = append(build.substitutions, report.Substitution{Wanted: frontend, Used: "the engine's own Dockerfile frontend"})
	return nil
}

// findStages parses the Dockerfile, and checks the recipe against it.
func (b *Builder) findStages(build *dockerBuild) (err error) {
	args := map[string]string{}
	if docker := b.options.Engine; docker != nil {
		args["BUILDARCH"], args["BUILDPLATFORM"] = docker.Arch(), "linux/"+docker.Arch()
	}
	maps.Copy(args, build.recipe.Args)
	if build.stages, build.syntaxErr, err = parseStages(build.dockerfile, args, b.arch); err != nil {
		return build.invalid(err)
	}
	if build.needed, err = build.stages.neededFor(build.recipe.Target); err != nil {
		return fmt.Errorf("%s: %w", build.title, err)
	}
	if slices.Contains(build.needed.allImages(), "") {
		return fault.Change("%s is not valid", build.title).WithEvidence(`A FROM line expands to "", which is not an image reference.`).
			WithFix("If it uses an ARG with no default, give a value under the recipe's args.")
	}
	named := build.stages.allImages()
	for _, key := range slices.Sorted(maps.Keys(build.recipe.Bases)) {
		if !slices.ContainsFunc(named, func(ref string) bool { return matchesBase(key, ref) }) {
			return fault.Usage("the entry %s of dockerfile.bases matches no image in %s", key, build.title).WithEvidence(fmt.Sprintf("The Dockerfile uses %q.", named))
		}
	}
	return nil
}

func (b *Builder) findInputs(ctx context.Context, build *dockerBuild) error {
	// What is missing is known at once, and a base may take minutes.
	replaced := map[string]string{}
	for _, ref := range build.needed.allImages() {
		if base, ok := b.replacement(build.recipe.Bases, ref); ok {
			replaced[ref] = base
			continue
		}
		found, err := b.asWritten(ctx, ref)
		if errors.Is(err, errNotInDocker) && matchesBase(defaultGoBase, ref) {
			replaced[ref] = defaultGoBase
		} else if build.inputs[ref] = found; err != nil {
			return fmt.Errorf("%s: %w", build.title, blameCode(err))
		}
		build.substitutions = append(build.substitutions, found.substitutions...)
	}
	for _, ref := range slices.Sorted(maps.Keys(replaced)) {
		base, err := b.base(ctx, replaced[ref])
		if err != nil {
			return err
		}
		build.inputs[ref] = input{id: base.ID, image: base.Image, inputs: base.Inputs}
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
		ok = b.hasRecipe(base)
	}
	return base, ok
}

// asWritten finds an image as docker build would: Docker's copy if it has one for the nodes'
// architecture, else the registry's. With NoCache the registry's wins over a copy that was pulled.
func (b *Builder) asWritten(ctx context.Context, ref string) (input, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return input{}, err
	}
	local, found, err := b.options.Engine.Inspect(ctx, ref)
	outranked := local.Arch != b.arch || b.options.NoCache && local.Published
	if err != nil || found && (b.options.Offline || !outranked) {
		return input{id: local.ID}, err
	}
	if b.options.Offline {
		return input{}, notInDocker(ref).WithFix("Load it into Docker, or replace it under the recipe's bases.")
	}
	source, err := b.resolve(ctx, parsed)
	if found && isRefusal(err) {
		return input{id: local.ID}, nil
	}
	repository, _ := splitReference(ref)
	return input{id: source.digest, pinned: repository + "@" + source.digest, substitutions: source.substitutions}, err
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

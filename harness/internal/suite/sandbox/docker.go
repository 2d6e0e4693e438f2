package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// docker answers what concerns an image that the run has built, and passes on all else.
func (t *tools) docker(ctx context.Context, c call) (answer, error) {
	args := c.Args
	if len(args) > 1 && slices.Contains([]string{"image", "container", "buildx", "builder"}, args[0]) {
		args = args[1:]
	}
	if len(args) == 0 {
		return t.passOn(c)
	}
	verb, args := args[0], args[1:]
	if verb == "build" {
		return t.build(ctx, c, args)
	}
	if verb == "pull" && slices.ContainsFunc(args, func(arg string) bool { return t.isOnNodes(arg) || t.attempt.Offline && t.isPreloaded(arg) }) {
		return answer{}, nil
	}
	if verb == "pull" {
		// A flag's value that is taken for an image here is never loaded.
		for _, arg := range args {
			t.giveToDocker(arg)
		}
	}
	if slices.Contains([]string{"load", "import", "commit"}, verb) {
		t.hasImported = true
		return t.passOn(c)
	}
	if verb == "tag" && len(args) == 2 && t.imageCalled(args[0]) == "" && (t.theirs[fullName(args[0])] || t.isPreloaded(args[0])) {
		t.giveToDocker(args[1])
	}
	i := slices.IndexFunc(args, func(arg string) bool { return t.imageCalled(arg) != "" })
	switch {
	case i < 0:
		return t.passOn(c)
	case verb == "tag" && i == 0 && len(args) == 2:
		t.built[fullName(args[1])] = t.imageCalled(args[0])
		return answer{}, nil
	case verb == "rmi", verb == "rm" && c.Args[0] == "image":
		return answer{}, nil
	case !slices.Contains([]string{"run", "create", "push", "save", "tag", "inspect", "history"}, verb):
		// The word is no image here, but a container's name or the like.
		return t.passOn(c)
	}
	// Docker may have an old build of that name.
	return answer{}, fmt.Errorf("%s refers to this run's image %s, which is not in Docker; the tests can only tag it and load it with kind load docker-image", args[i], t.imageCalled(args[i]))
}

// giveToDocker notes that a reference now names an image other than the run's, such as an old release.
func (t *tools) giveToDocker(reference string) {
	delete(t.built, fullName(reference))
	t.theirs[fullName(reference)] = true
}

func (t *tools) isPreloaded(reference string) bool {
	return slices.ContainsFunc(t.attempt.Config().Preload, func(listed string) bool { return fullName(listed) == fullName(reference) })
}

// imageCalled returns the run's image that the tests know by a reference, or "".
func (t *tools) imageCalled(reference string) string {
	for _, name := range t.attempt.Config().Deploys {
		if image, ok := t.attempt.Images[name]; ok && image.Reference == reference {
			return name
		}
	}
	return t.built[fullName(reference)]
}

// build notes the tags of a build that the run has done already.
func (t *tools) build(ctx context.Context, c call, args []string) (answer, error) {
	flags := newFlags()
	tags, buildArgs := flags.StringArrayP("tag", "t", nil, ""), flags.StringArray("build-arg", nil, "")
	file, target, push := flags.StringP("file", "f", "", ""), flags.String("target", "", ""), flags.Bool("push", false, "")
	flags.BoolP("quiet", "q", false, "")
	for _, name := range []string{"load", "pull", "no-cache", "rm", "force-rm", "compress", "squash", "debug"} {
		flags.Bool(name, false, "")
	}
	if flags.Parse(args) != nil || flags.NArg() != 1 {
		return t.passOn(c)
	}
	dockerfile := absolute(c.Dir, cmp.Or(*file, filepath.Join(flags.Arg(0), "Dockerfile")))
	name, err := t.imageBuiltFrom(ctx, dockerfile, *target, *buildArgs)
	switch {
	case err != nil:
		return answer{}, err
	case name == "":
		for _, tag := range *tags {
			t.giveToDocker(tag)
		}
		return t.passOn(c)
	case *push:
		return answer{}, fmt.Errorf("the tests cannot push this run's image %s; have the tests load it with kind load docker-image", name)
	}
	if err := t.checkDockerfile(ctx, name, *target, *buildArgs); err != nil {
		return answer{}, err
	}
	for _, tag := range *tags {
		t.built[fullName(tag)] = name
	}
	recipe := cmp.Or(t.attempt.Workspace.Config.Images[name].Dockerfile, &config.DockerfileRecipe{})
	for _, arg := range *buildArgs {
		if key, value, _ := strings.Cut(arg, "="); recipe.Args[key] != value {
			progress.Note(ctx, "the tests' build argument %s has no effect; set it under images.%s.dockerfile.args in the config", key, name)
		}
	}
	return answer{Output: fmt.Sprintf("e2e-runner has built this already, as image %s\n", name)}, nil
}

// checkDockerfile reads the Dockerfile of an image that has none in the config, which the run has not.
func (t *tools) checkDockerfile(ctx context.Context, name, target string, buildArgs []string) error {
	entry := t.attempt.Workspace.Config.Images[name]
	if entry.Dockerfile != nil {
		return nil
	}
	recipe := impliedDockerfile(entry, target)
	recipe.Args = map[string]string{}
	for _, arg := range buildArgs {
		if key, value, ok := strings.Cut(arg, "="); ok {
			recipe.Args[key] = value
		}
	}
	return build.CheckDockerfile(ctx, build.Options{Workspace: t.attempt.Workspace}, recipe)
}

func impliedDockerfile(entry config.Image, target string) *config.DockerfileRecipe {
	return &config.DockerfileRecipe{Context: cmp.Or(entry.Go, &config.GoRecipe{}).Dir, Target: target}
}

// imageBuiltFrom returns the image under the suite's deploys that a build would make, or "". One
// with no Dockerfile in the config stands for the Dockerfile beside its go.mod.
func (t *tools) imageBuiltFrom(ctx context.Context, dockerfile, target string, buildArgs []string) (found string, _ error) {
	workspace := t.attempt.Workspace
	for _, name := range t.attempt.Config().Deploys {
		entry := workspace.Config.Images[name]
		recipe := cmp.Or(entry.Dockerfile, impliedDockerfile(entry, target))
		file, err := workspace.Path(ctx, cmp.Or(recipe.File, recipe.Context))
		if err != nil {
			return "", err
		}
		if recipe.File == "" {
			file = filepath.Join(file, "Dockerfile")
		}
		// One Dockerfile may make several images, by an argument.
		differs := slices.ContainsFunc(buildArgs, func(arg string) bool {
			key, value, _ := strings.Cut(arg, "=")
			configured, ok := recipe.Args[key]
			return ok && configured != value
		})
		if file == dockerfile && recipe.Target == target && (found == "" || !differs) {
			found = name
		}
	}
	return found, nil
}

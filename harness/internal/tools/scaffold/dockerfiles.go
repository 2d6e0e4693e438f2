package scaffold

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/image/shipped"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/script"
)

// dockerBuild is one way in which the project builds a Dockerfile.
type dockerBuild struct {
	File, Context, Target string
	Args                  map[string]string
	// repositories are what the Makefile tags it as.
	repositories []string
	contents     *shipped.Image
}

var (
	dockerfileName = regexp.MustCompile(`^(Docker|Container)file([.-][\w.-]+)?$|\.[Dd]ockerfile$`)
	imageTarget    = regexp.MustCompile(`docker|image|container|e2e|^build$`)
	variantName    = regexp.MustCompile(`(?i)bundle|catalog|debug|\bdev\b|test|conformance|buildx|cross|fips|ubi|rhel|windows|tilt|goreleaser|ppc|arm|s390`)
)

// builds returns the Dockerfiles of the repository that a target builds.
func (t *target) builds() (all []*dockerBuild) {
	for _, c := range t.calls("docker podman buildah nerdctl", "t tag f file build-arg target platform o output label builder network cache-from cache-to secret progress ssh iidfile") {
		at := slices.Index(c.operands, "build")
		if at < 0 || at == len(c.operands)-1 {
			continue
		}
		context := c.operands[len(c.operands)-1]
		next := &dockerBuild{Target: c.flags.Last("target"), Args: map[string]string{}}
		var fileInside, contextInside bool
		next.File, fileInside = c.inside(cmp.Or(c.flags.Last("f", "file"), path.Join(context, "Dockerfile")))
		next.Context, contextInside = c.inside(context)
		for _, tag := range c.flags.All("t", "tag") {
			next.repositories = add(next.repositories, taggedRepository(tag))
		}
		for _, arg := range c.flags.All("build-arg") {
			if name, value, _ := strings.Cut(arg, "="); value != "" && script.Known(value) {
				next.Args[name] = value
			}
		}
		if fileInside && contextInside && script.Known(next.Target) {
			all = append(all, next)
		}
	}
	return all
}

// taggedRepository is repositoryOf for a reference whose tag or owner may be unknown or empty.
func taggedRepository(tag string) string {
	if colon := strings.LastIndexByte(tag, ':'); colon > strings.LastIndexByte(tag, '/') {
		tag = tag[:colon]
	}
	return cmp.Or(repositoryOf(tag), repositoryOf(path.Base(tag)))
}

// findBuilds returns the Makefile's builds, then a guess at one for each other Dockerfile.
func (p *project) findBuilds() (all []*dockerBuild) {
	targets := p.targetsLike(imageTarget)
	rank(targets, func(t *target) int { return points(100, !variantName.MatchString(t.name)) - len(t.name) })
	for _, t := range targets {
		for _, next := range t.builds() {
			at := slices.IndexFunc(all, func(b *dockerBuild) bool {
				return b.File == next.File && b.Target == next.Target && (slices.Equal(b.repositories, next.repositories) || maps.Equal(b.Args, next.Args))
			})
			if at >= 0 {
				all[at].repositories = add(all[at].repositories, next.repositories...)
			} else if p.follow(next) {
				all = append(all, next)
			}
		}
	}
	for _, file := range p.named(dockerfileName) {
		known := slices.ContainsFunc(all, func(b *dockerBuild) bool { return b.File == file })
		if !known && !aside.MatchString(path.Dir(file)) && !strings.HasSuffix(file, ".dockerignore") {
			all = append(all, p.guessContext(file)...)
		}
	}
	return all
}

// follow reads what a build's image holds, and drops the arguments that say nothing new.
func (p *project) follow(b *dockerBuild) bool {
	contents, err := shipped.Read(shipped.Request{
		Files: p.files, Context: b.Context, Dockerfile: []byte(p.read(b.File)), Target: b.Target, Args: b.Args, Arch: runtime.GOARCH,
	})
	if err != nil {
		return false
	}
	b.contents = contents
	maps.DeleteFunc(b.Args, func(name, value string) bool {
		byDefault, declared := contents.Defaults[name]
		// A Makefile takes the compiler's version from go.mod, and a copy of that would go stale.
		isCompiler := strings.Contains(byDefault, "golang:") && strings.Contains(value, "golang:")
		return !declared || value == byDefault || isCompiler || platformArg.MatchString(name)
	})
	return true
}

var platformArg = regexp.MustCompile(`^(TARGET|BUILD)(OS|ARCH|PLATFORM)$`)

// guessContext takes the folder from which the most of a Dockerfile makes sense.
func (p *project) guessContext(file string) []*dockerBuild {
	module, _ := shipped.ModuleOf(p.files, path.Dir(file))
	var guesses []*dockerBuild
	for _, context := range add(nil, module, ".", path.Dir(file)) {
		if next := (&dockerBuild{File: file, Context: context}); p.follow(next) {
			guesses = append(guesses, next)
		}
	}
	rank(guesses, func(b *dockerBuild) (score int) {
		for _, entry := range b.contents.Entries {
			score += points(2, entry.Program != nil && entry.Program.Package != "") + points(1, entry.Source != "" && entry.Source != "." && p.has(entry.Source))
		}
		return score
	})
	return guesses[:min(1, len(guesses))]
}

// resemblance says how surely a build makes the image that manifests call by this name.
func (p *project) resemblance(b *dockerBuild, repository string) int {
	name := path.Base(repository)
	isName := func(text string) bool { return text == name || p.Name+"-"+text == name }
	parts := append(strings.Split(path.Dir(b.File), "/"), strings.Trim(strings.NewReplacer("Dockerfile", "", "dockerfile", "").Replace(path.Base(b.File)), ".-"))
	switch {
	case repository == "":
		return 0
	case slices.Contains(b.repositories, repository):
		return 8
	case slices.ContainsFunc(b.repositories, func(tagged string) bool { return path.Base(tagged) == name }):
		return 6
	case slices.ContainsFunc(b.contents.Entries, func(entry shipped.Entry) bool { return entry.Program != nil && path.Base(entry.Path) == name }):
		return 4
	}
	return points(3, slices.ContainsFunc(parts, isName))
}

// controllerBuild returns the build that makes the controller's image, or nil.
func (p *project) controllerBuild(builds []*dockerBuild) *dockerBuild {
	c := p.Controller()
	builds = slices.Clone(builds)
	scores := rank(builds, func(b *dockerBuild) int {
		program := b.contents.ProgramFor(c.Command)
		return p.resemblance(b, repositoryOf(c.Image)) + points(7, b.File == path.Join(p.home, "Dockerfile")) +
			points(3, len(c.Command) > 0 && b.contents.Resolve(c.Command[0]) != "") + points(3, program != nil && p.makesManager(program.Package)) +
			points(2, operatorWord.MatchString(strings.TrimPrefix(b.File, p.home))) + points(1, program != nil && !b.contents.Prebuilt) -
			points(5, variantName.MatchString(b.File)) - points(3, !within(b.File, p.home))
	})
	if len(builds) == 0 || scores[builds[0]] < 2 && (len(builds) > 1 || scores[builds[0]] < 0) {
		return nil
	}
	if len(builds) > 1 && scores[builds[1]] == scores[builds[0]] && builds[1].File != builds[0].File {
		p.leaveToUser("The controller's Dockerfile is assumed to be %s, but it could be %s. Check images.controller.", builds[0].File, builds[1].File)
	}
	return builds[0]
}

// buildOf returns the build that makes another image of the project, or nil.
func (p *project) buildOf(builds []*dockerBuild, repository string) *dockerBuild {
	builds = slices.Clone(builds)
	scores := rank(builds, func(b *dockerBuild) int {
		return 2*p.resemblance(b, repository) - points(1, variantName.MatchString(path.Base(b.File)))
	})
	// A Dockerfile that is merely called like another owner's image is not its source.
	sameOwner := path.Dir(repository) == path.Dir(repositoryOf(p.Controller().Image)) || !strings.Contains(repositoryOf(p.Controller().Image), "/")
	if len(builds) == 0 || scores[builds[0]] <= 0 || !sameOwner && p.resemblance(builds[0], repository) < 6 {
		return nil
	}
	return builds[0]
}

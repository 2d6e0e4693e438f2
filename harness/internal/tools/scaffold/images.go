package scaffold

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/image/shipped"
)

// image is an entry of the config's images.
type image struct {
	Name, Comment string
	Go, OfflineGo *config.GoRecipe
	Dockerfile    *dockerBuild
	// Reference is set for a published image that the controller is passed.
	Reference string
	Replaces  []string
	// InComponent says that the operator is always installed with it.
	InComponent bool
}

// findImages gives a recipe to each image in the manifests that the repository builds.
func (p *project) findImages() error {
	p.builds = p.findBuilds()
	var published []string
	byText := map[string]*image{}
	for _, c := range p.installed().containers {
		repository := repositoryOf(c.Image)
		own := cmp.Or(byText[c.Image], p.imageFor(repository))
		switch build := p.buildOf(p.builds, repository); {
		case own != nil:
		case c == p.Controller():
			if own = p.addImage("controller", repository); !p.chooseRecipe(own, p.controllerBuild(p.builds), c) {
				return p.notUnderstood("it has no Dockerfile and no main package for the image %q", c.Image)
			}
		case build != nil, strings.HasPrefix(c.Image, koPrefix):
			own = p.addImage(path.Base(cmp.Or(repository, c.Image)), repository)
			p.chooseRecipe(own, build, c)
		default:
			published = add(published, c.Image)
			continue
		}
		// Some manifests have a placeholder for a script to fill in, which replaces cannot match.
		if byText[c.Image] = own; repository == "" {
			p.patch(c, operation{"test", "/image", c.Image}, operation{"replace", "/image", own.placeholder()})
		}
	}
	if len(published) > 0 {
		p.leaveToUser("%s also runs %s, which will be pulled from its registry. To build it from source, or to run offline, add an entry under images that replaces it.", p.installed(), some(published))
	}
	return nil
}

func (i *image) placeholder() string { return "$(image:" + i.Name + ")" }

// imageFor returns the image that replaces a repository, or nil.
func (p *project) imageFor(repository string) *image {
	return cmp.Or(where(p.Images, func(i *image) bool { return slices.Contains(i.Replaces, repository) })...)
}

func (p *project) addImage(name, repository string) *image {
	next := &image{Name: unusedName(cmp.Or(asName(strings.TrimPrefix(name, p.Name+"-")), "operand"), namesOf(p.Images)...), InComponent: true}
	if repository != "" {
		next.Replaces = []string{repository}
	}
	p.Images = append(p.Images, next)
	return next
}

// chooseRecipe gives an image a go recipe only where that makes what the Dockerfile does. It reports
// whether it found any recipe. The build may be nil.
func (p *project) chooseRecipe(i *image, build *dockerBuild, c *container) bool {
	if build == nil {
		i.Go = p.findProgram(i, c)
		return i.Go != nil
	}
	i.Dockerfile = build
	contents := build.contents
	program := contents.ProgramFor(c.Command)
	gaps := strings.Join(contents.Gaps, ", and ")
	switch {
	case contents.Prebuilt && (program == nil || program.Package == ""):
		i.Go = p.findProgram(i, c)
	case program == nil || program.Package == "":
		i.Comment = "There is no go recipe, since no Go program was found in the Dockerfile's image."
	case contents.Prebuilt || gaps == "":
		i.Go = goRecipe(program)
	default:
		i.Comment = fmt.Sprintf("There is no go recipe, since that would not make the same image: it starts from %s, and %s.", withoutDigest(contents.Base), gaps)
		if gaps == "it compiles with CGO_ENABLED=1" {
			i.OfflineGo = goRecipe(program)
		}
	}
	switch {
	case i.Go == nil:
		p.found("image %s: %s", i.Name, build.File)
		offline := "To run offline, Docker must already have its base images."
		if i.OfflineGo != nil {
			offline = "An offline run builds it without cgo instead."
		}
		p.leaveToUser("The image %s is always built from %s, even by up, test and watch. %s %s", i.Name, build.File, i.Comment, offline)
		return true
	case contents.Prebuilt:
		i.Comment = "The Dockerfile copies a program that is compiled outside it, so e2e-runner run compiles that program with the go recipe first. Offline runs, and up, test and watch, use only the go recipe."
		if slices.ContainsFunc(contents.Entries, func(entry shipped.Entry) bool { return entry.Program != nil && entry.CopiedFrom == "" }) {
			p.leaveToUser("No build step was found for the program that %s copies. To build the image %s, compile the program and pass --builder dockerfile, or pass --builder go.", build.File, i.Name)
		}
	default:
		i.Comment = "e2e-runner run builds the Dockerfile. Offline runs, and up, test and watch, use the faster go recipe."
	}
	p.found("image %s: %s, for the Go package %s", i.Name, build.File, path.Join(string(i.Go.Dir), i.Go.Package))
	i.Comment += " The go recipe takes the base image, flags, settings and files from the Dockerfile"
	if parts := contents.Describe(); len(parts) > 0 {
		i.Comment += fmt.Sprintf(". They are now: %s", strings.Join(parts, "; "))
	}
	if i.Comment += "."; program != nil && len(program.Stamps) > 0 {
		i.Comment += " It does not set these variables, whose values only the project's own build knows: " + strings.Join(program.Stamps, ", ") + "."
	}
	return true
}

func withoutDigest(ref string) string {
	name, _, _ := strings.Cut(ref, "@")
	return name
}

func goRecipe(program *shipped.Program) *config.GoRecipe {
	recipe := &config.GoRecipe{Package: relative(program.Package, program.Module)}
	if program.Module != "." {
		recipe.Dir = asPath(program.Module)
	}
	return recipe
}

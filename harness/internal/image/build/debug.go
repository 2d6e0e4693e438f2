package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/delve"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/gotool"
)

// forDebugging keeps a program's symbols. Only its own module is compiled without optimization, so
// that the program is not much slower.
func (b *Builder) forDebugging(recipe *config.GoRecipe, program *gotool.Program) {
	c, own := b.options.Workspace.Config, "./..."
	if !strings.HasPrefix(program.Package, ".") {
		own = c.Modules[cmp.Or(recipe.Module, c.Subject.Module)].Path + "/..."
	}
	program.GCFlags, program.LDFlags = own+"=-N -l", append(slices.Clip(program.LDFlags), "-s=false", "-w=false")
}

// withDelve adds Delve to an image whose program is to be debugged. One that is built on that image has it already.
func (b *Builder) withDelve(ctx context.Context, name string, image Image) (_ Image, err error) {
	holder, ok := ProgramUnderTest(ctx, b.options, name)
	if !ok || !slices.Contains(b.options.Debug, holder) {
		return image, nil
	}
	program := image
	if holder == name {
		err = b.addDelve(ctx, &image)
	} else {
		program, err = b.Build(ctx, holder)
	}
	if err != nil {
		return image, err
	}
	file, err := image.Image.ConfigFile()
	if err == nil {
		image.Debug = &delve.Image{Paths: program.programPaths, Entrypoint: file.Config.Entrypoint, Cmd: file.Config.Cmd}
	}
	return image, err
}

func (b *Builder) addDelve(ctx context.Context, image *Image) error {
	program, err := delve.Program(ctx, b.options.Workspace.CacheDir, b.arch)
	if err != nil {
		return err
	}
	progress.Note(ctx, "adding Delve")
	binary, err := keptBinaries(b.options.Workspace.CacheDir).build(ctx, program)
	if err != nil {
		// Pinned code is never the change under test.
		return fault.Machine("building Delve: %w", err)
	}
	defer func() { _ = binary.Close() }()
	content, err := fingerprintBinary(binary)
	if err != nil {
		return err
	}
	added, err := b.ensure(ctx, fmt.Sprintf("delve %s %s", image.ID, content), func(ctx context.Context) (v1.Image, error) {
		return b.addLayer(ctx, *image, settings{}, func(add addEntry) error { return addBinary(add, delve.Path, binary) })
	})
	image.ID, image.Image, image.Cached, image.Inputs = added.ID, added.Image, added.Cached, digestOf("delve %s %s", image.Inputs, content)
	return err
}

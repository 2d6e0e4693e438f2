package build

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/cover"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/bootstrap"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

const (
	defaultGoBase   = "gcr.io/distroless/static:nonroot"
	defaultBinary   = "/manager"
	dependencyDelay = 100 * time.Millisecond
)

// goRecipe compiles a program and adds it to a base.
type goRecipe struct{ *config.GoRecipe }

func (recipe goRecipe) describe(show func(config.Path) string) string {
	dir := cmp.Or(string(recipe.Dir), ".")
	if recipe.Module != "" {
		dir = "module:" + recipe.Module + "/" + dir
	}
	return "go build of " + show(inside(config.Path(dir), recipe.Package))
}

func (recipe goRecipe) holdsCodeUnderTest(cfg *config.Config) bool {
	if recipe.Module != "" {
		return recipe.Module == cfg.Subject.Module
	}
	return isUserPath(recipe.Dir)
}

func (recipe goRecipe) build(ctx context.Context, b *Builder, name string) (Image, error) {
	layout, err := b.layOut(ctx, name, recipe.GoRecipe)
	if err != nil {
		return Image{}, err
	}
	// A compile error shouldn't wait for a base to be pulled.
	var base Image
	var covered cover.Files
	binaries := map[*config.GoRecipe]*os.File{}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		base, err = b.goBase(groupCtx, layout)
		return err
	})
	group.Go(func() error {
		for i, program := range layout.programs {
			binary, files, err := b.compile(groupCtx, program, i == 0 && slices.Contains(b.options.Cover, name), i == 0 && slices.Contains(b.options.Debug, name))
			if err != nil {
				return err
			}
			if binaries[program] = binary; i == 0 {
				covered = files
			}
		}
		return nil
	})
	err = group.Wait()
	for _, binary := range binaries {
		defer func() { _ = binary.Close() }()
	}
	if err != nil {
		return Image{}, err
	}
	image, err := b.assemble(ctx, base, layout, binaries)
	image.Covered = covered
	for _, placed := range layout.placed {
		if placed.program == layout.programs[0] {
			image.programPaths = append(image.programPaths, placed.path)
		}
	}
	image.addSubstitutions(base.Substitutions...)
	image.addSubstitutions(layout.omissions()...)
	return image, err
}

// assemble adds the programs and what goes with them to the base.
func (b *Builder) assemble(ctx context.Context, base Image, layout *goLayout, binaries map[*config.GoRecipe]*os.File) (Image, error) {
	changes, err := layout.settingsOn(base)
	if err != nil {
		return Image{}, err
	}
	content := fmt.Sprintf("%#v %#v", changes, layout.process)
	for _, placed := range layout.placed {
		fingerprint, err := fingerprintBinary(binaries[placed.program])
		if err != nil {
			return Image{}, err
		}
		content += fmt.Sprintf(" %q %s", placed.path, fingerprint)
	}
	files := func(add addEntry) error { return layout.addFiles(ctx, add) }
	inputs, err := takeSnapshot("go "+base.ID+" "+content, files)
	if err != nil {
		return Image{}, err
	}
	image, err := b.ensureUnedited(ctx, inputs, func(ctx context.Context) (v1.Image, error) {
		image, err := b.addLayer(ctx, base, changes, func(add addEntry) error {
			if err := files(add); err != nil {
				return err
			}
			for _, placed := range layout.placed {
				if err := addBinary(add, placed.path, binaries[placed.program]); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return layout.process.apply(image)
	})
	image.Inputs = digestOf("go %s %s %s", base.Inputs, content, inputs.files)
	return image, err
}

func addBinary(add addEntry, name string, binary *os.File) error {
	info, err := binary.Stat()
	if err != nil {
		return err
	}
	return add(tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755, Size: info.Size()}, io.NewSectionReader(binary, 0, info.Size()))
}

// staticStandIn takes the place of defaultGoBase when there is no registry.
func (b *Builder) staticStandIn(ctx context.Context) (Image, error) {
	image, err := stored(bootstrap.Static(ctx, b.options.Store, b.arch))
	image.addSubstitutions(report.Substitution{Wanted: defaultGoBase, Used: "an empty image with user 65532 and /tmp"})
	return image, err
}

func (b *Builder) compile(ctx context.Context, recipe *config.GoRecipe, instrument, debug bool) (binary *os.File, covered cover.Files, err error) {
	workspace := b.options.Workspace
	program, err := workspace.Program(ctx, recipe)
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(program.Dir); err != nil {
		return nil, nil, fault.Usage("its Go module: %w", err)
	}
	program.Arch, program.Pinned = b.arch, !b.isOwnCode(recipe)
	if debug {
		b.forDebugging(recipe, &program)
	}
	if err := b.acquireCompiler(ctx, !program.Pinned); err != nil {
		return nil, nil, err
	}
	defer b.compiler.Release(1)
	if instrument {
		if covered, err = cover.Instrument(ctx, &program, workspace.Dir); err != nil {
			return nil, nil, err
		}
	}
	progress.Note(ctx, "compiling %s", program.Package)
	kept := keptBinaries(workspace.CacheDir)
	kept.relink = b.options.NoCache
	binary, err = kept.build(ctx, program)
	return binary, covered, err
}

// acquireCompiler waits for b.compiler. A run starts all its builds at once, so a short delay for
// dependencies puts the user's own code first in line, and its compile errors show early.
func (b *Builder) acquireCompiler(ctx context.Context, ownCode bool) error {
	if !ownCode {
		time.Sleep(dependencyDelay)
	}
	if b.compiler.TryAcquire(1) {
		return nil
	}
	progress.Note(ctx, "waiting while this run compiles another image")
	if b.compiler.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// isOwnCode reports whether a recipe compiles code that the user edits.
func (b *Builder) isOwnCode(recipe *config.GoRecipe) bool {
	switch prefix, _ := recipe.Dir.Split(); {
	case recipe.Module != "", prefix == "module", prefix == "builtin", prefix == "profile":
		return false
	default:
		return prefix == "config" || !b.options.Workspace.Released
	}
}

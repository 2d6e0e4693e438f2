package build

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// copiedProgram is a new build of a program that a Dockerfile copies from its context.
type copiedProgram struct {
	// file is relative to the context.
	file   string
	binary *os.File
	report.Substitution
}

type copiedPrograms []copiedProgram

func (all copiedPrograms) close() {
	for _, program := range all {
		_ = program.binary.Close()
	}
}

// compileCopied has an image's go recipe compile the programs that its Dockerfile only copies, since
// those in the checkout may be stale. With --builder dockerfile they are the user's to compile.
func (b *Builder) compileCopied(ctx context.Context, name string) (programs copiedPrograms, _ error) {
	workspace := b.options.Workspace
	recipe := recipeFor(workspace.Config.Images[name], b.options.Offline)
	if recipe.Go == nil || b.options.Builder == DockerfileBuilder {
		return nil, nil
	}
	layout, err := b.layOut(ctx, name, recipe.Go)
	if err != nil || layout.shipped == nil || !layout.shipped.Prebuilt {
		return nil, err
	}
	image := layout.shipped
	for _, entry := range image.Entries {
		if entry.Program == nil {
			continue
		}
		file, err := filepath.Rel(image.build.context, filepath.Join(image.root, entry.CopiedFrom))
		if entry.CopiedFrom == "" || err != nil || !filepath.IsLocal(file) {
			return programs, fault.Change("%s copies a program to %s from a path that no Makefile or GoReleaser config appears to write", image.build.title, entry.Path).
				WithFix("Check the COPY. If it is right, compile the program and pass --builder dockerfile, or pass --builder go.")
		}
		program := layout.placed[slices.IndexFunc(layout.placed, func(p placement) bool { return p.path == entry.Path })].program
		binary, _, err := b.compile(ctx, program, false, false)
		if err != nil {
			return programs, err
		}
		programs = append(programs, copiedProgram{file, binary, report.Substitution{
			Wanted: "the project's own build of " + entry.CopiedFrom, Used: goRecipe{program}.describe(workspace.Describe),
		}})
	}
	return programs, nil
}

// moveContext has the build use a copy of its context, in an empty folder, with the programs in it.
// It returns what identifies those.
func (d *dockerBuild) moveContext(ctx context.Context, dir string, programs copiedPrograms) (fingerprints string, _ error) {
	// No link in the context can lead a write out of a Root.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	write := writeEntries(root)
	if err := addContext(ctx, write, d.context, d.ignore); err != nil {
		return "", fmt.Errorf("copying the context of %s: %w", d.title, err)
	}
	for _, program := range programs {
		fingerprint, err := fingerprintBinary(program.binary)
		if err := errors.Join(err, root.RemoveAll(program.file), addBinary(write, program.file, program.binary)); err != nil {
			return "", fmt.Errorf("putting %s in the context of %s: %w", program.file, d.title, err)
		}
		fingerprints += fmt.Sprintf("%q %s ", program.file, fingerprint)
		d.substitutions = append(d.substitutions, program.Substitution)
	}
	d.context = dir
	return fingerprints, nil
}

// writeEntries passes over pipes, and files that could not be read.
func writeEntries(root *os.Root) addEntry {
	return func(header tar.Header, content io.Reader) error {
		if err := root.MkdirAll(filepath.Dir(header.Name), 0o755); err != nil {
			return err
		}
		mode := fs.FileMode(header.Mode).Perm()
		switch header.Typeflag {
		case tar.TypeDir:
			return errors.Join(root.MkdirAll(header.Name, 0o755), root.Chmod(header.Name, mode|0o700))
		case tar.TypeSymlink:
			return root.Symlink(header.Linkname, header.Name)
		case tar.TypeReg:
			file, err := root.Create(header.Name)
			if err != nil {
				return err
			}
			_, err = io.Copy(file, content)
			return errors.Join(err, file.Chmod(mode), file.Close())
		}
		return nil
	}
}

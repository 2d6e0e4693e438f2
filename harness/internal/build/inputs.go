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

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

var errEdited = errors.New("the inputs were edited during the build")

// ensureUnedited is Store.Ensure for inputs that are read once for the key and again for the build.
// If they were edited in between, the image serves this run but is not filed under the old key.
func (b *Builder) ensureUnedited(ctx context.Context, key func() (string, error), build func(context.Context) (v1.Image, error)) (Image, error) {
	before, err := key()
	if err != nil {
		return Image{}, err
	}
	var built v1.Image
	image, err := stored(b.options.Store.Ensure(ctx, before, func(ctx context.Context) (_ v1.Image, err error) {
		if built, err = build(ctx); err != nil {
			return nil, err
		}
		if after, err := key(); err != nil || after != before {
			return nil, errEdited
		}
		return built, nil
	}))
	if errors.Is(err, errEdited) {
		return stored(built, false, nil)
	}
	return image, err
}

// hashEntries writes all that tells entries apart to hash.
func hashEntries(hash io.Writer) addEntry {
	return func(header tar.Header, content io.Reader) error {
		_, err := fmt.Fprintf(hash, "%q %c %o %q %d\n", header.Name, header.Typeflag, header.Mode, header.Linkname, header.Size)
		if err == nil && content != nil {
			_, err = io.Copy(hash, content)
		}
		return err
	}
}

// walk visits root, as ".", and all below it, in the order of their names.
func walk(ctx context.Context, root string, visit func(relative string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		relative, err := filepath.Rel(root, name)
		if err != nil {
			return err
		}
		return visit(relative, entry)
	})
}

// readEntry hands add a file with no name yet. Sockets, devices and pipes all count as pipes.
func readEntry(name string, entry fs.DirEntry, add addEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := tar.Header{Typeflag: tar.TypeFifo, Mode: int64(info.Mode() &^ fs.ModeType)}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(name); err != nil {
			return err
		}
	case 0:
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		// An editor may have replaced the file since it was listed.
		if info, err = file.Stat(); err != nil {
			return err
		}
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return add(header, file)
	}
	return add(header, nil)
}

package load

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
)

const (
	// A spool takes at most largestSpool bytes, and one part in spoolShare of the free space.
	largestSpool = 4 << 30
	spoolShare   = 4
	// tarOverhead is allowed for a layer's headers, which Docker's sizes leave out.
	tarOverhead = 1 << 20
)

// spool keeps layers of the save that identifies an image, so that it need not be saved again to
// send them. It is only a cache: what does not fit, or cannot be written, is left to a second save.
type spool struct {
	file       *os.File
	used, room int64
	kept       map[string]spooled // by name in the archive
}

type spooled struct {
	archive.File
	offset int64
}

// newSpool returns one that keeps nothing if the user has limited the disk.
func newSpool(options Options) *spool {
	s := &spool{kept: map[string]spooled{}}
	var disk unix.Statfs_t
	if options.Budget > 0 || unix.Statfs(os.TempDir(), &disk) != nil {
		return s
	}
	if file, err := os.CreateTemp("", "trainyard-spool-"); err == nil {
		_ = os.Remove(file.Name()) // Without a name, it goes with the process.
		s.file, s.room = file, int64(min(disk.Bavail*uint64(disk.Bsize)/spoolShare, largestSpool))
	}
	return s
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

// mayHold reports whether a file of an image's archive may be one of the layers. Until the archive's
// end, all that is known of a compressed file is its size.
func (img *dockerImage) mayHold(file archive.File, layers []layer) bool {
	if diffID, known := img.files[file.Name]; known {
		return slices.ContainsFunc(layers, func(l layer) bool { return l.diffID == diffID })
	}
	return slices.ContainsFunc(layers, func(l layer) bool { return file.Size <= 2*l.unpacked+tarOverhead })
}

// keep returns only errors in reading.
func (s *spool) keep(file archive.File, content io.Reader) error {
	if _, has := s.kept[file.Name]; has || s.file == nil || s.used+file.Size > s.room {
		return nil
	}
	_, err := io.CopyBuffer(io.NewOffsetWriter(s.file, s.used), content, make([]byte, chunkSize))
	if failure := new(*os.PathError); errors.As(err, failure) && (*failure).Path == s.file.Name() {
		s.room = 0
		_ = s.file.Truncate(s.used)
		return nil
	}
	if err == nil {
		s.kept[file.Name] = spooled{file, s.used}
		s.used += file.Size
	}
	return err
}

// send gives the intake those of an image's layers, if it has them all.
func (s *spool) send(ctx context.Context, in *intake, img *dockerImage, indexes []int) (has bool, err error) {
	files := map[v1.Hash]spooled{}
	for name, diffID := range img.files {
		if file, kept := s.kept[name]; kept {
			files[diffID] = file
		}
	}
	if slices.ContainsFunc(indexes, func(i int) bool { return files[img.layers[i].diffID].Name == "" }) {
		return false, nil
	}
	for _, i := range indexes {
		diffID := img.layers[i].diffID
		file := files[diffID]
		if err := in.send(ctx, diffID, file.File, v1.Hash{}, io.NewSectionReader(s.file, file.offset, file.Size)); err != nil {
			return true, err
		}
	}
	return true, nil
}

package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
)

// verifiedTime is the modification time of a blob whose digest has been checked. Any write changes it,
// so damage is found without reading every blob on every run.
var verifiedTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// blob is an open file of the store, under a shared lock. It is a v1.Layer whose "compressed" form
// is the plain tar, so that nothing is ever compressed only to be unpacked on this machine.
type blob struct {
	digest v1.Hash
	size   int64
	path   string
	file   *os.File
}

func (b *blob) Digest() (v1.Hash, error)             { return b.digest, nil }
func (b *blob) DiffID() (v1.Hash, error)             { return b.digest, nil }
func (b *blob) Size() (int64, error)                 { return b.size, nil }
func (b *blob) MediaType() (types.MediaType, error)  { return types.OCIUncompressedLayer, nil }
func (b *blob) Compressed() (io.ReadCloser, error)   { return b.Uncompressed() }
func (b *blob) Uncompressed() (io.ReadCloser, error) { return io.NopCloser(b.open()), nil }

func (b *blob) open() io.Reader {
	return &verifier{blob: b, content: io.NewSectionReader(b.file, 0, b.size), digester: archive.NewDigester()}
}

// verifier fails at the end of a blob that does not match its digest, and drops that blob.
type verifier struct {
	blob     *blob
	content  io.Reader
	digester archive.Digester
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	v.digester.Write(p[:n])
	if err == io.EOF && v.digester.Digest() != v.blob.digest {
		_ = os.Remove(v.blob.path) // If it stays, the next read finds the damage again.
		return n, fault.Machine("%s in the layer store was corrupt, and has been dropped", v.blob.digest).
			WithFix("Run the command again to rebuild it.")
	}
	return n, err
}

func (s *Store) blobPath(digest v1.Hash) string { return filepath.Join(s.dir, blobsDir, digest.Hex) }

// hold returns a sound blob, and keeps it from being trimmed.
func (s *Store) hold(ctx context.Context, digest v1.Hash) (*blob, error) {
	b, info, err := s.lockBlob(digest)
	if err != nil {
		return nil, err
	}
	if !info.ModTime().Equal(verifiedTime) {
		if _, err := io.Copy(&cancellableWriter{ctx, io.Discard}, b.open()); err != nil {
			return nil, err
		}
		_ = os.Chtimes(b.path, time.Time{}, verifiedTime) // Without that time, it is only checked again.
	}
	return b, nil
}

func (s *Store) lockBlob(digest v1.Hash) (*blob, os.FileInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := s.blobPath(digest)
	if b, ok := s.held[digest]; ok {
		if info, ok := isAt(b.file, path); ok && info.Size() == b.size {
			return b, info, nil
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	info, ok := isAt(file, path)
	if !ok {
		return nil, nil, errors.Join(fmt.Errorf("%s has just been trimmed", digest), file.Close())
	}
	s.held[digest] = &blob{digest: digest, size: info.Size(), path: path, file: file}
	return s.held[digest], info, nil
}

// isAt tells whether an open file is still the one at path.
func isAt(file *os.File, path string) (os.FileInfo, bool) {
	opened, err := file.Stat()
	if err != nil {
		return nil, false
	}
	current, err := os.Stat(path)
	return opened, err == nil && os.SameFile(opened, current)
}

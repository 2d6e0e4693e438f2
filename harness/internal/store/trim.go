package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// Trim removes images, least recently used first, until the store holds at most limit bytes. Blobs
// that no image names go before any image. What a live process uses stays, even over the limit.
func (s *Store) Trim(ctx context.Context, limit int64) (freed int64, err error) {
	drafts, draftsErr := s.list(draftsDir)
	blobs, blobsErr := s.list(blobsDir)
	records, recordsErr := s.list(imagesDir)
	if err := errors.Join(draftsErr, blobsErr, recordsErr); err != nil {
		return 0, fault.Machine("trim the layer store: %w", err)
	}
	for _, draft := range drafts {
		freed += removeUnused(filepath.Join(s.dir, draftsDir, draft.Name()))
	}
	slices.SortFunc(records, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	users := map[string]int{}
	kept := make([]record, len(records))
	for i, info := range records {
		kept[i], _ = readRecord(filepath.Join(s.dir, imagesDir, info.Name())) // One that is damaged names nothing.
		for _, digest := range kept[i].blobs() {
			users[digest.Hex]++
		}
	}
	excess := -limit
	for _, info := range blobs {
		excess += info.Size()
	}
	drop := func(hex string) {
		if users[hex] == 0 {
			size := removeUnused(filepath.Join(s.dir, blobsDir, hex))
			freed, excess = freed+size, excess-size
		}
	}
	for _, info := range blobs {
		drop(info.Name())
	}
	for i, info := range records {
		if excess <= 0 || ctx.Err() != nil {
			break
		}
		if len(kept[i].blobs()) > 0 && inUse(s.blobPath(kept[i].Config)) {
			continue
		}
		if err := os.Remove(filepath.Join(s.dir, imagesDir, info.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return freed, fault.Machine("trim the layer store: %w", err)
		}
		for _, digest := range kept[i].blobs() {
			users[digest.Hex]--
			drop(digest.Hex)
		}
	}
	return freed, context.Cause(ctx)
}

func (r record) blobs() []v1.Hash {
	if r.Config.Hex == "" {
		return nil
	}
	return append([]v1.Hash{r.Config}, r.Layers...)
}

func (s *Store) list(sub string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, sub))
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos, err
}

func lockExclusively(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func inUse(path string) bool {
	file, err := lockExclusively(path)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

// removeUnused removes a file unless a process holds it, and returns the bytes freed.
func removeUnused(path string) int64 {
	file, err := lockExclusively(path)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }()
	if info, ok := isAt(file, path); ok && os.Remove(path) == nil {
		return info.Size()
	}
	return 0
}

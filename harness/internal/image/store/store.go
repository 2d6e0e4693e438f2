// Package store is the layer cache: uncompressed layers by digest, and images by key.
//
// Several processes may share a store. A process holds a shared lock on each blob that it uses,
// and Trim removes only blobs that it can lock exclusively.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
)

const (
	blobsDir  = "blobs"
	imagesDir = "images"
	draftsDir = "drafts"
	locksDir  = "locks"

	parallelLayers = 3
)

// Store is a folder of layers and images. It is safe for concurrent use.
type Store struct {
	dir  string
	mu   sync.Mutex
	held map[v1.Hash]*blob
}

// record is the file that a key names. Its modification time is its last use.
type record struct {
	Key    string
	Config v1.Hash
	Layers []v1.Hash
}

// Open creates the store's folder if need be.
func Open(dir string) (*Store, error) {
	for _, sub := range []string{blobsDir, imagesDir, draftsDir} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o755); err != nil {
			return nil, fault.Machine("open the layer store: %w", err).WithFix("Set E2E_CACHE_DIR to a folder that you can write.")
		}
	}
	return &Store{dir: dir, held: map[v1.Hash]*blob{}}, nil
}

// Release lets Trim remove what this Store has handed out so far. Those images and layers must not
// be read afterwards; the Store itself stays usable. A process that ends releases everything.
func (s *Store) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.held {
		_ = b.file.Close()
	}
	clear(s.held)
}

// Ensure returns the image kept under key, and calls build only if there is none or it is damaged.
// The image keeps its config byte for byte, and so its ID; its manifest is the store's own.
func (s *Store) Ensure(ctx context.Context, key string, build func(context.Context) (v1.Image, error)) (img v1.Image, cached bool, err error) {
	file, unlock, err := s.lockRecord(ctx, key)
	if err != nil {
		return nil, false, err
	}
	defer unlock()

	if kept, err := readRecord(file); err == nil {
		if img, err = s.image(ctx, kept); err == nil {
			_ = os.Chtimes(file, time.Time{}, time.Now()) // At worst Trim takes it for older than it is.
			return img, true, nil
		}
		if ctx.Err() != nil {
			return nil, false, context.Cause(ctx)
		}
		progress.Note(ctx, "the cached image is incomplete; rebuilding it: %v", err)
	}
	built, err := build(ctx)
	if err != nil {
		return nil, false, err
	}
	kept, err := s.persist(ctx, built)
	if err != nil {
		return nil, false, err
	}
	kept.Key = key
	if img, err = s.image(ctx, kept); err != nil {
		return nil, false, err
	}
	data, err := json.Marshal(kept)
	if err != nil {
		return nil, false, err
	}
	// A record cut short by a crash does not parse, and so counts as absent.
	if err := os.WriteFile(file, data, 0o644); err != nil {
		return nil, false, unwritable(err)
	}
	return img, false, nil
}

// Forget makes the next Ensure of a key build its image again.
func (s *Store) Forget(ctx context.Context, key string) error {
	file, unlock, err := s.lockRecord(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.Remove(file); err != nil && !errors.Is(err, os.ErrNotExist) {
		return unwritable(err)
	}
	return nil
}

func (s *Store) lockRecord(ctx context.Context, key string) (file string, unlock func(), err error) {
	name := recordName(key)
	unlock, err = cachedir.Lock(ctx, filepath.Join(s.dir, locksDir, name))
	return filepath.Join(s.dir, imagesDir, name), unlock, err
}

func recordName(key string) string { return archive.DigestOf([]byte(key)).Hex }

func readRecord(file string) (kept record, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &kept)
	}
	return kept, err
}

func (s *Store) persist(ctx context.Context, img v1.Image) (record, error) {
	raw, err := img.RawConfigFile()
	if err != nil {
		return record{}, err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return record{}, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	started := map[v1.Hash]bool{}
	for _, diffID := range config.RootFS.DiffIDs {
		if !started[diffID] {
			started[diffID] = true
			group.Go(func() error { return s.persistLayer(groupCtx, img, diffID) })
		}
	}
	if err := group.Wait(); err != nil {
		return record{}, err
	}
	written, err := s.writeBytes(ctx, raw)
	if err != nil {
		return record{}, err
	}
	return record{Config: written.digest, Layers: config.RootFS.DiffIDs}, nil
}

func (s *Store) persistLayer(ctx context.Context, img v1.Image, diffID v1.Hash) error {
	if _, err := s.hold(ctx, diffID); err == nil {
		return nil
	}
	layer, err := img.LayerByDiffID(diffID)
	if err != nil {
		return err
	}
	written, err := s.write(ctx, func(w io.Writer) error {
		content, err := layer.Uncompressed()
		if err != nil {
			return err
		}
		_, err = io.Copy(w, content)
		return errors.Join(err, content.Close())
	})
	if err == nil && written.digest != diffID {
		return fault.Machine("a layer has digest %s, but its image's config says %s", written.digest, diffID)
	}
	return err
}

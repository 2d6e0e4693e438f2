// Package unpacked is the store of unpacked layers: one volume for each engine, which our nodes
// mount read-only and use as containerd's snapshots. Only a session, in a container of the node
// image, writes to it. Layers are keyed by chain ID, and store.sh gives the layout.
package unpacked

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const (
	// Dir is where nodes and sessions have the store.
	Dir = "/kind/layers"
	// VolumeName is the store's volume in the engine.
	VolumeName = "trainyard-layers"

	// probeScript looks, by the volume's path, for the folder that its session has made by the volume's name.
	probeScript = `work=$(readlink /run/session); ls "/by-path/${work#"$store"}"`
)

// Shell defines the variables and functions with which a script in a node uses the store.
//
//go:embed store.sh
var Shell string

// Store is safe for concurrent use, and any number of processes may use one volume.
type Store struct {
	engine   *engine.Engine
	volume   string
	cacheDir string

	mu     sync.Mutex
	closed []*engine.Sidecar
	// image and size are as Measured last got them.
	image string
	size  int64
}

// New returns the store in a volume, which need not exist yet.
func New(docker *engine.Engine, volume, cacheDir string) *Store {
	return &Store{engine: docker, volume: volume, cacheDir: cacheDir}
}

// record says that this cache has used the store, that nodes can mount it, and what can run a session.
type record struct {
	Volume string `json:"volume"`
	Image  string `json:"image"`
}

func (s *Store) recordFile() string { return filepath.Join(s.cacheDir, s.volume+".json") }

// readRecord takes a damaged record for none.
func (s *Store) readRecord() (kept record) {
	data, _ := os.ReadFile(s.recordFile())
	_ = json.Unmarshal(data, &kept)
	return kept
}

// Prepare returns the volume for new nodes to mount by its path, since Kind takes no volume's name.
// It fails on an engine where that path does not lead to the volume.
func (s *Store) Prepare(ctx context.Context, nodeImageID string) (engine.Volume, error) {
	machine, err := s.engine.Machine(ctx)
	if err != nil {
		return engine.Volume{}, err
	}
	if machine.Rootless {
		return engine.Volume{}, errors.New("the engine is rootless")
	}
	volume, err := s.engine.EnsureVolume(ctx, s.volume)
	if err != nil {
		return engine.Volume{}, err
	}
	if volume.ID == "" {
		return engine.Volume{}, fault.Machine("volume %s was not created by Trainyard", s.volume)
	}
	kept, wanted := s.readRecord(), record{volume.ID, nodeImageID}
	if kept == wanted {
		return volume, nil
	}
	if kept.Volume != wanted.Volume {
		if err := s.runOnce(ctx, nodeImageID, map[string]string{"/by-path": volume.Path}, probeScript); err != nil {
			return engine.Volume{}, err
		}
	}
	data, err := json.Marshal(wanted)
	return volume, errors.Join(err, os.MkdirAll(s.cacheDir, 0o755), os.WriteFile(s.recordFile(), data, 0o644))
}

// Volume returns the zero value if the store is not there.
func (s *Store) Volume(ctx context.Context) (engine.Volume, error) {
	return s.engine.Volume(ctx, s.volume)
}

// Measured notes the store's layers as a container of the image has listed them, for TrimIfOver.
func (s *Store) Measured(image string, layers Layers) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.image, s.size = image, layers.Bytes()
}

// Wait returns once the closed sessions have synced their layers and gone. They do so without it too.
func (s *Store) Wait(ctx context.Context) (err error) {
	s.mu.Lock()
	closed := s.closed
	s.closed = nil
	s.mu.Unlock()
	for _, sidecar := range closed {
		err = errors.Join(err, sidecar.Wait(ctx))
	}
	return err
}

package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// ErrNotFound is in the chain of Find's error if the engine has no cluster of that name.
var ErrNotFound = errors.New("no such cluster")

// Manager keeps track of which clusters are ours. It is safe for concurrent use, and several
// processes may share its folder.
type Manager struct {
	engine   *engine.Engine
	cacheDir string

	mu    sync.Mutex
	inUse map[stateDir]*flock.Flock
}

// NewManager returns a manager that keeps its records and kubeconfigs under cacheDir.
func NewManager(docker *engine.Engine, cacheDir string) *Manager {
	return &Manager{engine: docker, cacheDir: cacheDir, inUse: map[stateDir]*flock.Flock{}}
}

// Find returns a running cluster, ours or not, as it is. Unlike Ensure it does not wait for it.
func (m *Manager) Find(ctx context.Context, name string) (*Cluster, error) {
	found, unlock, err := m.inspect(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if len(found.nodes) == 0 {
		return nil, fault.Usage("%w: %s", ErrNotFound, name)
	}
	if err := m.requireRunning(found); err != nil {
		return nil, err
	}
	if _, verified, err := m.startTimes(ctx, found); err != nil {
		return nil, err
	} else if !verified {
		if err := m.writeKubeconfigs(ctx, found); err != nil {
			return nil, err
		}
	}
	if found.ours() {
		if err := m.markInUse(found.dir); err != nil {
			return nil, err
		}
	}
	cluster := found.cluster()
	cluster.Reused = !cluster.Adopted
	return cluster, nil
}

// Delete removes a cluster of ours and its files. A cluster that doesn't exist is no error.
func (m *Manager) Delete(ctx context.Context, name string) error {
	found, unlock, err := m.inspect(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if !found.ours() {
		return fault.Usage("cluster %s was not created by Trainyard, so it is left alone", name).
			WithFix("To delete it anyway, run: kind delete cluster --name %s", name)
	}
	return m.remove(ctx, found)
}

// inspect locks a cluster's name and looks at what is there.
func (m *Manager) inspect(ctx context.Context, name string) (found *state, unlock func(), err error) {
	if err := validateName(name); err != nil {
		return nil, nil, err
	}
	if unlock, err = cachedir.Lock(ctx, m.lockOf(name)); err != nil {
		return nil, nil, err
	}
	if found, err = m.readState(name); err == nil {
		err = found.dir.checkOurs()
	}
	if err == nil {
		found.nodes, err = m.engine.Nodes(ctx, name)
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return found, unlock, nil
}

func (m *Manager) lockOf(name string) string { return filepath.Join(m.cacheDir, "cluster-locks", name) }

// readState returns what our files say of a cluster. That may change unless its name is locked.
func (m *Manager) readState(name string) (s *state, err error) {
	s = &state{name: name, dir: stateDirOf(m.cacheDir, name)}
	s.mark = s.dir.readMark()
	s.record, err = s.dir.readRecord()
	return s, err
}

// markInUse lasts until the cluster is deleted or the process ends.
func (m *Manager) markInUse(d stateDir) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	lock := flock.New(d.inUse())
	if err := lock.RLock(); err != nil {
		return err
	}
	// An earlier lock may be on a file that another process has since deleted.
	if earlier := m.inUse[d]; earlier != nil {
		_ = earlier.Unlock()
	}
	m.inUse[d] = lock
	return nil
}

// removeOurs is remove for a cluster whose nodes may have come or gone since it was inspected.
func (m *Manager) removeOurs(ctx context.Context, s *state) (err error) {
	if s.nodes, err = m.engine.Nodes(ctx, s.name); err != nil {
		return err
	}
	if !s.ours() {
		s.nodes = nil
	}
	return m.remove(ctx, s)
}

// remove deletes the record last, so that what a failure leaves is still ours.
func (m *Manager) remove(ctx context.Context, s *state) error {
	if err := m.removeContainers(ctx, s.nodes); err != nil {
		return err
	}
	s.nodes = nil
	m.mu.Lock()
	defer m.mu.Unlock()
	if lock := m.inUse[s.dir]; lock != nil {
		_ = lock.Unlock()
		delete(m.inUse, s.dir)
	}
	return os.RemoveAll(string(s.dir))
}

package cluster

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const cleanupTimeout = time.Minute

// Ensure returns a cluster on which nodes, DNS and pod traffic between nodes work. It creates one,
// reuses or recreates ours, or adopts somebody else's whatever the rest of the spec says. A
// creation that fails or is cancelled leaves nothing.
func (m *Manager) Ensure(ctx context.Context, spec Spec) (*Cluster, error) {
	if err := spec.validate(); err != nil {
		return nil, err
	}
	found, unlock, err := m.inspect(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !found.ours() {
		return m.adopt(ctx, found, spec)
	}

	// The image comes first, so that a failed pull doesn't cost the cluster that is there.
	imageID, err := m.ensureImage(ctx, spec.NodeImage)
	if err != nil {
		return nil, err
	}
	wanted := record{
		NodeImage: spec.NodeImage, NodeImageID: imageID, Workers: spec.Workers, Keep: spec.Keep, OwnerPID: os.Getpid(),
		Kind: spec.Kind.settings(),
	}
	if len(found.nodes) > 0 {
		wanted.Keep = wanted.Keep || found.record.Keep
		reason := found.record.whyRecreate(wanted, found.nodes)
		if reason == "" {
			return m.reuse(ctx, found, spec)
		}
		progress.Note(ctx, "recreating cluster %s: %s", spec.Name, reason)
	}
	if err := m.remove(ctx, found); err != nil {
		return nil, err
	}
	found.record = wanted
	if err := m.create(ctx, found, spec); err != nil {
		cleanupCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		return nil, errors.Join(err, m.remove(cleanupCtx, found))
	}
	return found.cluster(), nil
}

func (m *Manager) adopt(ctx context.Context, s *state, spec Spec) (*Cluster, error) {
	progress.Note(ctx, "using cluster %s as it is: it was not created by Trainyard", s.name)
	if err := s.requireRunning(); err != nil {
		return nil, err
	}
	ctx, cancel := spec.withTimeout(ctx)
	defer cancel()
	if err := m.waitUntilWorking(ctx, s); err != nil {
		return nil, err
	}
	return s.cluster(), nil
}

func (m *Manager) reuse(ctx context.Context, s *state, spec Spec) (_ *Cluster, err error) {
	ctx, cancel := spec.withTimeout(ctx)
	defer cancel()
	if err := m.markInUse(s.home); err != nil {
		return nil, err
	}
	if spec.Keep && !s.record.Keep {
		s.record.Keep = true
		if err := s.home.writeRecord(s.record); err != nil {
			return nil, err
		}
	}
	if stopped := s.stopped(); len(stopped) > 0 {
		progress.Note(ctx, "starting the stopped nodes of cluster %s", s.name)
		if err := startContainers(ctx, stopped); err != nil {
			return nil, err
		}
		if s.nodes, err = m.engine.Nodes(ctx, s.name); err != nil {
			return nil, err
		}
	}
	if err := m.waitUntilWorking(ctx, s); err != nil {
		return nil, fault.Machine("%w", err).WithFix("To start afresh, run: e2e-runner down --cluster %s", s.name)
	}
	cluster := s.cluster()
	cluster.Reused = true
	return cluster, nil
}

// create leaves the containers that it made in s.nodes, even if it fails.
func (m *Manager) create(ctx context.Context, s *state, spec Spec) error {
	ctx, cancel := spec.withTimeout(ctx)
	defer cancel()
	if err := m.markInUse(s.home); err != nil {
		return err
	}
	if err := m.runKind(ctx, s); err != nil {
		return err
	}
	if err := m.waitUntilWorking(ctx, s); err != nil {
		return err
	}
	s.record.Finished = true
	return s.home.writeRecord(s.record)
}

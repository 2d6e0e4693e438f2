package cluster

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// Ensure returns a cluster on which nodes, DNS and pod traffic between nodes work, unless its Kind
// config leaves the network to the user. It creates one, reuses or recreates ours, or adopts somebody
// else's whatever the rest of the spec says. A creation that fails or is cancelled leaves nothing.
func (m *Manager) Ensure(ctx context.Context, spec Spec) (*Cluster, error) {
	if err := spec.validate(); err != nil {
		return nil, err
	}
	limited, cancel := spec.withTimeout(ctx)
	defer cancel()
	found, unlock, err := m.inspect(limited, spec.Name)
	if errors.As(err, new(timeoutError)) {
		return nil, fault.Machine("waiting for another process that is working on cluster %s: %w", spec.Name, err)
	}
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !found.ours() {
		return m.adopt(ctx, found, spec)
	}

	// The image comes first, so that a failed pull doesn't cost the cluster that is there.
	imageID, err := m.ensureImage(ctx, spec.NodeImage, cmp.Or(spec.PullTimeout, defaultTimeout))
	if err != nil {
		return nil, err
	}
	wanted := record{
		NodeImage: spec.NodeImage, NodeImageID: imageID, Workers: spec.Workers, Keep: spec.Keep, OwnerPID: os.Getpid(),
		Kind: spec.Kind.OrEmpty(), Shape: spec.Shape,
	}
	if len(found.nodes) > 0 {
		wanted.Keep = wanted.Keep || found.cluster().Kept
		reason := found.record.whyRecreate(wanted, found.nodes)
		if lost, err := lostLayers(ctx, found.record, spec); err != nil {
			return nil, err
		} else if lost {
			reason = cmp.Or(reason, "the volume with its images' layers was removed")
		}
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
		cleanupCtx, cancel := m.cleanupContext(ctx, spec)
		defer cancel()
		return nil, errors.Join(err, m.removeOurs(cleanupCtx, found))
	}
	return found.cluster(), nil
}

func (m *Manager) adopt(ctx context.Context, s *state, spec Spec) (*Cluster, error) {
	progress.Note(ctx, "using cluster %s as it is: it was not created by Trainyard", s.name)
	if err := m.requireRunning(s); err != nil {
		return nil, err
	}
	ctx, cancel := spec.withTimeout(ctx)
	defer cancel()
	if err := m.watchUntilWorking(ctx, s); err != nil {
		return nil, err
	}
	return s.cluster(), nil
}

func (m *Manager) reuse(ctx context.Context, s *state, spec Spec) (_ *Cluster, err error) {
	ctx, cancel := spec.withTimeout(ctx)
	defer cancel()
	if err := m.markInUse(s.dir); err != nil {
		return nil, err
	}
	if spec.Keep && !s.record.Keep || spec.Shape != s.record.Shape {
		s.record.Keep, s.record.Shape = s.record.Keep || spec.Keep, spec.Shape
		if err := s.dir.writeRecord(s.record); err != nil {
			return nil, err
		}
	}
	if stopped := s.stopped(); len(stopped) > 0 {
		progress.Note(ctx, "starting the stopped nodes of cluster %s", s.name)
		if _, err := m.onContainers(ctx, stopped, "start"); err != nil {
			return nil, err
		}
		if s.nodes, err = m.engine.Nodes(ctx, s.name); err != nil {
			return nil, err
		}
	}
	if err := m.watchUntilWorking(ctx, s); err != nil {
		return nil, fault.Machine("%w", err).WithFix("To start afresh, run: e2e-runner down --cluster %s", s.name)
	}
	cluster := s.cluster()
	cluster.Reused = true
	return cluster, nil
}

func (m *Manager) watchUntilWorking(ctx context.Context, s *state) error {
	return m.watching(ctx, s.name, func(ctx context.Context, _ func(error)) error { return m.waitUntilWorking(ctx, s) })
}

// create writes the record and the mark first, so that whatever a kill leaves is known to be ours.
func (m *Manager) create(ctx context.Context, s *state, spec Spec) error {
	ctx, cancel := spec.withTimeout(ctx)
	defer cancel()
	machine, err := m.engine.Machine(ctx)
	if err != nil {
		return err
	}
	s.record.Engine = machine.ID
	prepareLayers(ctx, s, spec)
	if err := m.markInUse(s.dir); err != nil {
		return err
	}
	if err := s.dir.writeRecord(s.record); err != nil {
		return err
	}
	if s.mark, err = s.dir.writeMark(); err != nil {
		return err
	}
	err = m.watching(ctx, s.name, func(ctx context.Context, abort func(error)) error {
		if err := m.runKind(ctx, abort, s, spec); err != nil {
			return err
		}
		if err := m.requireReach(ctx, s); err != nil {
			return err
		}
		return m.waitUntilWorking(ctx, s)
	})
	if err != nil {
		return err
	}
	s.record.Finished = true
	return s.dir.writeRecord(s.record)
}

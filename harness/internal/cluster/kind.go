package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	kind "sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/log"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const stragglerLimit = 15 * time.Second

func newProvider(logger log.Logger) *kind.Provider {
	return kind.NewProvider(kind.ProviderWithDocker(), kind.ProviderWithLogger(logger))
}

// runKind creates the cluster, and records its containers as soon as they all run.
func (m *Manager) runKind(ctx context.Context, s *state) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	// Kind refuses a name that is taken before it starts a container, so from here on they are ours.
	var started atomic.Bool
	provider := newProvider(stepLogger{onStep: func(step string) {
		switch {
		case strings.HasPrefix(step, "Preparing nodes"):
			started.Store(true)
			progress.Note(ctx, "starting the nodes of cluster %s", s.name)
		case strings.HasPrefix(step, "Writing configuration"):
			if err := m.claimNodes(ctx, s); err != nil {
				abort(err)
			}
		case strings.HasPrefix(step, "Starting control-plane"):
			progress.Note(ctx, "starting the control plane")
		case strings.HasPrefix(step, "Joining worker nodes"):
			progress.Note(ctx, "joining the workers")
		}
	}})
	done := make(chan error, 1)
	go func() {
		done <- provider.Create(s.name, kind.CreateWithV1Alpha4Config(kindConfig(s.record)),
			kind.CreateWithKubeconfigPath(s.home.kubeconfig()), kind.CreateWithRetain(true))
	}()

	var err error
	removed := map[string]bool{}
	select {
	case err = <-done:
		if err == nil {
			return nil
		}
		evidence := kindOutput(err)
		if evidence == "" {
			evidence = m.nodeLog(ctx, s.name)
		}
		err = fault.Machine("kind cannot create cluster %s: %w", s.name, err).WithEvidence(evidence)
	case <-ctx.Done():
		failure := fault.Machine("creating cluster %s: %w", s.name, context.Cause(ctx))
		if errors.As(failure, new(timeoutError)) {
			failure.Evidence = m.nodeLog(ctx, s.name)
		}
		err = failure
		m.interruptKind(context.WithoutCancel(ctx), s.name, &started, done, removed)
	}
	if !started.Load() {
		return err
	}
	if ctx.Err() != nil && len(s.record.NodeIDs) == 0 {
		m.awaitStragglers(context.WithoutCancel(ctx), s, removed)
	}
	var listErr error
	s.nodes, listErr = m.engine.Nodes(context.WithoutCancel(ctx), s.name)
	return errors.Join(err, listErr)
}

func (m *Manager) claimNodes(ctx context.Context, s *state) (err error) {
	if s.nodes, err = m.engine.Nodes(ctx, s.name); err != nil {
		return err
	}
	for _, node := range s.nodes {
		s.record.NodeIDs = append(s.record.NodeIDs, node.ID)
	}
	if err := s.home.writeRecord(s.record); err != nil {
		return err
	}
	controlPlane, err := s.controlPlane()
	if err != nil {
		return err
	}
	return m.installPatches(ctx, controlPlane)
}

// interruptKind makes Kind, which takes no context, fail: it takes the containers away until Kind
// has returned. The caller's own clean-up reports what cannot be removed.
func (m *Manager) interruptKind(ctx context.Context, name string, started *atomic.Bool, done <-chan error, removed map[string]bool) {
	for {
		if started.Load() {
			m.removeNodes(ctx, name, removed)
		}
		select {
		case <-done:
			return
		case <-time.After(pollInterval):
		}
	}
}

// awaitStragglers removes nodes that appear late. A terminal's Ctrl-C also ends the docker commands
// that Kind runs, while the engine goes on creating their containers.
func (m *Manager) awaitStragglers(ctx context.Context, s *state, removed map[string]bool) {
	expected := len(kindConfig(s.record).Nodes)
	for deadline := time.Now().Add(stragglerLimit); len(removed) < expected && time.Now().Before(deadline); time.Sleep(pollInterval) {
		m.removeNodes(ctx, s.name, removed)
	}
}

func (m *Manager) removeNodes(ctx context.Context, name string, removed map[string]bool) {
	nodes, _ := m.engine.Nodes(ctx, name)
	_ = removeContainers(ctx, nodes)
	for _, node := range nodes {
		removed[node.ID] = true
	}
}

// stepLogger calls onStep as Kind begins each step. Kind waits for it, and has no other hook.
type stepLogger struct {
	log.NoopLogger
	log.NoopInfoLogger
	onStep func(step string)
}

func (l stepLogger) V(log.Level) log.InfoLogger { return l }

func (l stepLogger) Infof(format string, args ...any) {
	if step, found := strings.CutPrefix(fmt.Sprintf(format, args...), " • "); found {
		l.onStep(step)
	}
}

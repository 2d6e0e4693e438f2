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
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

const lateNodeTimeout = 15 * time.Second

func (m *Manager) newProvider(logger log.Logger) *kind.Provider {
	runtime := kind.ProviderWithDocker()
	if m.engine.IsPodman() {
		runtime = kind.ProviderWithPodman()
	}
	return kind.NewProvider(runtime, kind.ProviderWithLogger(logger))
}

// runKind creates the cluster, and records its containers as soon as they all run.
func (m *Manager) runKind(ctx context.Context, abort func(error), s *state, spec Spec) error {
	// Kind's steps write to s from their own goroutine, which a lost engine may keep from ending.
	before := *s
	var started, recorded atomic.Bool
	provider := m.newProvider(stepLogger{onStep: func(step string) {
		switch {
		case strings.HasPrefix(step, "Preparing nodes"):
			started.Store(true)
			progress.Note(ctx, "starting the nodes of cluster %s", s.name)
		case strings.HasPrefix(step, "Writing configuration"):
			if err := m.recordNodes(ctx, s); err != nil {
				abort(err)
			}
			recorded.Store(len(s.nodes) > 0)
		case strings.HasPrefix(step, "Starting control-plane"):
			progress.Note(ctx, "starting the control plane")
		case strings.HasPrefix(step, "Joining worker nodes"):
			progress.Note(ctx, "joining the workers")
		}
	}})
	config := marked(kindConfig(s.record), s.mark)
	if publishAPIServer(&config.Networking, m.engine.Locate(ctx)) {
		progress.Note(ctx, "the engine is on another host, so the API server will listen on its address, %s", config.Networking.APIServerAddress)
	}
	done := make(chan error, 1)
	go func() {
		done <- provider.Create(s.name, kind.CreateWithV1Alpha4Config(config),
			kind.CreateWithKubeconfigPath(s.dir.kubeconfig()), kind.CreateWithRetain(true))
	}()

	select {
	case err := <-done:
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			evidence := kindOutput(err)
			if evidence == "" {
				evidence = m.nodeLog(ctx, s.name)
			}
			return fault.Machine("kind cannot create cluster %s: %w", s.name, err).WithEvidence(evidence)
		}
		done <- err
	case <-ctx.Done():
	}
	failure := fault.Machine("creating cluster %s: %w", s.name, context.Cause(ctx))
	if errors.As(failure, new(timeoutError)) {
		failure = failure.WithEvidence(m.nodeLog(ctx, s.name)).WithFix("Check the machine with e2e-runner doctor. To wait longer, raise timeouts.cluster in the config.")
	}
	cleanup, cancel := m.cleanupContext(ctx, spec)
	defer cancel()
	removed := map[string]bool{}
	if death := (deathError{}); errors.As(failure, &death) {
		removed[death.Node.ID] = true // It may be gone already.
	}
	m.interruptKind(cleanup, &before, done, removed)
	if started.Load() && !recorded.Load() {
		m.removeLateNodes(cleanup, &before, removed, time.Now())
	}
	return failure
}

// readKubeconfig gives up when ctx ends, which Kind would not.
func (m *Manager) readKubeconfig(ctx context.Context, name string) (string, error) {
	var kubeconfig string
	done := make(chan error, 1)
	go func() {
		var err error
		kubeconfig, err = m.newProvider(log.NoopLogger{}).KubeConfig(name, false)
		done <- err
	}()
	select {
	case err := <-done:
		return kubeconfig, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (m *Manager) recordNodes(ctx context.Context, s *state) (err error) {
	if s.nodes, err = m.engine.Nodes(ctx, s.name); err != nil {
		return err
	}
	for _, node := range s.nodes {
		s.record.NodeIDs = append(s.record.NodeIDs, node.ID)
	}
	if err := s.dir.writeRecord(s.record); err != nil {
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
func (m *Manager) interruptKind(ctx context.Context, s *state, done <-chan error, removed map[string]bool) {
	for {
		m.removeMarked(ctx, s, removed)
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
	}
}

// removeLateNodes removes nodes that appear late. A terminal's Ctrl-C or a kill also ends the docker
// commands that Kind runs, while the engine goes on creating their containers.
func (m *Manager) removeLateNodes(ctx context.Context, s *state, removed map[string]bool, since time.Time) {
	expected := len(kindConfig(s.record).Nodes)
	for {
		m.removeMarked(ctx, s, removed)
		if len(removed) >= expected || time.Since(since).Abs() > lateNodeTimeout || !retry.Pause(ctx, pollInterval) {
			return
		}
	}
}

func (m *Manager) removeMarked(ctx context.Context, s *state, removed map[string]bool) {
	nodes, _ := m.engine.Nodes(ctx, s.name)
	if !allHaveMark(nodes, s.mark) {
		return
	}
	_ = m.removeContainers(ctx, nodes)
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

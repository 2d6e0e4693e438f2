package cluster

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const (
	// eventLag is how long the engine may take to tell of a node whose processes are gone.
	eventLag     = 5 * time.Second
	exitByKill   = 137
	consoleLines = 10
)

// Watch looks out for the death of a cluster's nodes.
type Watch struct {
	engine  *engine.Engine
	cluster string
	// Stop ends the watch, so that removing the nodes counts for nothing.
	Stop  func()
	dying atomic.Bool
	// death is set, if at all, before ended is closed.
	death error
	ended chan struct{}
}

// Watch calls onDeath for the first node that has stopped or that stops, until ctx ends.
func (m *Manager) Watch(ctx context.Context, name string, onDeath func(error)) *Watch {
	ctx, stop := context.WithCancel(ctx)
	w := &Watch{engine: m.engine, cluster: name, Stop: stop, ended: make(chan struct{})}
	exits := m.engine.FirstExit(ctx, name)
	go func() {
		defer close(w.ended)
		if exit, found := <-exits; found && ctx.Err() == nil {
			w.dying.Store(true)
			w.death = m.describeDeath(ctx, exit)
			onDeath(w.death)
		}
	}()
	return w
}

// Death returns the death of a node, or nil. Work on a node fails a moment before the engine tells
// of its death, so after any failure this tries each node, and waits for news of one that is silent.
func (w *Watch) Death(ctx context.Context) error {
	if !w.dying.Load() && w.allAnswer(ctx) && !w.dying.Load() {
		return nil
	}
	select {
	case <-w.ended:
	case <-time.After(eventLag):
		if !w.dying.Load() {
			return nil
		}
		<-w.ended
	}
	return w.death
}

func (w *Watch) allAnswer(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, eventLag)
	defer cancel()
	nodes, _ := w.engine.Nodes(ctx, w.cluster)
	for _, node := range nodes {
		if node.Role == constants.ExternalLoadBalancerNodeRoleValue {
			continue // It has no programs to run.
		}
		if _, err := w.engine.Exec(ctx, node.ID, nil, "true"); err != nil {
			return false
		}
	}
	return true
}

type deathError engine.Exit

func (e deathError) Error() string {
	return fmt.Sprintf("node %s died with exit code %d (OOM killed: %t)", e.Node.Name, e.Code, e.OOMKilled)
}

func (m *Manager) describeDeath(ctx context.Context, exit engine.Exit) error {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	console, _ := m.onContainers(ctx, []engine.Node{exit.Node}, "logs", "--tail", strconv.Itoa(consoleLines))
	death := fault.Machine("%w", deathError(exit)).WithEvidence(console)
	switch {
	case exit.OOMKilled:
		return death.WithFix("Give Docker more memory, or use fewer --workers or --procs.")
	case exit.Code == exitByKill:
		return death.WithFix("Something killed or removed the container. Find out what did that, and run again.")
	}
	return death.WithFix("Check the machine with e2e-runner doctor, and run again.")
}

// watching does work that a node's death cancels and explains. Work that gives up and removes the
// nodes must call abort first.
func (m *Manager) watching(ctx context.Context, name string, work func(ctx context.Context, abort func(error)) error) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	watch := m.Watch(ctx, name, abort)
	err := work(ctx, abort)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if death := watch.Death(ctx); death != nil {
		return death
	}
	return err
}

package load

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const criPollInterval = 20 * time.Millisecond

// node runs our scripts in one Kind node.
type node struct {
	engine.Node
	engine *engine.Engine
	stall  time.Duration
}

// change is the arguments of changeScript.
type change []string

func (c *change) add(verb string, args ...string) { *c = append(*c, verb, strings.Join(args, " ")) }

// collect has containerd free at once what nothing refers to.
func (c *change) collect() { c.add("collect", "trainyard-"+rand.Text()) }

func (n *node) stream(ctx context.Context, stdin io.Reader, script string, args ...string) ([]byte, error) {
	return n.engine.Exec(ctx, n.Name, stdin, append([]string{"bash", "-c", prelude + script, "load"}, args...)...)
}

// run runs a script that should take a moment.
func (n *node) run(ctx context.Context, script string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, n.stall, fault.Machine("node %s gave no answer for %s", n.Name, n.stall))
	defer cancel()
	return n.stream(ctx, nil, script, args...)
}

// apply makes a change, which may be empty, and returns the state after it.
func (n *node) apply(ctx context.Context, steps change) (*state, error) {
	output, err := n.run(ctx, changeScript+stateScript, steps...)
	if err != nil {
		return nil, n.failed(ctx, "list or change the images of", err)
	}
	found, err := parseState(output)
	if err != nil {
		return nil, fault.Machine("read the state of node %s: %w", n.Name, err).WithEvidence(string(output))
	}
	return found, nil
}

// applyAndWait makes a change and waits until the CRI, which learns of changes late, agrees with done.
func (n *node) applyAndWait(ctx context.Context, steps change, what string, done func(*state) bool) (*state, error) {
	found, err := n.apply(ctx, steps)
	for deadline := time.Now().Add(n.stall); err == nil && !done(found); found, err = n.apply(ctx, nil) {
		if time.Now().After(deadline) {
			return nil, fault.Machine("after %s, the CRI of node %s still doesn't show %s", n.stall, n.Name, what)
		}
		time.Sleep(criPollInterval)
	}
	return found, err
}

func (n *node) failed(ctx context.Context, action string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault.Machine("could not %s node %s: %w", action, n.Name, err)
}

// eachNode works on all nodes at once. The first failure stops the others.
func (l *Loader) eachNode(ctx context.Context, work func(ctx context.Context, i int, n *node) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, n := range l.nodes {
		group.Go(func() error { return work(ctx, i, n) })
	}
	return group.Wait()
}

// inspect returns the state of each node.
func (l *Loader) inspect(ctx context.Context) ([]*state, error) {
	states := make([]*state, len(l.nodes))
	err := l.eachNode(ctx, func(ctx context.Context, i int, n *node) (err error) {
		if states[i], err = n.apply(ctx, nil); err == nil && states[i].broken {
			return fault.Machine("node %s has images whose layers are gone: volume %s was removed or changed, or the machine lost power as it was written", n.Name, unpacked.VolumeName).
				WithFix("Delete the cluster with e2e-runner down, and create it again.")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return l.seen(states), nil
}

// seen tells the store its size, or hides it from a Loader that is not to use it.
func (l *Loader) seen(states []*state) []*state {
	for i, s := range states {
		if l.options.Store == nil && s != nil {
			s.stored = nil
		} else if s != nil && s.stored != nil {
			l.options.Store.Measured(l.nodes[i].Image, s.stored)
		}
	}
	return states
}

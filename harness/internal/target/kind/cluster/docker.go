package cluster

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/distribution/reference"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// Kind needs the engine's program anyway, and that program knows the user's registry credentials.

const pullAttempts = 3

var rateLimited = regexp.MustCompile(`(?i)toomanyrequests|too many requests`)

// ensureImage does Kind's pull ahead of it, because Kind's cannot be cancelled.
func (m *Manager) ensureImage(ctx context.Context, ref string, limit time.Duration) (id string, err error) {
	parsed, err := reference.ParseAnyReference(ref)
	if err != nil {
		return "", fault.Usage("the node image %q is not an image reference: %w", ref, err)
	}
	if id, found, err := m.engine.ImageID(ctx, ref); found || err != nil {
		return id, err
	}
	// In full, since Podman does not take a short name to be Docker Hub's.
	source := parsed.String()
	progress.Note(ctx, "pulling %s", ref)
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fault.Machine("pulling the node image %s took more than %s", ref, limit).WithFix("To wait longer, raise timeouts.build in the config."))
	defer cancel()
	for attempt := 1; ; attempt++ {
		if err = proc.Run(proc.Command(ctx, m.engine.Program(), "pull", "--quiet", source)); err == nil {
			id, _, err = m.engine.ImageID(ctx, ref)
			return id, err
		}
		pause, fix := time.Second, "Check that the registry has this tag and can be reached, or use --offline."
		// The engine does not pass on how long the registry has asked it to wait.
		if rateLimited.MatchString(fault.Explain(err).Evidence) {
			pause, fix = 20*time.Second, "The registry limits pulls. Try again later, log in to it, or give the engine a registry mirror."
		}
		if attempt == pullAttempts && ctx.Err() == nil {
			return "", fault.Machine("cannot pull the node image %s in %d attempts: %w", ref, attempt, err).WithFix("%s", fix)
		}
		if !retry.Pause(ctx, time.Duration(attempt)*pause) {
			return "", context.Cause(ctx)
		}
		progress.Note(ctx, "pulling %s again", ref)
	}
}

func (m *Manager) removeContainers(ctx context.Context, nodes []engine.Node) error {
	var removals errgroup.Group
	for _, node := range nodes {
		removals.Go(func() error { return m.engine.RemoveNode(ctx, node) })
	}
	return removals.Wait()
}

func (m *Manager) onContainers(ctx context.Context, nodes []engine.Node, verb string, flags ...string) (string, error) {
	if len(nodes) == 0 {
		return "", nil
	}
	args := append([]string{"container", verb}, flags...)
	for _, node := range nodes {
		args = append(args, node.ID)
	}
	output, err := proc.Output(proc.Command(ctx, m.engine.Program(), args...))
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("running %s container %s on the nodes: %w", m.engine.Program(), verb, err))
	}
	return output, nil
}

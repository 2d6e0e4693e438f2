package deploy

import (
	"context"
	"fmt"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
)

// Uninstall removes a component in the way that it was installed, and waits until its objects are
// gone. It does nothing if the cluster has no record of the component.
func Uninstall(ctx context.Context, c *kube.Client, component string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
	defer cancel()
	manifests := &Manifests{component: component}
	in, err := newInstaller(ctx, c, manifests)
	if err != nil {
		return err
	}
	if release := in.record.Release; release != nil {
		err = helm.Cluster{REST: c.REST, Supervisor: &supervisor{client: c, manifests: manifests}}.Uninstall(ctx, release.Namespace, release.Name)
	} else if err = in.prune(ctx); err == nil {
		err = awaitGone(ctx, c, in.stale())
	}
	if err != nil {
		return fmt.Errorf("uninstalling component %s: %w", component, err)
	}
	return in.record.erase(ctx, c)
}

func awaitGone(ctx context.Context, c *kube.Client, objects []ref) error {
	return awaitEach(ctx, c, objects, func(ctx context.Context, object ref) ([]obstacle, error) {
		live, err := object.peek(ctx, c)
		if err != nil || live == nil {
			return nil, err
		}
		return []obstacle{{subject: object.String(), status: fmt.Sprintf("it is still there, with finalizers %q", live.Finalizers)}}, nil
	})
}

package helm

import (
	"context"

	"helm.sh/helm/v4/pkg/action"
)

// Has says whether the cluster has a release of that name, in any state.
func (c Cluster) Has(ctx context.Context, namespace, name string) (bool, error) {
	revision, err := attempt(ctx, c, "read", namespace, name, func(cfg *action.Configuration) (int, error) {
		last, err := lastRevision(cfg, name)
		if last == nil {
			return 0, err
		}
		return last.Version, nil
	})
	return revision > 0, err
}

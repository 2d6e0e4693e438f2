package pipeline

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// saveEvidence keeps the logs, events and objects of a component that did not come up. It returns
// the failure without the secrets that those logs may hold.
func (r *run) saveEvidence(ctx context.Context, s *site, component string, manifests *deploy.Manifests, failure error) error {
	if ctx.Err() != nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeouts.Evidence.Duration)
	defer cancel()
	var secrets diagnose.Secrets
	// A pod may log a secret of another namespace.
	namespaces := manifests.PodNamespaces()
	for _, namespace := range namespaces {
		secrets.Learn(ctx, s.kube, namespace)
	}
	scrubbed := secrets.ScrubFault(failure)
	if r.artifacts == "" {
		return scrubbed
	}
	began, dir := time.Now(), filepath.Join(r.artifacts, "deploy", s.stageName(component))
	if err := report.FreshFolder(dir); err != nil {
		progress.Note(ctx, "could not save the logs: %v", err)
		return scrubbed
	}
	for _, namespace := range namespaces {
		into := filepath.Join(dir, namespace)
		if err := errors.Join(diagnose.Dump(ctx, s.kube, namespace, "", into), secrets.ScrubFiles(into, began)); err != nil {
			progress.Note(ctx, "could not save all of namespace %s: %v", namespace, err)
		}
	}
	return scrubbed
}

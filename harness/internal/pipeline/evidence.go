package pipeline

import (
	"context"
	"path/filepath"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const evidenceLimit = 30 * time.Second

// saveEvidence keeps the logs, events and objects of a component that did not come up.
func (r *run) saveEvidence(ctx context.Context, s *site, component string, manifests *deploy.Manifests) {
	if r.artifacts == "" || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, evidenceLimit)
	defer cancel()
	saved := map[string]bool{"": true}
	for _, object := range manifests.Objects {
		namespace := object.GetNamespace()
		if saved[namespace] || object.GetKind() != "Deployment" && object.GetKind() != "StatefulSet" && object.GetKind() != "DaemonSet" {
			continue
		}
		saved[namespace] = true
		dir := filepath.Join(r.artifacts, "deploy", s.stageName(component), namespace)
		if err := diagnose.Dump(ctx, s.kube, namespace, dir); err != nil {
			progress.Note(ctx, "could not save all of namespace %s: %v", namespace, err)
		}
	}
}

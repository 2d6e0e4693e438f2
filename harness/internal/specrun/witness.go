package specrun

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// witness follows the clusters while a suite runs: which images pods run, what they print, and
// which secrets that may hold.
type witness struct {
	audit   *audit
	secrets diagnose.Secrets
	// captured has a folder of logs for each cluster. They are not scrubbed, so it is not among the artifacts.
	captured string
	began    time.Time

	cancel  context.CancelFunc
	watches sync.WaitGroup
}

// begin must be followed by end, even after an error.
func (w *witness) begin(ctx context.Context, env Env) (err error) {
	w.audit, w.began = newAudit(env.Images, env.Replaced), time.Now()
	ctx, w.cancel = context.WithCancel(ctx)
	if w.captured, err = os.MkdirTemp("", "e2e-specs-"); err != nil {
		return err
	}
	for name, cluster := range env.Clusters {
		follow, err := w.audit.watch(ctx, name, cluster)
		if err != nil {
			return err
		}
		w.watches.Go(follow)
		client, err := kube.Connect(cluster.Kubeconfig)
		if err != nil {
			return err
		}
		capture := &diagnose.Capture{Client: client, Dir: filepath.Join(w.captured, name), Follows: cluster.IsEvidence, Secrets: &w.secrets}
		w.watches.Go(func() { capture.Run(ctx) })
	}
	return nil
}

// end scrubs the suite's folder. If the suite was cut short, the captured logs are all that it has
// to show, and are saved there.
func (w *witness) end(dir string, cutShort bool) (err error) {
	w.cancel()
	w.watches.Wait()
	if cutShort && w.captured != "" {
		err = diagnose.SaveCaptured(w.captured, filepath.Join(dir, "captured"))
	}
	return errors.Join(err, os.RemoveAll(w.captured), w.secrets.ScrubFiles(dir, w.began))
}

func (w *witness) scrub(spec report.Spec) report.Spec {
	scrub := w.secrets.Scrub
	spec.Name, spec.Message = scrub(spec.Name), scrub(spec.Message)
	if found := spec.Diagnosis; found != nil {
		spec.Diagnosis = &report.Diagnosis{Cause: scrub(found.Cause), Evidence: scrub(found.Evidence), Fix: scrub(found.Fix)}
	}
	return spec
}

package suite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

// capture keeps what a suite and the pods print, and keeps secrets out of the artifacts.
type capture struct {
	secrets *diagnose.Secrets
	// staging stands for the artifacts while the suite runs.
	staging   *diagnose.Staging
	artifacts string
	// logs has a folder for each cluster. They are not scrubbed, so it is not among the artifacts.
	logs string
	// neighbours holds the namespaces of the suites beside this one, which capture those themselves.
	neighbours sync.Map

	cancel  context.CancelFunc
	watches sync.WaitGroup
}

// begin must be followed by end, even after an error.
func (c *capture) begin(ctx context.Context, env Env, suite string) (err error) {
	c.secrets, c.artifacts = env.Secrets, env.Artifacts
	ctx, c.cancel = context.WithCancel(ctx)
	if c.staging, err = c.secrets.Stage(env.Artifacts); err != nil {
		return err
	}
	if c.logs, err = os.MkdirTemp("", "e2e-specs-"); err != nil {
		return err
	}
	for name, cluster := range env.Clusters {
		client, err := kube.Connect(cluster.Kubeconfig)
		if err != nil {
			return err
		}
		pods := &diagnose.Capture{Client: client, Dir: filepath.Join(c.logs, name), Follows: cluster.IsEvidence, Secrets: c.secrets}
		pods.Skips = func(namespace *corev1.Namespace) bool {
			skips := env.Pool.isNeighbour(suite, namespace.Annotations[session.SuiteAnnotation])
			if skips {
				c.neighbours.Store(namespace.Name, nil)
			}
			return skips
		}
		c.watches.Go(func() {
			if err := pods.Run(ctx); err != nil {
				progress.Note(ctx, "cannot watch cluster %s, so some pod logs may be missing and some Secrets unmasked: %v", name, err)
			}
		})
	}
	return nil
}

func (c *capture) isOfNeighbour(namespace string) bool {
	_, is := c.neighbours.Load(namespace)
	return is
}

// end completes the artifacts. With saveLogs, the pods' logs go into the suite's folder.
func (c *capture) end(folder string, saveLogs bool) (err error) {
	c.cancel()
	c.watches.Wait()
	if c.staging == nil {
		return nil
	}
	if saveLogs && c.logs != "" {
		err = diagnose.SaveCaptured(c.logs, filepath.Join(c.staging.Dir, folder, "captured"))
	}
	return errors.Join(err, os.RemoveAll(c.logs), c.staging.Close())
}

// scrub also gives each file that a message names the path that it has among the artifacts.
func (c *capture) scrub(spec report.Spec) report.Spec {
	scrub := func(text string) string {
		if c.staging != nil {
			text = strings.ReplaceAll(text, c.staging.Dir, c.artifacts)
		}
		return c.secrets.Scrub(text)
	}
	spec.Name, spec.Message = scrub(spec.Name), scrub(spec.Message)
	spec.Writes = slices.Clone(spec.Writes)
	for i, write := range spec.Writes {
		spec.Writes[i].Text = scrub(write.Text)
	}
	if found := spec.Diagnosis; found != nil {
		spec.Diagnosis = &report.Diagnosis{Cause: scrub(found.Cause), Evidence: scrub(found.Evidence), Fix: scrub(found.Fix)}
	}
	return spec
}

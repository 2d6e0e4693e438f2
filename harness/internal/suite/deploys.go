package suite

import (
	"context"
	"fmt"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

// Loader puts images on the main cluster's nodes while a suite runs.
type Loader interface {
	// LoadAs loads one of the run's images under another reference.
	LoadAs(ctx context.Context, image, reference string) error
	// LoadLocal loads an image that the Docker engine has.
	LoadLocal(ctx context.Context, reference string) error
}

// LoadAs is Loader.LoadAs. Pods that name the reference must from then on run that image.
func (a *Attempt) LoadAs(ctx context.Context, image, reference string) error {
	if m := a.monitors[config.MainCluster]; m != nil {
		m.Alias(image, reference)
	}
	return a.Loader.LoadAs(ctx, image, reference)
}

// drive has the driver run an attempt. What the tests deploy by themselves is monitored as a
// component is, and what they leave of it is removed.
func (s *suiteRun) drive(ctx context.Context, a *Attempt) error {
	deploys, m := a.Config().Deploys, s.env.Monitors[config.MainCluster]
	if len(deploys) == 0 || m == nil {
		return s.driver.Run(ctx, a)
	}
	if s.env.Exclusive {
		client, err := kube.Connect(a.Clusters[config.MainCluster].Kubeconfig)
		if err != nil {
			return err
		}
		before, err := takeInventory(ctx, client)
		if err != nil {
			return err
		}
		defer func() {
			if err := before.restore(ctx, client, a.Timeouts.Deploy.Duration); err != nil && ctx.Err() == nil {
				progress.Note(ctx, "cannot remove everything that the tests left behind: %v", err)
			}
		}()
	}
	release := m.Adopt(deploys)
	err := s.driver.Run(ctx, a)
	if releaseErr := release(ctx); err == nil && ctx.Err() == nil {
		return releaseErr
	}
	return err
}

// neverDeployed has a line for each image that the suite's tests were to deploy, and passed without.
func (s *suiteRun) neverDeployed(verified []string) (lines []string) {
	specs := s.results.merged()
	if report.AnyFailed(specs) || !slices.ContainsFunc(specs, func(spec report.Spec) bool { return spec.State != report.SpecSkipped }) {
		return nil
	}
	for _, image := range s.env.Workspace.Config.Suites[s.name].Deploys {
		if !slices.Contains(verified, image) {
			lines = append(lines, fmt.Sprintf("no pod ran image %q, which the suite lists under deploys; if the tests do not build and load it, pass them $(image:%s)", image, image))
		}
	}
	return lines
}

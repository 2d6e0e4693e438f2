package testenv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
)

// Install describes one of the components under the suite's installs, as a user might vary it.
// It is installed as shipped: the runner changes its images, but no probe.
type Install struct {
	Component string
	// Method is "kustomize" or "helm". A component that lacks it is installed by the other.
	Method string
	// Earlier takes the manifests and images of EarlierRelease in place of the code under test.
	Earlier bool
	// Force takes fields and objects from their other owners.
	Force bool
	// NoWait, for Helm, runs the hooks while the workloads roll out, as Helm does without --wait.
	NoWait bool
	// Values, for Helm, go over all others but the images.
	Values map[string]any
	// Patches, for kustomize, are strategic merge patches.
	Patches []string
	// Without, for kustomize, lists paths to leave out of the kustomizations' resources.
	Without []string
}

// EarlierRelease returns the version that --upgrade-from names, or "".
func EarlierRelease() string {
	if installs := session.Current().Installs; installs != nil && installs.Earlier != nil {
		return installs.Earlier.Workspace.Subject.Version
	}
	return ""
}

// Note adds a line, such as a measurement, to the running spec's message in the report.
func Note(format string, args ...any) { session.Note(fmt.Sprintf(format, args...)) }

// Install installs a component or upgrades it, and returns once only its new pods are left and
// their webhooks answer. That disturbs every other spec, so only a Serial one may call it.
func (c *Cluster) Install(ctx context.Context, install Install) {
	ginkgo.GinkgoHelper()
	if err := c.TryInstall(ctx, install); err != nil {
		c.failWithEvidence(ctx, fmt.Sprintf("cannot install by %s: %v", install.Method, err))
	}
}

// TryInstall is Install for a spec that is about whether that works.
func (c *Cluster) TryInstall(ctx context.Context, install Install) error {
	ginkgo.GinkgoHelper()
	manifests, err := manifest.Render(ctx, install.request(installsFor(install.Component)))
	if err != nil {
		return errors.New(explain(err))
	}
	c.monitor(ctx, install.Component, nil)
	result, err := deploy.Install(withGracePeriod(ctx), c.kube, manifests, session.Current().Timeouts.Deploy.Duration, deploy.Options{NoWait: install.NoWait})
	if err != nil {
		return errors.New(explain(err))
	}
	// An earlier release's crash would not be the change's fault.
	if !install.Earlier {
		c.monitor(ctx, install.Component, result.Pods)
	}
	return nil
}

// monitor makes the workloads of pods the component's controllers, which must stay up.
func (c *Cluster) monitor(ctx context.Context, component string, ready []*corev1.Pod) {
	ginkgo.GinkgoHelper()
	must(session.Current().Monitors.Watch(ctx, c.Name, component, ready), "monitor component %s", component)
}

// HelmTest runs the tests of a component's release, as "helm test" would, and fails the spec if one
// fails. It returns how many the chart has. Only a Serial spec may call it.
func (c *Cluster) HelmTest(ctx context.Context, component string) int {
	ginkgo.GinkgoHelper()
	installsFor(component)
	tests, err := deploy.TestRelease(withGracePeriod(ctx), c.kube, component, session.Current().Timeouts.Deploy.Duration)
	if err != nil {
		c.failWithEvidence(ctx, explain(err))
	}
	return tests
}

// Uninstall removes a component, if it is installed, as "helm uninstall" or "kubectl delete -k"
// would, and waits until its objects are gone. Only a Serial spec may call it.
func (c *Cluster) Uninstall(ctx context.Context, component string) {
	ginkgo.GinkgoHelper()
	installsFor(component)
	c.monitor(ctx, component, nil)
	if err := deploy.Uninstall(ctx, c.kube, component, session.Current().Timeouts.Deploy.Duration); err != nil {
		c.failWithEvidence(ctx, explain(err))
	}
}

func (c *Cluster) failWithEvidence(ctx context.Context, message string) {
	ginkgo.GinkgoHelper()
	(&Namespace{Name: metav1.NamespaceDefault, Cluster: c}).saveEvidence(ctx)
	ginkgo.Fail(message)
}

// installsFor fails the spec unless it may install and remove the component.
func installsFor(component string) *session.Installs {
	ginkgo.GinkgoHelper()
	s := session.Current()
	if s.Installs == nil || !slices.Contains(s.Installs.Current.Workspace.Config.Suites[s.Suite].Installs, component) {
		ginkgo.Fail(fmt.Sprintf("this suite cannot install %q: add it to the suite's installs in the config", component))
	}
	if !ginkgo.CurrentSpecReport().IsSerial {
		ginkgo.Fail("a spec that installs or removes a component must be Serial")
	}
	return s.Installs
}

func (i Install) request(installs *session.Installs) manifest.Request {
	ginkgo.GinkgoHelper()
	if !slices.Contains(manifest.Methods(), i.Method) {
		ginkgo.Fail(fmt.Sprintf("the method %q is neither %s", i.Method, strings.Join(manifest.Methods(), " nor ")))
	}
	release := installs.Current
	if i.Earlier {
		if installs.Earlier == nil {
			ginkgo.Fail("this run has no earlier release: pass --upgrade-from, or skip the spec when EarlierRelease names no release")
		}
		release = *installs.Earlier
	}
	workspace, cfg := *release.Workspace, *release.Workspace.Config
	cfg.Components = maps.Clone(cfg.Components)
	cfg.Components[i.Component] = i.vary(cfg.Components[i.Component], installs.Values)
	workspace.Config = &cfg
	return manifest.Request{
		Workspace: &workspace, Component: i.Component, Offline: installs.Offline, Images: release.Images,
		Install: i.Method, AsShipped: true, Force: i.Force, Variant: true, Preloaded: installs.Preloaded,
		Values: helm.Overrides{Kubernetes: installs.Values.Kubernetes},
	}
}

// vary returns a changed copy of a component.
func (i Install) vary(component config.Component, user helm.Overrides) config.Component {
	ginkgo.GinkgoHelper()
	// The run has checked that each image reaches the plain component. A variant may leave some out.
	component.Images, component.OptionalImages = nil, slices.Concat(component.Images, component.OptionalImages)
	if component.Helm != nil {
		if !manifest.TakesUserValues(component) {
			user = helm.Overrides{}
		}
		helm := *component.Helm
		values, err := user.Over(manifest.ConfigValues(&helm))
		must(err, "read --set and --values")
		helm.Values, helm.MoreValues = values, []config.MoreValues{{Values: i.Values}}
		component.Helm = &helm
	}
	if component.Kustomize != nil {
		kustomize := *component.Kustomize
		for _, patch := range i.Patches {
			kustomize.Patches = append(slices.Clip(kustomize.Patches), config.Patch{Patch: patch})
		}
		for _, path := range i.Without {
			kustomize.Without = append(slices.Clip(kustomize.Without), config.Path(path))
		}
		component.Kustomize = &kustomize
	}
	return component
}

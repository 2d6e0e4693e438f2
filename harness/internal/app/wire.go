package app

import (
	"context"
	"path/filepath"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/image/store"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/monitor"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/chainsaw"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/command"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/ginkgo"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/gotest"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/target/existing"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind"
)

// suiteRunner has a driver for each kind of suite.
var suiteRunner = suite.Runner{command.Driver{}, gotest.Driver{}, chainsaw.Driver{}, resilience.Driver{}, ginkgo.Driver{}}

// Planner plans from real sources and the suites that are compiled into this program.
var Planner = plan.Planner{
	Resolve: source.Resolve,
	ListSpecs: func(ctx context.Context, workspace *source.Workspace, suites []string, filter plan.Filter) ([]report.Spec, error) {
		return suiteRunner.List(ctx, workspace, suite.Options{Suites: suites, Focus: filter.Focus, LabelFilter: filter.LabelFilter, Args: filter.Args})
	},
	ListGroups: func(ctx context.Context, workspace *source.Workspace, suites []string, filter plan.Filter) ([][]report.Spec, error) {
		return suiteRunner.ListGroups(ctx, workspace, suite.Options{Suites: suites, Focus: filter.Focus, LabelFilter: filter.LabelFilter, Args: filter.Args})
	},
}

// wire opens the engine and the layer store, and returns the parts of a run.
func (o Options) wire(ctx context.Context, p *plan.Plan, lifetime kind.Lifetime, note func(topic, text string)) (run.Parts, error) {
	timeouts := p.Timeouts()
	parts := run.Parts{
		Installer: installer{p},
		Monitors:  monitor.NewGroup(timeouts),
		Suites:    run.Suites{Run: suiteRunner.Run, Skip: suiteRunner.SkipAfterFailure},
	}
	if len(p.Clusters) == 0 {
		return parts, nil
	}
	// For an existing cluster, only a Dockerfile needs an engine.
	docker, noEngine := engine.ConnectWithin(ctx, timeouts.Engine.Duration)
	if noEngine != nil && o.Kubeconfig == "" {
		return parts, noEngine
	}
	layers, err := openStore(o.Source.CacheDir)
	if err != nil {
		return parts, err
	}
	var shared *unpacked.Store
	if o.Kubeconfig == "" {
		if shared, err = openUnpacked(docker, o.Source.CacheDir); err != nil {
			return parts, err
		}
	}
	parts.NewBuilder = func(options build.Options) run.Builder {
		options.Store, options.Engine, options.NoEngine, options.MayLackNetwork = layers, docker, noEngine, !InCI()
		return build.New(options)
	}
	parts.Cleanup = func(ctx context.Context) error {
		if docker != nil && docker.Lost() != nil {
			cachedir.KeepOwnTemp()
		}
		defer layers.Release()
		trimStores(ctx, docker, layers, shared, o.StoreLimit, timeouts.Teardown.Duration, func(text string) { note("teardown", text) })
		return nil
	}
	parts.Temporary = lifetime == kind.Temporary
	sweep := func(ctx context.Context) { sweep(ctx, docker, o.Source.CacheDir, timeouts, note) }
	if o.Kubeconfig != "" {
		sweep(ctx)
		parts.Target = existing.New(o.Kubeconfig, lifetime != kind.Temporary)
	} else {
		parts.Target = kind.New(docker, layers, kind.Options{Name: o.Cluster, Lifetime: lifetime, DiskBudget: o.DiskBudget, Layers: shared, Sweep: sweep, Flags: o.Flags, KeepFailed: o.KeepFailed})
	}
	return parts, nil
}

// installer is a run.Installer.
type installer struct{ *plan.Plan }

func (i installer) Install(ctx context.Context, c *kube.Client, manifests *manifest.Set) (deploy.Result, error) {
	return deploy.Install(ctx, c, manifests, i.Timeouts().Deploy.Duration, deploy.Options{AsWritten: i.Request.AsWritten, NoCache: i.Request.NoCache})
}

func (i installer) Unneeded(ctx context.Context, c *kube.Client, needed, unwanted []string) (unneeded []string, err error) {
	err = i.Timeouts().Cluster.Within(ctx, "cluster", "listing the installed components", func(ctx context.Context) (err error) {
		unneeded, err = deploy.Unneeded(ctx, c, i.Workspace, needed, unwanted...)
		return err
	})
	return unneeded, err
}

func (i installer) Remove(ctx context.Context, c *kube.Client, components []string) error {
	return deploy.Remove(ctx, c, components, i.Timeouts().Deploy.Duration)
}

// Connect opens the engine and the layer store.
func Connect(ctx context.Context, cacheDir string) (*engine.Engine, *store.Store, error) {
	docker, err := engine.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	layers, err := openStore(cacheDir)
	return docker, layers, err
}

func openStore(cacheDir string) (*store.Store, error) {
	return store.Open(filepath.Join(cacheDir, "store"))
}

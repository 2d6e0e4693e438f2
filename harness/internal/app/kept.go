package app

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
	"github.com/trainyard-ci/trainyard/harness/internal/target"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/logs"
)

// FindKept returns the name of the cluster that was kept for the options' folder, and the flags that it
// was set up with. The name is "" if there is none. With onlyOurs, somebody else's does not count.
func FindKept(ctx context.Context, o Options, onlyOurs bool) (name string, flags map[string][]string, err error) {
	// Most folders have none, and a mistake in their command line must not wait for the engine.
	if len(kind.Claimed(cluster.Provenances(o.Source.CacheDir), o.Source, o.Cluster)) == 0 {
		return "", nil, nil
	}
	_, manager, err := o.connectManager(ctx)
	if err != nil {
		return "", nil, err
	}
	existing, err := manager.List(ctx)
	if err != nil {
		return "", nil, err
	}
	provenances := map[string]cluster.Provenance{}
	for _, listed := range existing {
		if !listed.Adopted || !onlyOurs {
			provenances[listed.Name] = listed.Provenance
		}
	}
	chosen, err := kind.Choose(provenances, o.Source, o.Cluster)
	return chosen.Main, chosen.Flags, err
}

// MayHoldCodeUnderTest reports whether an image is built from the code under test, or the config cannot be read.
func MayHoldCodeUnderTest(o Options, image string) bool {
	c, err := o.Source.Config()
	return err != nil || build.HoldsCodeUnderTest(c, image)
}

func (o Options) connectManager(ctx context.Context) (*engine.Engine, *cluster.Manager, error) {
	docker, err := engine.ConnectWithin(ctx, timeoutsOf(o.Source).Engine.Duration)
	if err != nil {
		return nil, nil, err
	}
	return docker, cluster.NewManager(docker, o.Source.CacheDir), nil
}

// Kubeconfig returns the running cluster that goes with the options.
func Kubeconfig(ctx context.Context, o Options) (kept target.Kept, err error) {
	if o.Kubeconfig != "" {
		return target.Kept{Kubeconfig: o.Kubeconfig}, nil
	}
	if kept.Name = o.Cluster; kept.Name == "" {
		workspace, err := source.Resolve(ctx, o.Source)
		if err != nil {
			return kept, err
		}
		kept.Name = kind.KeptNames(workspace, "")[0]
	}
	_, manager, err := o.connectManager(ctx)
	if err != nil {
		return kept, err
	}
	err = timeoutsOf(o.Source).Cluster.Within(ctx, "cluster", "finding cluster "+kept.Name, func(ctx context.Context) error {
		found, err := manager.Find(ctx, kept.Name)
		if err == nil {
			kept.Kubeconfig = found.Kubeconfig
		}
		return err
	})
	if errors.Is(err, cluster.ErrNotFound) {
		return kept, fault.Usage("there is no cluster %s", kept.Name).WithFix("Run e2e-runner up first. To list the clusters, run e2e-runner status.")
	}
	return kept, err
}

// Logs reads those of the named components' controllers, or else of all that runs have installed.
func Logs(ctx context.Context, o Options, components []string, options logs.Options) error {
	kept, err := Kubeconfig(ctx, o)
	if err != nil {
		return err
	}
	client, err := kube.Connect(kept.Kubeconfig)
	if err != nil {
		return fault.Usage("%w", err)
	}
	var records map[string]record.Record
	if err := timeoutsOf(o.Source).Engine.Within(ctx, "engine", "listing the installed components", func(ctx context.Context) (err error) {
		records, err = record.ReadAll(ctx, client)
		return err
	}); err != nil {
		return err
	}
	installed := slices.Sorted(maps.Keys(records))
	if len(installed) == 0 {
		return fault.Usage("no component is installed on the cluster").WithFix("Run e2e-runner up first.")
	}
	if len(components) == 0 {
		components = installed
	}
	var workloads []logs.Workload
	for _, name := range components {
		if !slices.Contains(installed, name) {
			return fault.Usage("component %q is not installed on the cluster", name).WithFix("The installed components are %s.", strings.Join(installed, ", "))
		}
		for _, id := range slices.Sorted(maps.Keys(records[name].Objects)) {
			if ref := records[name].Objects[id].Ref; resource.IsLongRunning(ref.GroupKind()) {
				workloads = append(workloads, logs.Workload{Component: name, Ref: ref})
			}
		}
	}
	if len(workloads) == 0 {
		return fault.Usage("there is no Deployment, StatefulSet or DaemonSet in %s", strings.Join(components, ", "))
	}
	return logs.Read(ctx, client, workloads, options)
}

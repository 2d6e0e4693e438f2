package kind

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/bootstrap"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/image/load"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/target"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
	"github.com/trainyard-ci/trainyard/harness/internal/tenancy"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/doctor"
)

// kindCluster is one cluster of a run.
type kindCluster struct {
	plan.Cluster
	name string
	// isTakenAsItIs waits for the lock, and says that the cluster is there and will not be recreated.
	isTakenAsItIs func() (bool, error)
	// standIn builds our stand-in for Kind's node image.
	standIn func() (string, error)

	// Acquire sets these, as far as it gets.
	found   *cluster.Cluster
	version string
	host    *host
	watch   *cluster.Watch
	// session is set for a cluster that is somebody else's.
	session *tenancy.Session
	// dismissGuard is set for a cluster that must go when the process does.
	dismissGuard func()

	// death is set by Diagnose if one of the nodes died.
	death error
}

// Acquire creates a cluster, or finds one that fits.
func (t *Target) Acquire(ctx context.Context, planned plan.Cluster) (acquired *target.Cluster, err error) {
	c := t.clusterFor(planned)
	spec, err := t.specOf(c)
	if err != nil {
		return nil, err
	}
	err = t.run.Stage(ctx, "cluster/"+c.Key, func(ctx context.Context, stage *report.Stage) error {
		if err := t.ensure(ctx, c, spec); err != nil {
			return err
		}
		stage.MarkCached(c.found.Reused || c.found.Adopted)
		if t.mustExist(c) || c.found.Adopted {
			if err := t.noteStandIn(ctx, c); err != nil {
				return err
			}
		}
		err := t.timeouts.Cluster.Within(ctx, "cluster", "preparing cluster "+c.name, func(ctx context.Context) (err error) {
			acquired, err = t.prepare(ctx, c)
			return err
		})
		if err == nil && c.found.Adopted {
			err = t.adopt(ctx, c, acquired.Client)
		}
		if err == nil && t.options.Lifetime == Kept && (c.found.Reused || c.found.Adopted) {
			err = t.manager.Remember(ctx, c.found, t.provenance())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// The watch outlasts ctx, since a stage may fail of a death before the engine tells of it.
	c.watch = t.manager.Watch(context.WithoutCancel(ctx), c.name, t.run.Abort)
	return acquired, nil
}

func (t *Target) specOf(c *kindCluster) (cluster.Spec, error) {
	spec := cluster.Spec{
		Name: c.name, NodeImage: c.NodeImage, Workers: c.Workers, Kind: c.Kind, Keep: t.options.keeps(), Shape: configShape(t.plan, c.Cluster),
		Timeout: t.timeouts.Cluster.Duration, PullTimeout: t.timeouts.Build.Duration, CleanupTimeout: t.timeouts.Teardown.Duration,
		Layers: t.options.Layers, OnMountLayers: func(nodeImage string) { t.prefetch.begin(nodeImage, t.loadOptions()) },
	}
	asItIs, err := c.isTakenAsItIs()
	if err != nil || asItIs {
		return spec, err
	}
	needs := Needs(c.Cluster)
	err = cmp.Or(doctor.Address(t.engine.Host(), t.location, needs).Err(), doctor.Platform(t.engine.Arch()).Err(), doctor.Cgroups(t.machine, needs).Err())
	if err == nil && spec.NodeImage == "" {
		spec.NodeImage, err = c.standIn()
	}
	return spec, err
}

func (t *Target) buildNodeImage(ctx context.Context, kubernetes string) (ref string, err error) {
	name := "node-image/" + kubernetes
	err = t.run.Stage(ctx, name, func(ctx context.Context, stage *report.Stage) error {
		return t.timeouts.Build.Within(ctx, "build", name, func(ctx context.Context) (err error) {
			var cached bool
			ref, cached, err = bootstrap.NodeImage(ctx, t.engine, t.store, t.plan.Workspace.CacheDir, bootstrap.NodeOptions{Kubernetes: kubernetes})
			stage.MarkCached(cached)
			return err
		})
	})
	if err == nil {
		t.run.Substituted(nodeStandIn(kubernetes, ref))
	}
	return ref, err
}

func nodeStandIn(kubernetes, used string) report.Substitution {
	published, _, _ := strings.Cut(kindconfig.PublishedImage(kubernetes), "@")
	return report.Substitution{Wanted: published, Used: used}
}

// noteStandIn is for a cluster that is taken as it is, whose nodes an offline run may have made.
func (t *Target) noteStandIn(ctx context.Context, c *kindCluster) error {
	image, _, err := t.engine.Inspect(ctx, c.found.Nodes[0].Image)
	if i := slices.IndexFunc(image.Tags, func(tag string) bool { return strings.HasPrefix(tag, bootstrap.NodeRepository+":") }); i >= 0 {
		t.run.Substituted(nodeStandIn(c.Kubernetes, image.Tags[i]))
	}
	return err
}

func (t *Target) ensure(ctx context.Context, c *kindCluster, spec cluster.Spec) (err error) {
	if t.options.Lifetime == UntilExit {
		if c.dismissGuard, err = t.manager.Guard(c.name); err != nil {
			return err
		}
	}
	if t.mustExist(c) {
		c.found, err = t.find(ctx, c)
	} else {
		c.found, err = t.manager.Ensure(ctx, spec)
	}
	if errors.Is(err, cluster.ErrNotFound) {
		return fault.Usage("there is no cluster %s to test on", c.name).WithFix("Run e2e-runner up first, or e2e-runner run.")
	}
	// A new cluster is the folder's even if the run is cancelled now, so that down can find it.
	if err == nil && !c.found.Reused && !c.found.Adopted {
		build.RememberPulled(t.plan.Workspace.CacheDir, spec.NodeImage)
		err = t.manager.Remember(context.WithoutCancel(ctx), c.found, t.provenance())
	}
	return err
}

func (t *Target) mustExist(c *kindCluster) bool {
	return t.options.Lifetime == Existing && c.Key == config.MainCluster
}

func (t *Target) find(ctx context.Context, c *kindCluster) (found *cluster.Cluster, err error) {
	err = t.timeouts.Cluster.Within(ctx, "cluster", "finding cluster "+c.name, func(ctx context.Context) error {
		found, err = t.manager.Find(ctx, c.name)
		return err
	})
	return found, err
}

// prepare makes a running cluster ready for images and components.
func (t *Target) prepare(ctx context.Context, c *kindCluster) (*target.Cluster, error) {
	client, err := kube.Connect(c.found.Kubeconfig)
	if err != nil {
		return nil, err
	}
	if c.version, err = target.ServerVersion(ctx, client, c.name); err != nil {
		return nil, err
	}
	if err := t.checkRequirements(ctx, c); err != nil {
		return nil, err
	}
	if c.found.Reused {
		if err := suite.RemoveLeftovers(ctx, client); err != nil {
			return nil, err
		}
	}
	podNodes, err := c.found.PodNodes(ctx)
	if err != nil {
		return nil, err
	}
	c.host = newHost(t.engine, client, c.found.Nodes, podNodes, t.loadOptions(), t.prefetch)
	described := session.Cluster{Name: c.name, Kubeconfig: c.found.Kubeconfig, InternalKubeconfig: c.found.InternalKubeconfig, Nodes: engine.NamesOf(podNodes)}
	described.KeepsFailed = t.keepsFailed(c)
	return &target.Cluster{Cluster: described, Client: client, Version: c.version, Exclusive: true, Adopted: c.found.Adopted, Host: c.host}, nil
}

func (t *Target) loadOptions() load.Options {
	return load.Options{Store: t.options.Layers, Budget: t.options.DiskBudget, Stall: t.timeouts.Stall.Duration}
}

func (t *Target) keepsFailed(c *kindCluster) bool { return t.options.KeepFailed && c.found.Kept }

// isAdopted reports whether the user named a cluster that is somebody else's.
func (t *Target) isAdopted(ctx context.Context, c *kindCluster) bool {
	if t.options.Name == "" {
		return false
	}
	found, err := t.find(ctx, c)
	return err == nil && found.Adopted
}

// adopt gives somebody else's Kind cluster the lock and the preflight of an existing one.
func (t *Target) adopt(ctx context.Context, c *kindCluster, client *kube.Client) error {
	if suites := t.plan.SuitesInstallingOn(c.Key); len(suites) > 0 {
		return fault.Usage("suite %s installs and removes components, and cluster %s was not created by Trainyard", suites[0], c.name).
			WithFix("Leave out that suite, or name another cluster with --cluster.")
	}
	if name := config.ResilienceSuite; slices.Contains(t.plan.Suites, name) && t.plan.Workspace.Config.Suites[name].IsResilience(name) && t.plan.Uses(name, c.Key) {
		return fault.Usage("suite %s injects API errors and kills the controller, and cluster %s was not created by Trainyard", name, c.name).
			WithFix("Leave out that suite, or name another cluster with --cluster.")
	}
	drafts, err := t.run.Drafts(ctx, c.Cluster, c.version)
	if err != nil {
		return err
	}
	return target.AwaitLock(ctx, t.timeouts, c.name, func(ctx context.Context) (err error) {
		if c.session, err = tenancy.Begin(ctx, client, drafts); err == nil {
			c.session.OnLost(t.run.Abort)
		}
		return err
	})
}

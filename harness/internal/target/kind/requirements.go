package kind

import (
	"cmp"
	"context"
	"fmt"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
)

// requirement is something that the user has asked of a cluster.
type requirement[T comparable] struct {
	value T
	// origin is the flag or setting that asks, or "" if none does.
	origin string
}

// requirements are what a cluster must meet even if the run does not create it.
type requirements struct {
	kubernetes, nodeImage requirement[string]
	workers               requirement[int]
	kindConfig            bool
}

// configShape returns what the config alone says of a cluster.
func configShape(p *plan.Plan, planned plan.Cluster) cluster.Shape {
	c := p.Workspace.Config
	entry := c.Clusters[planned.Key]
	shape := cluster.Shape{
		Config: c.Name + " " + p.Workspace.ConfigFile, Kubernetes: entry.Kubernetes, NodeImage: entry.NodeImage,
		Workers: *cmp.Or(entry.Workers, new(config.DefaultWorkers)),
	}
	if planned.Kind != nil {
		shape.NodeImage = cmp.Or(shape.NodeImage, planned.Kind.NodeImage)
	}
	if controlPlanes, workers := planned.Kind.CountNodes(); controlPlanes > 0 {
		shape.Workers = workers
	}
	return shape
}

// requirementsOf returns what the flags ask of a cluster, and what the config has come to ask since
// the cluster was made for it. A setting that has not changed asks nothing: a flag may have outranked
// it. Nor does a default, of a cluster that another config made.
func requirementsOf(p *plan.Plan, planned plan.Cluster, found *cluster.Cluster) (r requirements) {
	options := p.Request.ClusterRequest
	now, was := configShape(p, planned), found.Shape
	sameConfig, hasConfig := was.Config == now.Config, was.Config != ""
	asks := func(key string) bool {
		return sameConfig || p.Workspace.Config.HasSetting("clusters", planned.Key, key)
	}
	setting := "clusters." + planned.Key

	switch {
	case options.Kubernetes != "" || options.NodeImage != "":
		r.kubernetes, r.nodeImage = fromFlag("--kubernetes", options.Kubernetes), fromFlag("--node-image", options.NodeImage)
	case now.NodeImage != "":
		if hasConfig && now.NodeImage != was.NodeImage {
			r.nodeImage = requirement[string]{now.NodeImage, setting}
		}
	case now.Kubernetes != "" && asks("kubernetes") && (now.Kubernetes != was.Kubernetes || was.NodeImage != ""):
		r.kubernetes = requirement[string]{now.Kubernetes, setting}
	}
	switch {
	case options.Workers != nil && planned.Key == config.MainCluster:
		r.workers = requirement[int]{*options.Workers, "--workers"}
	case hasConfig && asks("workers") && now.Workers != was.Workers:
		r.workers = requirement[int]{now.Workers, setting}
	}
	r.kindConfig = !found.Adopted && asks("kindConfig")
	return r
}

func fromFlag(name, value string) requirement[string] {
	if value == "" {
		return requirement[string]{}
	}
	return requirement[string]{value, name}
}

// checkRequirements refuses a cluster that is not what the user has asked for.
func (t *Target) checkRequirements(ctx context.Context, c *kindCluster) error {
	wanted := requirementsOf(t.plan, c.Cluster, c.found)
	refuse := func(origin, asked, has string) *fault.Error {
		refusal := fault.Usage("%s asks for %s, but cluster %s has %s", origin, asked, c.name, has)
		if c.found.Adopted {
			return refusal.WithFix("Trainyard did not create this cluster, so it cannot change it. Use another cluster, or change the setting to match this cluster.")
		}
		return refusal.WithFix("Run e2e-runner up --cluster %s with the same flags to recreate it, or change the setting to match the cluster.", t.mainName)
	}
	if image := wanted.nodeImage; image.origin != "" {
		other, err := t.manager.OtherImage(ctx, c.found, image.value)
		if err != nil {
			return err
		}
		if other != "" {
			return refuse(image.origin, "the node image "+image.value, other)
		}
	}
	if version := wanted.kubernetes; version.origin != "" && !kindconfig.IsVersion(c.version, version.value) {
		refusal := refuse(version.origin, "Kubernetes "+version.value, c.version)
		if wanted.nodeImage.origin != "" {
			return refusal.WithFix("The node image decides the version. Leave out --kubernetes or --node-image.")
		}
		return refusal
	}
	if workers := wanted.workers; workers.origin != "" && workers.value != c.found.Workers() {
		return refuse(workers.origin, fmt.Sprintf("%d workers", workers.value), fmt.Sprint(c.found.Workers()))
	}
	if changed := c.found.KindChanges(c.Kind); wanted.kindConfig && changed != "" {
		return fault.Usage("the Kind config has changed in %s since cluster %s was made", changed, c.name).
			WithFix("Run e2e-runner up --cluster %s to recreate it.", t.mainName)
	}
	return nil
}

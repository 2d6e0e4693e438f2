package app

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/target"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
)

// statusTimeout keeps one cluster that hangs from hiding the others.
const statusTimeout = 15 * time.Second

// ClusterStatus describes a cluster. What cannot be told of it is left out.
type ClusterStatus struct {
	Name string `json:"name"`
	// State is running, starting, stopped or unreachable.
	State string `json:"state"`
	// Lifetime is kept, temporary, or adopted for somebody else's cluster.
	Lifetime string `json:"lifetime"`
	// Source is the checkout's folder. A release has none.
	Source     string    `json:"source,omitempty"`
	Project    string    `json:"project,omitempty"`
	Created    time.Time `json:"created,omitzero"`
	Kubernetes string    `json:"kubernetes,omitempty"`
	Nodes      int       `json:"nodes"`
	// DiskBytes and MemoryBytes are for all nodes together.
	DiskBytes   int64                `json:"diskBytes,omitempty"`
	MemoryBytes int64                `json:"memoryBytes,omitempty"`
	Components  []InstalledComponent `json:"components"`
	Kubeconfig  string               `json:"kubeconfig"`
}

// InstalledComponent is one that a run has put on a cluster.
type InstalledComponent struct {
	Name string `json:"name"`
	// Install is the method.
	Install string `json:"install"`
}

// Status describes our clusters, or only the options' with its further ones. It changes nothing.
func Status(ctx context.Context, o Options) ([]ClusterStatus, error) {
	docker, manager, err := o.connectManager(ctx)
	if err != nil {
		return nil, err
	}
	all, err := manager.List(ctx)
	if err != nil {
		return nil, err
	}
	if o.Cluster != "" {
		all = slices.DeleteFunc(all, func(c cluster.Listed) bool { return c.Name != o.Cluster && !strings.HasPrefix(c.Name, o.Cluster+"--") })
		if len(all) == 0 {
			return nil, fault.Usage("there is no cluster %s that Trainyard created or has used", o.Cluster).WithFix("To list all clusters, leave out --cluster.")
		}
	}
	statuses := make([]ClusterStatus, len(all))
	var asking sync.WaitGroup
	for i, c := range all {
		asking.Go(func() { statuses[i] = statusOf(ctx, docker, c) })
	}
	asking.Wait()
	return statuses, ctx.Err()
}

func statusOf(ctx context.Context, docker *engine.Engine, c cluster.Listed) ClusterStatus {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	origin := c.Provenance.Origin
	s := ClusterStatus{
		Name: c.Name, State: "running", Lifetime: "temporary", Source: origin.Dir, Project: strings.TrimSpace(origin.Project + " " + origin.Release),
		Created: c.Created, Nodes: len(c.Nodes), Components: []InstalledComponent{}, Kubeconfig: c.Kubeconfig,
	}
	if c.Adopted {
		s.Lifetime = "adopted"
	} else if c.Kept {
		s.Lifetime = "kept"
	}
	if slices.ContainsFunc(c.Nodes, func(node engine.Node) bool { return !node.Running }) {
		s.State = "stopped"
		return s
	}
	if !c.Ready {
		s.State = "starting"
		return s
	}
	var measuring sync.WaitGroup
	var disk, memory int64
	measuring.Go(func() { disk = total(ctx, c.Nodes, docker.NodeDisk) })
	measuring.Go(func() { memory = total(ctx, c.Nodes, docker.Memory) })
	if s.askCluster(ctx) != nil {
		s.State = "unreachable"
	}
	measuring.Wait()
	s.DiskBytes, s.MemoryBytes = disk, memory
	return s
}

// total is 0 unless every node can be measured.
func total(ctx context.Context, nodes []engine.Node, measure func(context.Context, string) (int64, error)) (sum int64) {
	for _, node := range nodes {
		bytes, err := measure(ctx, node.ID)
		if err != nil {
			return 0
		}
		sum += bytes
	}
	return sum
}

func (s *ClusterStatus) askCluster(ctx context.Context) error {
	client, err := kube.Connect(s.Kubeconfig)
	if err != nil {
		return err
	}
	if s.Kubernetes, err = target.ServerVersion(ctx, client, s.Name); err != nil {
		return err
	}
	records, err := record.ReadAll(ctx, client)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		component := InstalledComponent{Name: name, Install: manifest.Kustomize}
		if records[name].Release != nil {
			component.Install = manifest.Helm
		}
		s.Components = append(s.Components, component)
	}
	return err
}

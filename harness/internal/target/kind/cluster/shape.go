package cluster

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
)

// Shape is what a config says of a cluster, before any flag.
type Shape struct {
	// Config tells configs apart.
	Config     string `json:"config"`
	Kubernetes string `json:"kubernetes,omitempty"`
	NodeImage  string `json:"nodeImage,omitempty"`
	Workers    int    `json:"workers"`
}

// Workers counts the nodes that are no control plane.
func (c *Cluster) Workers() (workers int) {
	for _, node := range c.Nodes {
		if node.Role == constants.WorkerNodeRoleValue {
			workers++
		}
	}
	return workers
}

// KindChanges names the keys in which a Kind config differs from the one that a cluster of ours was
// made with. It is empty if there are none.
func (c *Cluster) KindChanges(wanted *kindconfig.File) string {
	return kindconfig.ChangedKeys(c.kind, wanted.OrEmpty())
}

// OtherImage returns the image of a node that does not run ref, or "" if all do. The engine's own
// copy of ref counts. If it has none, the name that the nodes were created with does.
func (m *Manager) OtherImage(ctx context.Context, c *Cluster, ref string) (string, error) {
	wanted, found, err := m.engine.ImageID(ctx, ref)
	if err != nil {
		return "", err
	}
	listing, err := m.onContainers(ctx, c.Nodes, "inspect", "--format", "{{.Image}} {{.Config.Image}}")
	for node := range slices.Chunk(strings.Fields(listing), 2) {
		id, name := node[0], node[len(node)-1]
		switch {
		case id == wanted, "sha256:"+id == wanted, !found && name == ref:
		case name == ref:
			return "an earlier " + name, nil
		default:
			return name, nil
		}
	}
	return "", err
}

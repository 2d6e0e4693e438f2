package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"
)

const (
	clusterLabel = "io.x-k8s.kind.cluster"
	roleLabel    = "io.x-k8s.kind.role"
	kindNetwork  = "kind"
	// MarkDir is where a node has a mount that is named after its mark. Kind takes no labels.
	MarkDir = "/kind/made-by/"
)

// Node is a container of a Kind cluster.
type Node struct {
	ID      string
	Name    string
	Role    string // control-plane, worker or external-load-balancer
	IP      string // reachable from other containers, not always from the host
	Image   string // its image's ID
	Running bool
	Mark    string // see MarkDir
	// Mounts has volumes' names and paths on the engine's machine, by their paths in the node.
	Mounts map[string]string
}

// Nodes lists a Kind cluster's containers, stopped ones too, by name. It is empty if there is no such cluster.
func (e *Engine) Nodes(ctx context.Context, cluster string) ([]Node, error) {
	return e.nodes(ctx, clusterLabel+"="+cluster)
}

// AllNodes is Nodes for every Kind cluster.
func (e *Engine) AllNodes(ctx context.Context) ([]Node, error) { return e.nodes(ctx, clusterLabel) }

func (e *Engine) nodes(ctx context.Context, label string) ([]Node, error) {
	found, err := e.listContainers(ctx, filters.Arg("label", label))
	var nodes []Node
	for _, summary := range found {
		if len(summary.Names) == 0 {
			continue // It is being removed.
		}
		mounts := map[string]string{}
		for _, mount := range summary.Mounts {
			mounts[mount.Destination] = cmp.Or(mount.Name, mount.Source)
		}
		nodes = append(nodes, Node{
			ID: summary.ID, Name: strings.TrimPrefix(summary.Names[0], "/"), Role: summary.Labels[roleLabel],
			IP: addressOf(summary), Image: summary.ImageID, Mounts: mounts, Running: summary.State == container.StateRunning, Mark: markOf(summary),
		})
	}
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, err
}

// RemoveNode removes a node and its files. On Podman, Kind gives a node a named volume, which would stay.
func (e *Engine) RemoveNode(ctx context.Context, node Node) error {
	if err := e.RemoveContainer(ctx, node.ID); err != nil || !e.podman {
		return err
	}
	listed, err := e.api.VolumeList(ctx, volume.ListOptions{Filters: filters.NewArgs(filters.Arg("label", node.Name+"=true"))})
	err = failed(ctx, err, "list volumes")
	for _, found := range listed.Volumes {
		_, removal := e.RemoveVolume(ctx, found.Name)
		err = errors.Join(err, removal)
	}
	return err
}

// NamesOf returns the nodes' names.
func NamesOf(nodes []Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

func markOf(summary container.Summary) string {
	for _, mount := range summary.Mounts {
		if mark, found := strings.CutPrefix(mount.Destination, MarkDir); found {
			return mark
		}
	}
	return ""
}

func addressOf(summary container.Summary) (ip string) {
	if summary.NetworkSettings == nil {
		return ""
	}
	for name, network := range summary.NetworkSettings.Networks {
		if ip == "" || name == kindNetwork {
			ip = network.IPAddress
		}
	}
	return ip
}

// listContainers returns the containers that pass all the filters, stopped ones too.
func (e *Engine) listContainers(ctx context.Context, filter ...filters.KeyValuePair) ([]container.Summary, error) {
	found, err := e.api.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filter...)})
	return found, failed(ctx, err, "list containers")
}

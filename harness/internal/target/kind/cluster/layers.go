package cluster

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const (
	snapshotsDir        = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots"
	snapshotterVariable = "KIND_EXPERIMENTAL_CONTAINERD_SNAPSHOTTER"
)

// prepareLayers records the store that the new nodes will mount. A cluster works without one.
func prepareLayers(ctx context.Context, s *state, spec Spec) {
	if spec.Layers == nil {
		return
	}
	// Trimming looks for links in a node's own /var volume, and would take layers that such a node uses.
	if mountsOver(s.record.Kind, snapshotsDir) {
		progress.Note(ctx, "images will be copied into each node, since the Kind config has a mount over containerd's snapshots")
		return
	}
	volume, err := spec.Layers.Prepare(ctx, s.record.NodeImageID)
	if err != nil {
		progress.Note(ctx, "images will be copied into each node, since nodes cannot share one store of image layers: %v", err)
		return
	}
	if s.record.LayersID, s.record.LayersPath = volume.ID, volume.Path; spec.OnMountLayers != nil && !mayMoveSnapshots(s.record.Kind) {
		spec.OnMountLayers(s.record.NodeImageID)
	}
}

// mountsOver tells if any node has a mount at a path or above it.
func mountsOver(config v1alpha4.Cluster, target string) bool {
	return slices.ContainsFunc(config.Nodes, func(node v1alpha4.Node) bool {
		return slices.ContainsFunc(node.ExtraMounts, func(mount v1alpha4.Mount) bool {
			return strings.HasPrefix(target+"/", path.Clean(mount.ContainerPath)+"/")
		})
	})
}

// mayMoveSnapshots tells if nodes may get another snapshotter or root than their image has. Only a
// running node can then say whether it links.
func mayMoveSnapshots(config v1alpha4.Cluster) bool {
	patches := strings.Join(slices.Concat(config.ContainerdConfigPatches, config.ContainerdConfigPatchesJSON6902), "\n")
	return strings.Contains(patches, "snapshotter") || strings.Contains(patches, "root") ||
		mountsOver(config, "/etc/containerd/config.toml") || os.Getenv(snapshotterVariable) != ""
}

func mountLayers(node *v1alpha4.Node, wanted record) {
	if wanted.LayersPath != "" {
		node.ExtraMounts = append(node.ExtraMounts, v1alpha4.Mount{HostPath: wanted.LayersPath, ContainerPath: unpacked.Dir, Readonly: true})
	}
}

// lostLayers tells if the store that a cluster mounts has been removed. Docker allows that, since nodes have it by its path.
func lostLayers(ctx context.Context, kept record, spec Spec) (bool, error) {
	if kept.LayersID == "" || spec.Layers == nil {
		return false, nil
	}
	volume, err := spec.Layers.Volume(ctx)
	return volume.ID != kept.LayersID, err
}

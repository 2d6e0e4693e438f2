package kind

import (
	"context"
	"fmt"
	"strings"

	"github.com/docker/go-units"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const (
	// leastForRoot is the free space below which nothing more can start. ext4 counts as free 16 MiB
	// that not even root may use.
	leastForRoot = 32 << 20
	// leastForOthers applies to what is left beside root's reserve.
	leastForOthers = 4 << 20
)

// nodeFolders are where a node keeps images, volumes and logs.
var nodeFolders = []string{"/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"}

// disk is a file system's room, in blocks and inodes.
type disk struct{ free, available, blockSize, freeInodes, inodes int64 }

// stopsEverything ends a run. A file system that makes inodes as it goes counts none.
func (d disk) stopsEverything() bool {
	return d.free*d.blockSize < leastForRoot || d.inodes > 0 && d.freeInodes == 0
}

// stopsSomething only explains a failure, since a run whose pods are root's may do without more.
func (d disk) stopsSomething() bool {
	return d.stopsEverything() || d.available*d.blockSize < leastForOthers
}

// FullDisk measures in the nodes. Kind turns the kubelet's own watch on the disk off, so the cluster
// would only show odd failures.
func (h *host) FullDisk(ctx context.Context, afterFailure bool) error {
	isFull := disk.stopsEverything
	if afterFailure {
		isFull = disk.stopsSomething
	}
	for _, node := range h.podNodes {
		if evidence := h.shortOfDisk(ctx, node, isFull); evidence != "" {
			return fault.Machine("the disk of node %s is full", node.Name).WithEvidence(evidence).
				WithFix("Free some of Docker's disk space: see e2e-runner prune and docker system df.")
		}
	}
	return nil
}

func (h *host) shortOfDisk(ctx context.Context, node engine.Node, isFull func(disk) bool) (evidence string) {
	output, err := h.Exec(ctx, node.ID, nil, append([]string{"stat", "--file-system", "--format=%n %f %a %S %d %c"}, nodeFolders...)...)
	// With no room at all, the engine cannot start even this.
	if err != nil && strings.Contains(err.Error()+fault.Explain(err).Evidence, "no space left on device") {
		return err.Error()
	}
	for line := range strings.Lines(string(output)) {
		var folder string
		var d disk
		if _, err := fmt.Sscan(line, &folder, &d.free, &d.available, &d.blockSize, &d.freeInodes, &d.inodes); err == nil && isFull(d) {
			return fmt.Sprintf("%s has %s and %d inodes free", folder, units.HumanSize(float64(d.available*d.blockSize)), d.freeInodes)
		}
	}
	return ""
}

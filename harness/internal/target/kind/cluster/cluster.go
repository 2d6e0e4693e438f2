// Package cluster creates, finds and deletes Kind clusters, and proves that they work.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

const (
	defaultTimeout = 5 * time.Minute
	// A node's name is a DNS label, of at most 63 characters.
	maxNameLength = 63 - len("-control-plane")
)

// Spec is the cluster that a caller wants.
type Spec struct {
	Name string
	// NodeImage is pulled if the engine doesn't have it.
	NodeImage string
	// Workers counts the nodes beside the control plane, which takes pods too.
	Workers int
	// Kind, if set, is combined with our own settings. Workers must agree with the nodes that it lists.
	Kind *kindconfig.File
	// Timeout limits creating the cluster and waiting for it, but not the pull. Zero means five minutes.
	Timeout time.Duration
	// PullTimeout limits pulling the node image, and CleanupTimeout the removal of a cluster whose
	// creation failed. Zero means five minutes.
	PullTimeout, CleanupTimeout time.Duration
	// Keep marks a cluster as meant to outlive this process. It stays marked.
	Keep bool
	// Layers, if set, is mounted in new nodes where the engine allows. OnMountLayers, if set, is then
	// called before they start, unless the Kind config may keep them from linking to it.
	Layers        *unpacked.Store
	OnMountLayers func(nodeImageID string)
	// Shape is stored with a cluster of ours, for a later run to tell what the config has changed.
	Shape Shape
}

// Cluster is a running Kind cluster.
type Cluster struct {
	Name string
	// Kubeconfig is the path of a private kubeconfig for use on this machine.
	Kubeconfig string
	// InternalKubeconfig is the path of one for use in another cluster's pods.
	InternalKubeconfig string
	Nodes              []engine.Node
	// Reused is set if the cluster is ours and was already there.
	Reused bool
	// Adopted is set if the cluster is somebody else's.
	Adopted bool
	// Kept is set if the cluster is ours and was ever asked for with Keep.
	Kept bool
	// Shape is that of the last Spec that Ensure met. It is zero for an adopted cluster.
	Shape Shape

	kind v1alpha4.Cluster
}

// PodNodes returns the nodes on which a pod without tolerations can be scheduled.
func (c *Cluster) PodNodes(ctx context.Context) ([]engine.Node, error) {
	client, err := kube.Connect(c.Kubeconfig)
	if err != nil {
		return nil, err
	}
	list, err := client.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fault.Machine("listing the nodes of cluster %s: %w", c.Name, err)
	}
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(container engine.Node) bool {
		return !slices.ContainsFunc(list.Items, func(node corev1.Node) bool {
			return node.Name == container.Name && TakesPods(node)
		})
	}), nil
}

// TakesPods says that a pod with no tolerations can be scheduled on the node.
func TakesPods(node corev1.Node) bool {
	return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		passing := taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
		return !passing && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
}

var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)

func validateName(name string) error {
	if !namePattern.MatchString(name) || len(name) > maxNameLength {
		return fault.Usage("%q is not a cluster name", name).WithFix(
			"Use up to %d lower-case letters, digits, dots and dashes, with a letter or digit at each end.", maxNameLength)
	}
	return nil
}

func (s Spec) validate() error {
	if s.Workers < 0 || s.Workers > kindconfig.MaxWorkers {
		return fault.Usage("a cluster has 0 to %d workers, not %d", kindconfig.MaxWorkers, s.Workers)
	}
	return validateName(s.Name)
}

func (s Spec) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(s.Timeout, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
}

func (m *Manager) cleanupContext(ctx context.Context, spec Spec) (context.Context, context.CancelFunc) {
	return m.engine.CleanupContext(ctx, cmp.Or(spec.CleanupTimeout, defaultTimeout))
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("not ready after %s", time.Duration(e)) }

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

const (
	pollInterval = 200 * time.Millisecond
	// checkTimeout keeps a request to a node that is starting or stuck from using up the whole wait.
	checkTimeout = 20 * time.Second
)

// waitUntilWorking probes the network once for each start of the nodes. After that it is enough
// that the API server reports the nodes and DNS as ready.
func (m *Manager) waitUntilWorking(ctx context.Context, s *state) error {
	started, verified, err := m.startTimes(ctx, s)
	if err != nil {
		return err
	}
	if !verified {
		if err := m.writeKubeconfigs(ctx, s); err != nil {
			return err
		}
	}
	cluster := s.cluster()
	client, err := kube.Connect(cluster.Kubeconfig)
	if err != nil {
		return err
	}
	wait := m.waitForNetwork
	if kindconfig.LeftOut(cluster.kind.Networking) != "" {
		wait = m.waitUntilRegistered
	}
	if err := wait(ctx, client.Typed, cluster, verified); err != nil {
		return fmt.Errorf("cluster %s: %w", s.name, err)
	}
	return replaceFile(s.dir.readyStamp(), s.readyStampFor(started))
}

func (m *Manager) waitForNetwork(ctx context.Context, client kubernetes.Interface, cluster *Cluster, verified bool) error {
	if !verified {
		progress.Note(ctx, "checking nodes, DNS and pod traffic")
	}
	err := waitFor(ctx, func(ctx context.Context) error { return nodesReady(ctx, client, cluster.Nodes) })
	if err == nil && !verified {
		err = m.probeNetwork(ctx, client, cluster)
	}
	if err == nil {
		err = waitFor(ctx, func(ctx context.Context) error { return dnsReady(ctx, client) })
	}
	return err
}

// waitFor repeats check until it passes. When time runs out, the error says what last stood in the way.
func waitFor(ctx context.Context, check func(context.Context) error) error {
	var lastErr error
	for {
		checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
		err := check(checkCtx)
		cancel()
		if err == nil {
			return nil
		}
		if lastErr == nil || ctx.Err() == nil {
			lastErr = err
		}
		if !retry.Pause(ctx, pollInterval) {
			err := context.Cause(ctx)
			if errors.As(err, new(timeoutError)) {
				return fault.Machine("%w: %s", err, lastErr.Error()).WithEvidence(fault.Explain(lastErr).Evidence)
			}
			return err
		}
	}
}

func nodesReady(ctx context.Context, client kubernetes.Interface, containers []engine.Node) error {
	for _, container := range containers {
		node, err := client.CoreV1().Nodes().Get(ctx, container.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		at := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
		if at < 0 {
			return fmt.Errorf("node %s has reported no status", node.Name)
		}
		if ready := node.Status.Conditions[at]; ready.Status != corev1.ConditionTrue {
			return fmt.Errorf("node %s is not Ready: %s", node.Name, ready.Message)
		}
	}
	return nil
}

func dnsReady(ctx context.Context, client kubernetes.Interface) error {
	dns, err := client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	if err == nil && dns.Status.ReadyReplicas == 0 {
		return errors.New("no CoreDNS pod is ready")
	}
	return err
}

package cluster

import (
	"context"
	"net"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/cluster/constants"
	"sigs.k8s.io/kind/pkg/log"

	"github.com/trainyard-ci/trainyard/harness/internal/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const apiServerPort = "6443"

// state is what the engine and our files say about a cluster. It holds while the name is locked.
type state struct {
	name   string
	home   home
	record record
	nodes  []engine.Node
}

func (s *state) ours() bool { return s.record.owns(s.nodes) }

func (s *state) cluster() *Cluster {
	return &Cluster{
		Name: s.name, Kubeconfig: s.home.kubeconfig(), InternalKubeconfig: s.home.internalKubeconfig(),
		Nodes: slices.DeleteFunc(slices.Clone(s.nodes), func(node engine.Node) bool {
			return node.Role == constants.ExternalLoadBalancerNodeRoleValue
		}),
		Adopted: !s.ours(), Kept: s.ours() && s.record.Keep,
	}
}

func (s *state) stopped() []engine.Node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(node engine.Node) bool { return node.Running })
}

func (s *state) requireRunning() error {
	var names []string
	for _, node := range s.stopped() {
		names = append(names, node.Name)
	}
	if len(names) == 0 {
		return nil
	}
	err := fault.Machine("cluster %s has stopped nodes: %s", s.name, strings.Join(names, ", "))
	if s.ours() {
		return err.WithFix("Start it again with: e2e-runner up --cluster %s", s.name)
	}
	return err.WithFix("Start them with: docker start %s", strings.Join(names, " "))
}

func (s *state) controlPlane() (engine.Node, error) {
	for _, node := range s.nodes {
		if node.Role == constants.ControlPlaneNodeRoleValue {
			return node, nil
		}
	}
	return engine.Node{}, fault.Machine("cluster %s has no control plane", s.name)
}

// boots names the nodes' current runs, and tells if the cluster was proven to work during them.
func (s *state) boots(ctx context.Context) (boots string, proven bool, err error) {
	if boots, err = startTimes(ctx, s.nodes); err != nil {
		return "", false, err
	}
	proof, proofErr := os.ReadFile(s.home.proof())
	_, kubeconfigErr := os.Stat(s.home.kubeconfig())
	return boots, proofErr == nil && kubeconfigErr == nil && string(proof) == boots, nil
}

func (s *state) writeKubeconfigs() error {
	controlPlane, err := s.controlPlane()
	if err != nil {
		return err
	}
	external, err := newProvider(log.NoopLogger{}).KubeConfig(s.name, false)
	if err != nil {
		return fault.Machine("reading the kubeconfig of cluster %s: %w", s.name, err).WithEvidence(kindOutput(err))
	}
	config, err := clientcmd.Load([]byte(external))
	if err != nil {
		return err
	}
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + net.JoinHostPort(controlPlane.IP, apiServerPort)
	}
	internal, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	if err := replaceFile(s.home.internalKubeconfig(), internal); err != nil {
		return err
	}
	return replaceFile(s.home.kubeconfig(), []byte(external))
}

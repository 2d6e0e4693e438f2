package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const apiServerPort = "6443"

// state is what the engine and our files say about a cluster. It holds while the name is locked.
type state struct {
	name   string
	dir    stateDir
	record record
	mark   string
	nodes  []engine.Node
}

func (s *state) ours() bool { return s.record.owns(s.nodes) || allHaveMark(s.nodes, s.mark) }

// mayBeKept gives the benefit of the doubt to a cluster whose record is damaged. The record is
// written before the mark.
func (s *state) mayBeKept() bool {
	return s.record.Keep && s.record.Finished || s.record.isEmpty() && s.mark != ""
}

func (s *state) cluster() *Cluster {
	c := &Cluster{
		Name: s.name, Kubeconfig: s.dir.kubeconfig(), InternalKubeconfig: s.dir.internalKubeconfig(),
		Nodes: slices.DeleteFunc(slices.Clone(s.nodes), func(node engine.Node) bool {
			return node.Role == constants.ExternalLoadBalancerNodeRoleValue
		}),
		Adopted: !s.ours(), Kept: s.ours() && (s.record.Keep || s.mayBeKept()),
	}
	if !c.Adopted {
		c.Shape, c.kind = s.record.Shape, s.record.Kind
	}
	return c
}

func (s *state) stopped() []engine.Node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(node engine.Node) bool { return node.Running })
}

func (m *Manager) requireRunning(s *state) error {
	names := engine.NamesOf(s.stopped())
	if len(names) == 0 {
		return nil
	}
	err := fault.Machine("cluster %s has stopped nodes: %s", s.name, strings.Join(names, ", "))
	if s.ours() {
		return err.WithFix("Start it again with: e2e-runner up --cluster %s", s.name)
	}
	return err.WithFix("Start them with: %s start %s", m.engine.Program(), strings.Join(names, " "))
}

func (s *state) controlPlane() (engine.Node, error) {
	for _, node := range s.nodes {
		if node.Role == constants.ControlPlaneNodeRoleValue {
			return node, nil
		}
	}
	return engine.Node{}, fault.Machine("cluster %s has no control plane", s.name)
}

// startTimes names the nodes' current runs, and tells if the cluster was seen to work during them.
func (m *Manager) startTimes(ctx context.Context, s *state) (started string, verified bool, err error) {
	if started, err = m.onContainers(ctx, s.nodes, "inspect", "--format", "{{.Id}} {{.State.StartedAt}}"); err != nil {
		return "", false, err
	}
	stamp, _ := os.ReadFile(s.dir.readyStamp())
	return started, bytes.Equal(stamp, s.readyStampFor(started)), nil
}

// readyStampFor covers the kubeconfigs, so that one that is damaged or missing is written again.
func (s *state) readyStampFor(started string) []byte {
	external, _ := os.ReadFile(s.dir.kubeconfig())
	internal, _ := os.ReadFile(s.dir.internalKubeconfig())
	return fmt.Appendf(nil, "%s\n%x\n", started, sha256.Sum256(slices.Concat(external, internal)))
}

func (m *Manager) writeKubeconfigs(ctx context.Context, s *state) error {
	controlPlane, err := s.controlPlane()
	if err != nil {
		return err
	}
	external, err := m.readKubeconfig(ctx, s.name)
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
	if err := replaceFile(s.dir.internalKubeconfig(), internal); err != nil {
		return err
	}
	return replaceFile(s.dir.kubeconfig(), []byte(external))
}

package kindconfig

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// Kind checks a config only once it has an engine, and a patch only once the nodes run.

// kindChecker collects what is wrong with a Kind config.
type kindChecker struct{ problems []error }

func (c *kindChecker) require(holds bool, format string, args ...any) {
	if !holds {
		c.problems = append(c.problems, fmt.Errorf(format, args...))
	}
}

func checkKindConfig(settings v1alpha4.Cluster) error {
	c := &kindChecker{}
	c.checkNetworking(settings.Networking)
	c.checkPatches("", settings.KubeadmConfigPatches, settings.KubeadmConfigPatchesJSON6902)
	for i, node := range settings.Nodes {
		c.checkNode(fmt.Sprintf("nodes[%d].", i), node)
	}
	controlPlanes, workers := (&File{Settings: settings}).CountNodes()
	c.require(controlPlanes > 0 || workers == 0, "nodes: no node has the role control-plane")
	c.require(workers <= MaxWorkers, "nodes: %d workers are more than the limit of %d", workers, MaxWorkers)
	return errors.Join(c.problems...)
}

func (c *kindChecker) checkNetworking(n v1alpha4.Networking) {
	c.require(slices.Contains([]v1alpha4.ProxyMode{"", v1alpha4.IPTablesProxyMode, v1alpha4.IPVSProxyMode, v1alpha4.NFTablesProxyMode, noProxy}, n.KubeProxyMode),
		"networking.kubeProxyMode: %q is not iptables, ipvs, nftables or none", n.KubeProxyMode)
	c.require(slices.Contains([]v1alpha4.ClusterIPFamily{"", v1alpha4.IPv4Family, v1alpha4.IPv6Family, v1alpha4.DualStackFamily}, n.IPFamily),
		"networking.ipFamily: %q is not ipv4, ipv6 or dual", n.IPFamily)
	c.checkPort("networking.apiServerPort", n.APIServerPort)
	c.checkSubnets("networking.podSubnet", n.PodSubnet)
	c.checkSubnets("networking.serviceSubnet", n.ServiceSubnet)
}

func (c *kindChecker) checkNode(at string, node v1alpha4.Node) {
	c.require(slices.Contains([]v1alpha4.NodeRole{"", v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole}, node.Role),
		"%srole: %q is not control-plane or worker", at, node.Role)
	_, err := reference.ParseAnyReference(node.Image)
	c.require(node.Image == "" || err == nil, "%simage: %q is not an image reference", at, node.Image)
	for i, mount := range node.ExtraMounts {
		c.require(mount.HostPath != "" && strings.HasPrefix(mount.ContainerPath, "/"),
			"%sextraMounts[%d] needs a hostPath and an absolute containerPath", at, i)
	}
	for i, port := range node.ExtraPortMappings {
		at := fmt.Sprintf("%sextraPortMappings[%d].", at, i)
		c.require(port.ContainerPort > 0, "%scontainerPort is missing", at)
		c.checkPort(at+"containerPort", port.ContainerPort)
		c.checkPort(at+"hostPort", port.HostPort)
		c.require(port.ListenAddress == "" || net.ParseIP(port.ListenAddress) != nil, "%slistenAddress: %q is not an IP address", at, port.ListenAddress)
	}
	c.checkPatches(at, node.KubeadmConfigPatches, node.KubeadmConfigPatchesJSON6902)
}

// checkPort allows -1, which to Kind means that Docker picks one.
func (c *kindChecker) checkPort(at string, port int32) {
	c.require(port >= -1 && port <= 65535, "%s: %d is not a port", at, port)
}

func (c *kindChecker) checkSubnets(at, subnets string) {
	for subnet := range strings.SplitSeq(subnets, ",") {
		_, _, err := net.ParseCIDR(subnet)
		c.require(subnets == "" || err == nil, "%s: %q is not a range such as 10.244.0.0/16", at, subnet)
	}
}

func (c *kindChecker) checkPatches(at string, merges []string, operations []v1alpha4.PatchJSON6902) {
	for i, patch := range merges {
		var target v1alpha4.TypeMeta
		err := yaml.Unmarshal([]byte(patch), &target)
		c.require(err == nil, "%skubeadmConfigPatches[%d]: %w", at, i, err)
		c.require(err != nil || target.Kind != "", "%skubeadmConfigPatches[%d] has no kind, so it would patch nothing", at, i)
	}
	for i, patch := range operations {
		err := yaml.Unmarshal([]byte(patch.Patch), new([]map[string]any))
		c.require(err == nil, "%skubeadmConfigPatchesJSON6902[%d].patch: %w", at, i, err)
	}
}

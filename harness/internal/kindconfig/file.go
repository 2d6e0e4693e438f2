// Package kindconfig reads and checks Kind config files, and knows the Kubernetes versions of node images.
package kindconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// MaxWorkers is the most that a cluster may have.
const MaxWorkers = 32

const maxKindConfigBytes = 256 << 10

var kindConfigType = v1alpha4.TypeMeta{Kind: "Cluster", APIVersion: "kind.x-k8s.io/v1alpha4"}

// File is a user's Kind config file, checked.
type File struct {
	// Settings has no cluster name and no node images, and its host paths are absolute.
	Settings v1alpha4.Cluster
	// NodeImage is the one that the nodes name, if they do.
	NodeImage string
}

// Read reads a Kind config file, whose relative host paths start at dir. It needs no engine.
func Read(file, dir string) (*File, error) {
	k := &File{}
	err := k.parse(file)
	if err == nil {
		err = errors.Join(checkKindConfig(k.Settings), k.takeNodeImage(), k.anchorMounts(dir))
	}
	if err != nil {
		return nil, fault.Usage("Kind config %s: %w", file, err)
	}
	k.Settings.Name = ""
	return k, nil
}

func (k *File) parse(file string) error {
	opened, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	data, err := io.ReadAll(io.LimitReader(opened, maxKindConfigBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxKindConfigBytes {
		return fmt.Errorf("it is larger than the limit of %d KiB", maxKindConfigBytes>>10)
	}
	var found v1alpha4.TypeMeta
	if err := yaml.Unmarshal(data, &found); err != nil {
		return err
	}
	if found != kindConfigType {
		return fmt.Errorf("it must say kind: %s and apiVersion: %s", kindConfigType.Kind, kindConfigType.APIVersion)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&k.Settings); err != nil {
		return err
	}
	var second any
	if err := decoder.Decode(&second); second != nil || err != nil && !errors.Is(err, io.EOF) {
		return errors.New("it has a second YAML document")
	}
	return nil
}

func (k *File) takeNodeImage() error {
	for i, node := range k.Settings.Nodes {
		if i > 0 && node.Image != k.NodeImage {
			return fmt.Errorf("nodes[%d] has the image %q and nodes[0] has %q, but all nodes must have the same", i, node.Image, k.NodeImage)
		}
		k.NodeImage, k.Settings.Nodes[i].Image = node.Image, ""
	}
	return nil
}

// anchorMounts leaves absolute paths unchecked, since they may be in the engine's VM.
func (k *File) anchorMounts(dir string) error {
	for i, node := range k.Settings.Nodes {
		for j, mount := range node.ExtraMounts {
			if filepath.IsAbs(mount.HostPath) {
				continue
			}
			node.ExtraMounts[j].HostPath = filepath.Join(dir, mount.HostPath)
			// Docker would create what is missing, as root and in the user's source tree.
			if _, err := os.Stat(node.ExtraMounts[j].HostPath); err != nil {
				return fmt.Errorf("nodes[%d].extraMounts[%d].hostPath: %w", i, j, err)
			}
		}
	}
	return nil
}

// CountNodes returns how many nodes of each role the file lists. A nil config lists none.
func (k *File) CountNodes() (controlPlanes, workers int) {
	nodes := k.OrEmpty().Nodes
	for _, node := range nodes {
		if node.Role == v1alpha4.WorkerRole {
			workers++
		}
	}
	return len(nodes) - workers, workers
}

// FitsStandIn returns what in the config a node image of our own cannot do, or nil.
func (k *File) FitsStandIn() error {
	if controlPlanes, _ := k.CountNodes(); controlPlanes > 1 {
		return errors.New("several control planes need Kind's load balancer image")
	}
	if family := cmp.Or(k.OrEmpty().Networking.IPFamily, v1alpha4.IPv4Family); family != v1alpha4.IPv4Family {
		return fmt.Errorf("ipFamily %s needs Kind's own node image", family)
	}
	return nil
}

// noProxy is a mode that Kind takes, though it has no constant for it.
const noProxy v1alpha4.ProxyMode = "none"

// LeftOut names the parts of a cluster's network that Kind will not install, or is "".
func LeftOut(network v1alpha4.Networking) string {
	var parts []string
	if network.DisableDefaultCNI {
		parts = append(parts, "the CNI")
	}
	if network.KubeProxyMode == noProxy {
		parts = append(parts, "kube-proxy")
	}
	return strings.Join(parts, " and ")
}

// OrEmpty returns the settings. A nil file has none.
func (k *File) OrEmpty() v1alpha4.Cluster {
	if k == nil {
		return v1alpha4.Cluster{}
	}
	return k.Settings
}

// ChangedKeys names the top-level keys whose values differ. It compares them as YAML, to which an
// empty list and none are the same, as they are to a record.
func ChangedKeys(before, after v1alpha4.Cluster) string {
	var keys []string
	for field := range reflect.TypeFor[v1alpha4.Cluster]().Fields() {
		// Kind's types always marshal.
		was, _ := yaml.Marshal(reflect.ValueOf(before).FieldByIndex(field.Index).Interface())
		is, _ := yaml.Marshal(reflect.ValueOf(after).FieldByIndex(field.Index).Interface())
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && !slices.Equal(was, is) {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ", ")
}

// KeepsAPIServerOnLoopback reports whether the file names a loopback address for the API server.
func (k *File) KeepsAPIServerOnLoopback() bool {
	return net.ParseIP(k.OrEmpty().Networking.APIServerAddress).IsLoopback()
}

// SetsAPIServer reports whether the file chooses the API server's port, or an address beyond loopback.
func (k *File) SetsAPIServer() bool {
	if k == nil {
		return false
	}
	networking := k.Settings.Networking
	return networking.APIServerPort > 0 || net.ParseIP(networking.APIServerAddress).IsGlobalUnicast()
}

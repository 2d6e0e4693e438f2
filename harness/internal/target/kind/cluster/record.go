package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// stateDir is the folder for all that we know about the cluster of one name.
type stateDir string

func (d stateDir) record() string             { return filepath.Join(string(d), "record.json") }
func (d stateDir) kubeconfig() string         { return filepath.Join(string(d), "kubeconfig") }
func (d stateDir) internalKubeconfig() string { return filepath.Join(string(d), "kubeconfig-internal") }

// readyStamp holds the nodes' start times and the kubeconfigs' digest, as of the last time that the cluster was seen to work.
func (d stateDir) readyStamp() string { return filepath.Join(string(d), "proof") }

// inUse is locked, shared, by each live process that has asked for the cluster. A cluster that is
// neither kept nor in use was left by a run that died.
func (d stateDir) inUse() string { return filepath.Join(string(d), "in-use.lock") }

// checkOurs refuses a folder that has files, but none of those that we write first. We would write
// into it, and delete it with the cluster.
func (d stateDir) checkOurs() error {
	entries, _ := os.ReadDir(string(d))
	ours := []string{d.inUse(), d.record(), d.internalKubeconfig(), d.readyStamp()}
	if len(entries) == 0 || d.readMark() != "" || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return slices.Contains(ours, filepath.Join(string(d), strings.TrimSuffix(entry.Name(), ".draft")))
	}) {
		return nil
	}
	return fault.Usage("the folder %s was not made by Trainyard, so it is left alone", string(d)).
		WithFix("Use another cluster name, or set E2E_CACHE_DIR to a folder that only Trainyard uses.")
}

// record is what makes a cluster ours.
type record struct {
	NodeIDs     []string `json:"nodeIDs"`
	NodeImage   string   `json:"nodeImage"`
	NodeImageID string   `json:"nodeImageID"`
	Workers     int      `json:"workers"`
	Keep        bool     `json:"keep"`
	// Kind is what the user's Kind config said.
	Kind v1alpha4.Cluster `json:"kind,omitzero"`
	// Shape is what the config said when the cluster was last made or found to fit.
	Shape Shape `json:"shape,omitzero"`
	// OwnerPID is the process that created the cluster. Only stateDir.inUse tells if it is alive.
	OwnerPID int `json:"ownerPID"`
	// Finished is false until the cluster has worked once.
	Finished bool `json:"finished"`
	// LayersID and LayersPath are those of the volume of unpacked layers, if the nodes mount it.
	LayersID   string `json:"layersID,omitempty"`
	LayersPath string `json:"layersPath,omitempty"`
	// Engine is the ID of the engine that has the nodes.
	Engine string `json:"engine,omitempty"`
}

func (r record) isEmpty() bool { return r.NodeImage == "" && !r.Finished }

// readRecord returns an empty record if there is none, or if it is damaged.
func (d stateDir) readRecord() (record, error) {
	var r record
	data, err := os.ReadFile(d.record())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, fault.Machine("reading a cluster's record: %w", err)
	}
	if json.Unmarshal(data, &r) != nil {
		return record{}, nil
	}
	return r, nil
}

func (d stateDir) writeRecord(r record) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(d.record(), data)
}

// replaceFile writes a private file that readers never see half written. The cluster must be locked.
func replaceFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(name+".draft", data, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".draft", name)
}

// owns tells if we created every one of the nodes.
func (r record) owns(nodes []engine.Node) bool {
	return !slices.ContainsFunc(nodes, func(node engine.Node) bool { return !slices.Contains(r.NodeIDs, node.ID) })
}

// whyRecreate says why our nodes will not do for the wanted cluster. It is empty if they will.
func (r record) whyRecreate(wanted record, nodes []engine.Node) string {
	switch changed := kindconfig.ChangedKeys(r.Kind, wanted.Kind); {
	case r.isEmpty():
		return "its record is damaged"
	case !r.Finished:
		return "its creation did not finish"
	case len(nodes) < len(r.NodeIDs):
		return "one of its nodes was removed"
	case changed != "":
		return "its Kind config changed in " + changed
	case r.Workers != wanted.Workers:
		return fmt.Sprintf("the number of workers changed from %d to %d", r.Workers, wanted.Workers)
	case r.NodeImageID == wanted.NodeImageID:
		return ""
	case r.NodeImage == wanted.NodeImage:
		return fmt.Sprintf("the tag %s now points to a different image", wanted.NodeImage)
	default:
		return fmt.Sprintf("the node image changed from %s to %s", r.NodeImage, wanted.NodeImage)
	}
}

// A mark is a random word that is stored before Kind starts, and that each node is created with. It
// shows that nodes are ours before their IDs are recorded. It is stored as the name of an empty file,
// so it also outlasts damage to the record.
const markPrefix = "mark-"

func (d stateDir) writeMark() (mark string, err error) {
	mark = rand.Text()
	return mark, os.WriteFile(filepath.Join(string(d), markPrefix+mark), nil, 0o600)
}

// readMark returns "" if there is none.
func (d stateDir) readMark() string {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if mark, found := strings.CutPrefix(entry.Name(), markPrefix); found {
			return mark
		}
	}
	return ""
}

// marked mounts, a second time, the one folder that Kind takes any engine's machine to have.
func marked(config *v1alpha4.Cluster, mark string) *v1alpha4.Cluster {
	for i, node := range config.Nodes {
		config.Nodes[i].ExtraMounts = append(node.ExtraMounts,
			v1alpha4.Mount{HostPath: "/lib/modules", ContainerPath: engine.MarkDir + mark, Readonly: true})
	}
	return config
}

// allHaveMark passes over a load balancer, which takes no mounts.
func allHaveMark(nodes []engine.Node, mark string) bool {
	return mark != "" && !slices.ContainsFunc(nodes, func(node engine.Node) bool {
		return node.Mark != mark && node.Role != constants.ExternalLoadBalancerNodeRoleValue
	})
}

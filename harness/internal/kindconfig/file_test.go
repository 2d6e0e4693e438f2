package kindconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const kindHeader = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"

func readKindText(t *testing.T, dir, text string) (*File, error) {
	t.Helper()
	file := filepath.Join(dir, "kind.yaml")
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read(file, dir)
}

func TestBadKindConfigIsRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                   "must say kind: Cluster",
		"version: 1":                         "must say kind: Cluster",
		"kind: [":                            "line 1",
		strings.Repeat("#", 300_000):         "limit of 256 KiB",
		kindHeader + "node: []":              "line 3: field node not found",
		kindHeader + "---\nkind: Cluster":    "second YAML document",
		kindHeader + "nodes: [role: master]": `nodes[0].role: "master"`,
		kindHeader + "nodes: [role: worker]": "no node has the role control-plane",

		kindHeader + "nodes: [{image: a}, {role: worker}]":                                 "all nodes must have the same",
		kindHeader + "nodes: [extraMounts: [{hostpath: /a, containerPath: /a}]]":           "field hostpath not found",
		kindHeader + "nodes: [extraMounts: [{hostPath: absent, containerPath: /a}]]":       "nodes[0].extraMounts[0].hostPath",
		kindHeader + "nodes: [extraMounts: [{hostPath: /a}]]":                              "absolute containerPath",
		kindHeader + "nodes: [extraPortMappings: [{containerPort: 80, hostPort: 70000}]]":  "hostPort: 70000 is not a port",
		kindHeader + "nodes: [extraPortMappings: [{containerPort: 80, listenAddress: a}]]": "not an IP address",

		kindHeader + "networking: {kubeProxyMode: nothing}":       "kubeProxyMode",
		kindHeader + "networking: {podSubnet: 10.1.0.0}":          "podSubnet",
		kindHeader + "kubeadmConfigPatches: ['apiServer: {}']":    "would patch nothing",
		kindHeader + "kubeadmConfigPatchesJSON6902: [patch: add]": "JSON6902[0].patch",
	} {
		_, err := readKindText(t, t.TempDir(), text)
		if err == nil || fault.Explain(err).Blame != fault.BlameUsage || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "kind.yaml") {
			t.Errorf("%.120q: got %v, want a usage error with the file and %q", text, err, want)
		}
	}
}

func TestAKindConfigMayLeaveOutTheNetwork(t *testing.T) {
	t.Parallel()
	for networking, want := range map[string]string{
		"{}": "", "{disableDefaultCNI: true}": "the CNI", "{disableDefaultCNI: true, kubeProxyMode: none}": "the CNI and kube-proxy",
	} {
		file, err := readKindText(t, t.TempDir(), kindHeader+"networking: "+networking)
		if err != nil {
			t.Fatalf("%s: %v", networking, err)
		}
		if got := LeftOut(file.Settings.Networking); got != want {
			t.Errorf("%s leaves out %q, want %q", networking, got, want)
		}
	}
}

package cluster

import (
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

func mounting(dir string) v1alpha4.Cluster {
	return v1alpha4.Cluster{Nodes: []v1alpha4.Node{{}, {ExtraMounts: []v1alpha4.Mount{{ContainerPath: dir}}}}}
}

func TestNodesGetTheStoreOnlyWhereTrimmingWouldSeeTheirLinks(t *testing.T) {
	for dir, want := range map[string]bool{
		"/var":                 true,
		"/var/lib":             true,
		"/var/lib/containerd/": true,
		"/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs": true,
		"/var/lib/containerd/io.containerd.content.v1.content":       false,
		"/var/lib/container": false,
		"/var/lib/kubelet":   false,
	} {
		if got := mountsOver(mounting(dir), snapshotsDir); got != want {
			t.Errorf("a mount at %s hides the links: %t, want %t", dir, got, want)
		}
	}
}

func TestLayersAreUnpackedEarlyOnlyIfNodesKeepTheirImagesSnapshotter(t *testing.T) {
	patched := func(patch string) v1alpha4.Cluster { return v1alpha4.Cluster{ContainerdConfigPatches: []string{patch}} }
	for name, c := range map[string]struct {
		config   v1alpha4.Cluster
		variable string
		want     bool
	}{
		"no config":       {},
		"a mirror":        {config: patched("[plugins.cri.registry]\nconfig_path = '/etc/containerd/certs.d'")},
		"certificates":    {config: mounting("/etc/containerd/certs.d")},
		"a snapshotter":   {config: patched("[plugins.cri.containerd]\nsnapshotter = 'native'"), want: true},
		"a root":          {config: patched("root = '/data'"), want: true},
		"a JSON patch":    {config: v1alpha4.Cluster{ContainerdConfigPatchesJSON6902: []string{`[{"op": "add", "path": "/root", "value": "/data"}]`}}, want: true},
		"a config file":   {config: mounting("/etc/containerd/config.toml"), want: true},
		"Kind's variable": {variable: "native", want: true},
	} {
		t.Setenv(snapshotterVariable, c.variable)
		if got := mayMoveSnapshots(c.config); got != c.want {
			t.Errorf("%s: %t, want %t", name, got, c.want)
		}
	}
}

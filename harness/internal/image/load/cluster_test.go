package load

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive/archivetest"
	"github.com/trainyard-ci/trainyard/harness/internal/image/store"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster/clustertest"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// overhead bounds an archive's headers, config, manifest and index, and a few tiny layers.
	overhead = 32 * kib
)

var (
	// volume is the tests' own store, which they empty and remove.
	volume      = "trainyard-test-" + strings.ToLower(rand.Text()[:8])
	shared      *clustertest.Cluster
	startShared = sync.OnceValue(func() (err error) {
		shared, err = clustertest.Start(context.Background(), clustertest.Options{Workers: 1, Volume: volume, Containerd2: os.Getenv("E2E_TEST_CONTAINERD") == "2"})
		return err
	})
)

// Layers to build images from.
var noise, files = archivetest.Noise, archivetest.Tar

func TestMain(m *testing.M) {
	code := m.Run()
	if shared != nil {
		if err := errors.Join(shared.Stop(), removeStore(shared.Spec.Layers)); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

func removeStore(layers *unpacked.Store) error {
	if err := layers.Wait(context.Background()); err != nil {
		return err
	}
	_, err := layers.Remove(context.Background(), false)
	return err
}

// fixture is the shared two-node cluster, as one test sees it. It checks nodes with their own tools.
//
// Tests run on it in parallel, each with its own image names and layers. Those that signal a node's
// processes, restart it or look for any import's leftovers are not parallel, and so run alone.
type fixture struct {
	*testing.T
	engine *engine.Engine
	nodes  []engine.Node
	// store, if set, takes every layer, however small.
	store *unpacked.Store
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a Docker engine")
	}
	if err := startShared(); err != nil {
		t.Fatal(err)
	}
	nodes, err := shared.Engine.Nodes(t.Context(), shared.Name)
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{T: t, engine: shared.Engine, nodes: nodes}
}

func (s *fixture) loader(options Options) *Loader {
	options.Store = s.store
	loader := New(s.engine, s.nodes, options)
	loader.streamBelow = 1
	return loader
}

// linking returns the fixture with the store in use.
func (s *fixture) linking() *fixture {
	return &fixture{T: s.T, engine: s.engine, nodes: s.nodes, store: shared.Spec.Layers}
}

// evict removes names from the nodes, and each image with its last name.
func (s *fixture) evict(refs ...string) {
	s.Helper()
	var evicted image
	s.check(evicted.addNames(refs...))
	for _, n := range s.loader(Options{}).nodes {
		found, err := n.apply(s.Context(), nil)
		s.check(err)
		s.check(n.evict(s.Context(), found, eviction{names: evicted.names}))
	}
}

// only narrows the fixture to one node: 0 is the control plane and 1 the worker.
func (s *fixture) only(i int) *fixture {
	return &fixture{T: s.T, engine: s.engine, nodes: s.nodes[i : i+1], store: s.store}
}

func (s *fixture) image(layers ...[]byte) archivetest.Image {
	return archivetest.New(s.engine.Arch(), layers...)
}

func (s *fixture) stored(img archivetest.Image) Image {
	s.Helper()
	layers, err := store.Open(s.TempDir())
	s.check(err)
	read, err := layers.ReadArchive(s.Context(), bytes.NewReader(archivetest.Docker24(img).Tar()), s.engine.Arch())
	s.check(err)
	return Image{Refs: img.Names, Image: read}
}

func (s *fixture) load(images ...archivetest.Image) Result {
	s.Helper()
	var stored []Image
	for _, img := range images {
		stored = append(stored, s.stored(img))
	}
	said := new(notes)
	result := s.ok(s.loader(Options{}).Load(said.in(s.Context()), stored...))
	if said.String() != "" {
		s.Errorf("the load took another way: %s", said)
	}
	return result
}

func (s *fixture) file(data []byte) *os.File {
	s.Helper()
	name := filepath.Join(s.TempDir(), "images à charger.tar")
	s.check(os.WriteFile(name, data, 0o644))
	file, err := os.Open(name)
	s.check(err)
	s.Cleanup(func() { _ = file.Close() })
	return file
}

func (s *fixture) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v\n%s", err, fault.Explain(err).Evidence)
	}
}

func (s *fixture) ok(result Result, err error) Result {
	s.Helper()
	s.check(err)
	return result
}

func (s *fixture) sh(n engine.Node, script string, args ...string) string {
	s.Helper()
	output, err := s.engine.Exec(context.WithoutCancel(s.Context()), n.Name, nil, append([]string{"bash", "-ec", script, "test"}, args...)...)
	s.check(err)
	return strings.TrimSpace(string(output))
}

// wantSent checks that each node was sent its figure in layers, or with -1 nothing at all.
func (s *fixture) wantSent(result Result, layerBytes ...int) {
	s.Helper()
	for i, want := range layerBytes {
		least, most := int64(want), int64(want+overhead)
		if want < 0 {
			least, most = 0, 0
		}
		if got := result.Nodes[i].BytesSent; got < least || got > most {
			s.Errorf("%s was sent %d bytes, want %d to %d", result.Nodes[i].Name, got, least, most)
		}
	}
}

// wantID checks what the CRI resolves a name to. An empty ID means nothing.
func (s *fixture) wantID(ref, id string) {
	s.Helper()
	for _, n := range s.nodes {
		if got := s.sh(n, `crictl inspecti -o go-template --template '{{.status.id}}' "$1" 2>/dev/null || true`, ref); got != id {
			s.Errorf("on %s, %s is %q, want %q", n.Name, ref, got, id)
		}
	}
}

// wantFiles mounts an image and checks its regular files, as name=content for small ones.
func (s *fixture) wantFiles(ref string, want ...string) {
	s.Helper()
	const script = `dir=$(mktemp -d); ctr -n k8s.io images mount "$1" $dir >/dev/null
(cd $dir; for f in $(find . -type f -printf '%P\n' | sort); do [ $(stat -c %s $f) -lt 100 ] && echo "$f=$(<$f)" || echo $f; done)
ctr -n k8s.io images unmount --rm $dir >/dev/null`
	for _, n := range s.nodes {
		if diff := cmp.Diff(want, strings.Fields(s.sh(n, script, ref))); diff != "" {
			s.Errorf("files of %s on %s (-want +got):\n%s", ref, n.Name, diff)
		}
	}
}

// wantSnapshot checks whether the nodes have a bottom layer unpacked.
func (s *fixture) wantSnapshot(bottom []byte, want bool) {
	s.Helper()
	for _, n := range s.nodes {
		if got := strings.Contains(s.sh(n, "ctr -n k8s.io snapshots ls"), archivetest.Digest(bottom).Hex); got != want {
			s.Errorf("%s has the snapshot: %t, want %t", n.Name, got, want)
		}
	}
}

// runnable is a bottom layer with which runPod can borrow the node's programs.
func runnable() []byte {
	return files("lib", "->usr/lib", "lib64", "->usr/lib64", "id", strings.Repeat(rand.Text(), 4))
}

// runPod runs an image on the worker until the test ends, and returns the pod's image ID.
func (s *fixture) runPod(name, ref string) string {
	s.Helper()
	return s.pod(name, ref, 600, "condition=Ready", ".status.containerStatuses[0].imageID")
}

// finishPod runs an image on the worker to its end, and returns the UID of the pod, which stays.
func (s *fixture) finishPod(name, ref string) string {
	s.Helper()
	return s.pod(name, ref, 0, "jsonpath={.status.phase}=Succeeded", ".metadata.uid")
}

func (s *fixture) pod(name, ref string, seconds int, until, field string) string {
	s.Helper()
	spec := fmt.Sprintf(`{"spec": {"nodeName": %q, "restartPolicy": "Never", "hostNetwork": true, "terminationGracePeriodSeconds": 0,
		"volumes": [{"name": "usr", "hostPath": {"path": "/usr"}}],
		"containers": [{"name": "main", "image": %q, "imagePullPolicy": "Never", "command": ["/usr/bin/sleep", "%d"],
			"volumeMounts": [{"name": "usr", "mountPath": "/usr", "readOnly": true}]}]}}`, s.nodes[1].Name, ref, seconds)
	const kubectl = "export KUBECONFIG=/etc/kubernetes/admin.conf; kubectl "
	s.Cleanup(func() { s.sh(s.nodes[0], kubectl+`delete pod --wait=false "$1"`, name) })
	return s.sh(s.nodes[0], kubectl+`run "$1" --image "$2" --overrides "$3" >&2
kubectl wait --for "$4" --timeout 90s pod "$1" >&2
kubectl get pod "$1" -o "jsonpath={$5}"`, name, ref, spec, until, field)
}

func wantFault(t *testing.T, err error, blame fault.Blame, text string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", text)
	}
	if got := fault.Explain(err); got.Blame != blame || !strings.Contains(got.Error(), text) {
		t.Fatalf("got blame %d: %v\n%s\nwant blame %d and %q", got.Blame, got, got.Evidence, blame, text)
	}
}

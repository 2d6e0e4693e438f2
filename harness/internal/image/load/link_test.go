package load

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive/archivetest"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
)

// wantLinked checks that no node was sent a layer.
func (s *fixture) wantLinked(result Result) {
	s.Helper()
	if result.Loader != byLink {
		s.Errorf("loaded by %q, want by link", result.Loader)
	}
	s.wantSent(result, make([]int, len(s.nodes))...)
}

// unique is a small layer that no other test has.
func unique(name string) []byte { return noise(name, kib) }

func TestALayerIsUnpackedOnceAndOutlivesItsLinks(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking()
	base := runnable()
	img := s.image(base, noise("data", mib)).Named("docker.io/library/once:1")
	first := s.only(1).load(img)
	s.only(1).wantLinked(first)
	if size := int64(len(img.Layers[0]) + len(img.Layers[1])); first.BytesUnpacked != size || first.Nodes[0].BytesLinked != size {
		t.Errorf("got %+v, want %d bytes unpacked and linked", first, size)
	}
	if got := s.runPod("linked", "once:1"); got != img.ID() {
		t.Errorf("the pod runs %s, want %s", got, img.ID())
	}
	s.sh(s.nodes[1], `crictl exec "$(crictl ps --quiet --label io.kubernetes.pod.name=linked)" /usr/bin/bash -c 'echo changed >/id && /usr/bin/rm /data'`)

	other := s.only(0)
	for range 2 {
		again := other.load(img)
		if other.wantLinked(again); again.BytesUnpacked != 0 {
			t.Errorf("%d bytes were unpacked again", again.BytesUnpacked)
		}
		other.wantFiles(img.Names[0], "data", "id")
		// As the kubelet's image clean-up does.
		s.sh(s.nodes[0], `crictl rmi "$1"; timeout 30 sh -c 'while ctr -n k8s.io snapshots info "$0"; do sleep 0.05; done' "$2"`, img.ID(), archivetest.Digest(base).String())
		other.wantSnapshot(base, false)
	}
}

func TestANodeCannotWriteToTheStore(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking().only(0)
	layer := unique("file")
	s.load(s.image(layer))
	said := s.sh(s.nodes[0], `cd "$(dirname "$(find /var/lib/containerd/*overlayfs/snapshots -maxdepth 2 -lname "*$2*" 2>/dev/null)")"
for change in "touch fs/new" "truncate -s0 fs/file" "rm fs/file" "chmod 0 fs/file" "mkdir $1/layers/new"; do $change 2>&1 || true; done`, unpacked.Dir, archivetest.Digest(layer).Hex)
	if strings.Count(said, "Read-only file system") != 5 {
		t.Errorf("want five refusals:\n%s", said)
	}
}

func TestASmallChangeIsStreamedOnTopOfLinks(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking()
	base, code := noise("base", mib), unique("code")
	s.only(0).load(s.image(base))
	loader := s.loader(Options{})
	loader.streamBelow = mib
	result := s.ok(loader.Load(t.Context(), s.stored(s.image(base, code).Named("mixed"))))
	if s.wantSent(result, len(code), len(code)); result.Loader != "link+stream" || result.BytesUnpacked != 0 {
		t.Errorf("got %+v", result)
	}
	s.wantFiles("docker.io/library/mixed:latest", "base", "code")
}

func TestLayersAreReadFromDockerWithoutASave(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	name := "trainyard.local/in-place:" + strings.ToLower(rand.Text())
	img := s.image(generateLayer(seeded(3)), files("empty", "", "caf\xe9", "latin", "-n", "dash"), generateLayer(seeded(4))).Named(name)
	stored := s.stored(img)
	s.check(s.engine.Put(t.Context(), stored.Image, name))
	defer func() { s.check(s.engine.RemoveImage(t.Context(), name)) }()
	for _, to := range []*fixture{s.only(0), s.only(1).linking()} {
		loader, said := to.loader(Options{}), new(notes)
		loader.saveBelow = 0
		to.ok(loader.LoadDocker(said.in(t.Context()), name))
		if to.wantID(name, img.ID()); said.String() != "" {
			t.Errorf("the load said: %s", said)
		}
	}
	if diff := cmp.Diff(s.only(0).tree(name), s.only(1).tree(name)); diff != "" {
		t.Errorf("(-streamed +linked):\n%s", diff)
	}
}

func TestALayerThatANodeHasChangedIsUnpackedAgain(t *testing.T) {
	s := newFixture(t).linking()
	changeIn := func(layer []byte, change string) {
		s.sh(s.nodes[0], `unshare --mount bash -ec 'mount -o remount,bind,rw "$0"; cd "$0/layers/$1/fs"; eval "$2"' "$@"`, unpacked.Dir, archivetest.Digest(layer).Hex, change)
	}
	// No load below needs this layer, so none may take it from the node that links to it.
	relabelled := files("file", rand.Text())
	other := s.image(relabelled).Named("docker.io/library/changed:other")
	s.only(0).load(other)
	changeIn(relabelled, "touch -r file file")
	defer s.sh(s.nodes[0], `test -e "$1/layers/$2/fs/file"`, unpacked.Dir, archivetest.Digest(relabelled).Hex)
	for name, change := range map[string]string{
		"content": "touch -r file /tmp/time; echo evil >file; touch -r /tmp/time file",
		"mode":    "chmod 777 file",
		"removal": "rm file",
	} {
		layer := files("file", "good", "unique", strings.Repeat(rand.Text(), 4))
		img := s.image(layer).Named("docker.io/library/changed:" + name)
		s.only(0).load(img)
		want := s.only(0).tree(img.Names[0])
		changeIn(layer, change)

		worker, said := s.only(1), new(notes)
		worker.wantLinked(s.ok(worker.loader(Options{}).Load(said.in(t.Context()), s.stored(img))))
		if diff := cmp.Diff(want, worker.tree(img.Names[0])); diff != "" || !strings.Contains(said.String(), "changed") {
			t.Errorf("after a change of %s, the load said %q (-want +got):\n%s", name, said, diff)
		}
	}
}

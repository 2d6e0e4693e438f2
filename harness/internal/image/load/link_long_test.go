//go:build long

package load

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive/archivetest"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
)

func TestManyLinkedImagesEqualStreamedOnes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { compareWithStreaming(t, 10+seed) })
	}
}

func TestArchivesGoThroughTheStoreInAnyOrder(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking().only(1)
	again := unique("again")
	img := s.image(unique("base"), again, files(".wh.again", "", ".wh.base", ""), again).Named("docker.io/library/unordered:1")
	s.wantLinked(s.ok(s.loader(Options{}).LoadArchive(t.Context(), s.file(archivetest.Formats["containerd store"](img).Tar()))))
	s.wantFiles(img.Names[0], "again")
}

func TestRunnersThatBringTheSameLayersAgree(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking()
	base := noise("base", 4*mib)
	results, errs := make([]Result, 2), make([]error, 2)
	var loads sync.WaitGroup
	for i, name := range []string{"a", "b"} {
		img := s.stored(s.image(base, files(name, "")).Named("runners:" + name))
		loads.Go(func() { results[i], errs[i] = s.loader(Options{}).Load(t.Context(), img) })
	}
	loads.Wait()
	for i, name := range []string{"a", "b"} {
		s.wantLinked(s.ok(results[i], errs[i]))
		s.only(i).wantFiles("docker.io/library/runners:"+name, map[string][]string{"a": {"a=", "base"}, "b": {"b=", "base"}}[name]...)
	}
}

func TestTheBudgetCountsTheStoreOnce(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking()
	layer := noise("data", mib)
	img := s.stored(s.image(layer))
	_, err := s.loader(Options{Budget: mib}).Load(t.Context(), img)
	if wantFault(t, err, fault.BlameMachine, "may be used"); s.inStore(layer) != "" {
		t.Error("a refused layer is in the store")
	}
	s.wantLinked(s.ok(s.loader(Options{Budget: int64(len(layer))}).Load(t.Context(), img)))
}

func TestPrefetchedLayersAreOnlyLinked(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking()
	layer := unique("data")
	img := s.image(layer)
	if got := NewPrefetcher(s.nodes[0].Image, Options{Store: s.store}).Unpack(t.Context(), s.stored(img)); got != int64(len(layer)) {
		t.Errorf("prefetched %d bytes, want %d", got, len(layer))
	}
	result := s.load(img)
	if s.wantLinked(result); result.BytesUnpacked != 0 {
		t.Errorf("%d bytes were unpacked again", result.BytesUnpacked)
	}
}

func TestNothingIsPrefetchedForAnImageWhoseNodesStream(t *testing.T) {
	s := newFixture(t).linking()
	name := "trainyard.local/native-node:" + strings.ToLower(rand.Text())
	container := "native-" + rand.Text()
	s.docker("run", "--name", container, "--network=none", "--entrypoint=sed", s.nodes[0].Image, "-i", "s/overlayfs/native/", "/etc/containerd/config.toml")
	defer s.docker("rm", "--volumes", container)
	s.docker("commit", container, name)
	defer s.docker("rmi", "--force", name)
	layer := unique("data")
	if got := NewPrefetcher(name, Options{Store: s.store}).Unpack(t.Context(), s.stored(s.image(layer))); got != 0 || s.inStore(layer) != "" {
		t.Errorf("prefetched %d bytes", got)
	}
	s.check(s.store.Wait(t.Context()))
}

func TestAStoreThatFailsGivesWayToStreaming(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking()
	s.nodes[0].Image = "trainyard.local/absent:1"
	layer, said := unique("data"), new(notes)
	result := s.ok(s.loader(Options{}).Load(said.in(t.Context()), s.stored(s.image(layer).Named("fallback"))))
	if s.wantSent(result, len(layer), len(layer)); result.Loader != byStream || !strings.Contains(said.String(), "streaming the layers") {
		t.Errorf("got %+v, and the load said %q", result, said)
	}
	s.wantFiles("docker.io/library/fallback:latest", "data")
}

func TestLinksThatFailBelowAStreamedChangeGiveWayToStreaming(t *testing.T) {
	s := newFixture(t).linking()
	base, code := noise("base", mib), unique("code")
	s.only(0).load(s.image(base))
	worker := s.only(1)
	// Linking begins by opening this file.
	const marks = "/var/lib/containerd/trainyard-links"
	s.sh(s.nodes[1], `touch "$1"; mv "$1" "$1.kept"; mkdir "$1"`, marks)
	defer s.sh(s.nodes[1], `rmdir "$1"; mv "$1.kept" "$1"`, marks)
	loader, said := worker.loader(Options{}), new(notes)
	loader.streamBelow = mib
	result := s.ok(loader.Load(said.in(t.Context()), s.stored(s.image(base, code).Named("unlinkable"))))
	if result.Loader != byStream || !strings.Contains(said.String(), "streaming the layers") {
		t.Errorf("got %+v, and the load said %q", result, said)
	}
	worker.wantFiles("docker.io/library/unlinkable:latest", "base", "code")
}

func TestANodeWithAnotherContainerdRootIsStreamedTo(t *testing.T) {
	s := newFixture(t).linking().only(1)
	// containerd reads this file only as it starts, and the loader each time.
	const config = "/etc/containerd/config.toml"
	s.sh(s.nodes[0], `sed -i '1i root = "/elsewhere"' "$1"`, config)
	defer s.sh(s.nodes[0], `sed -i 1d "$1"`, config)
	if result := s.load(s.image(unique("data"))); result.Loader != byStream {
		t.Errorf("got %+v", result)
	}
}

func TestFoldersThatDoNotMatchTheDigestGiveWayToASave(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking().only(1)
	var names []string
	for range 2 {
		name := "trainyard.local/in-place:" + strings.ToLower(rand.Text())
		s.check(s.engine.Put(t.Context(), s.stored(s.image(files("which", name))).Image, name))
		defer func() { s.check(s.engine.RemoveImage(t.Context(), name)) }()
		names = append(names, name)
	}
	loader, said := s.loader(Options{}), new(notes)
	loader.saveBelow = 0
	images, err := loader.findInDocker(t.Context(), names)
	s.check(err)
	if machine, err := s.engine.Machine(t.Context()); err == nil && machine.ContainerdStore {
		if dirs := images[0].inspected.LayerDirs; len(dirs) > 0 {
			t.Errorf("the containerd store has no folders to read, but these would be: %q", dirs)
		}
		return
	}
	images[0].inspected.LayerDirs = images[1].inspected.LayerDirs
	s.wantLinked(s.ok(loader.load(said.in(t.Context()), []batch{loader.dockerBatch(false, images[0])})))
	if s.wantFiles(names[0], "which="+names[0]); !strings.Contains(said.String(), "using docker save") {
		t.Errorf("the load said %q", said)
	}
}

func TestARunTrimsOnlyAStoreThatIsOverItsLimit(t *testing.T) {
	s := newFixture(t).linking().only(0)
	used, unused := unique("used"), unique("unused")
	s.load(s.image(used), s.image(unused).Named("trimmed"))
	s.evict("trimmed")
	s.check(s.store.Wait(t.Context()))
	for _, step := range []struct {
		limit int64
		want  string
	}{{1 << 40, "unused"}, {1, ""}} {
		s.check(s.store.TrimIfOver(t.Context(), step.limit, func() map[string]time.Time { return nil }))
		if s.inStore(unused) != step.want || s.inStore(used) != "used" {
			t.Errorf("with a limit of %d, the store has %q and %q", step.limit, s.inStore(used), s.inStore(unused))
		}
	}
}

// swapped is an image whose only layer has other content than its digest promises.
type swapped struct {
	v1.Image
	content []byte
}

func (s swapped) LayerByDigest(v1.Hash) (v1.Layer, error) {
	return static.NewLayer(s.content, types.OCIUncompressedLayer), nil
}

func TestACorruptLayerNeverEntersTheStore(t *testing.T) {
	t.Parallel()
	s := newFixture(t).linking().only(0)
	layer := unique("good")
	img := s.image(layer).Named("docker.io/library/swapped:1")
	corrupt := s.stored(img)
	corrupt.Image = swapped{corrupt.Image, unique("evil")}
	_, err := s.loader(Options{}).Load(t.Context(), corrupt)
	if s.wantID(img.Names[0], ""); err == nil || s.inStore(layer) != "" {
		t.Errorf("got %v, and the store has %q", err, s.inStore(layer))
	}
}

// The load's own script is run with a ctr that kills it, before or after the commit.
func TestAKillWhileLinkingLeavesNoEmptyLayer(t *testing.T) {
	s := newFixture(t).linking()
	s.load(s.image(unique("first"))) // A node's first link has steps of its own.
	for _, step := range []string{"prepare", "commit"} {
		layer := unique("data")
		img := s.image(layer).Named("docker.io/library/killed:" + step)
		s.only(0).load(img)
		killing := `ctr() { command ctr "$@"; if [[ $2 == ` + step + ` ]]; then kill -9 $$; sleep 0.1; fi; }` + "\n"
		worker := s.only(1)
		if _, err := worker.loader(Options{}).nodes[0].stream(t.Context(), bytes.NewReader(nil), killing+importScript, archivetest.Digest(layer).Hex+":"); err == nil {
			t.Fatal("the script was not killed")
		}
		worker.load(img)
		worker.wantFiles(img.Names[0], "data")
		// The next load that links takes away what kept the snapshots.
		worker.load(s.image(unique("next")))
		worker.evict(img.Names[0])
		worker.wantSnapshot(layer, false)
	}
}

// inStore lists the files of the store's copy of a bottom layer.
func (s *fixture) inStore(bottom []byte) string {
	s.Helper()
	return s.sh(s.nodes[0], `ls "$1/layers/$2/fs" 2>/dev/null || true`, unpacked.Dir, archivetest.Digest(bottom).Hex)
}

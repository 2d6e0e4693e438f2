//go:build long

package load

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive/archivetest"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine/enginetest"
)

// The images are in an engine of the test's own, and the nodes in the machine's.
func TestFromDocker(t *testing.T) {
	t.Parallel()
	for store, containerd := range map[string]bool{"classic store": false, "containerd store": true} {
		t.Run(store, func(t *testing.T) {
			daemon := enginetest.Start(t, containerd)
			if got, err := daemon.Machine(t.Context()); err != nil || got.ContainerdStore != containerd {
				t.Fatalf("ContainerdStore = %t, %v", got.ContainerdStore, err)
			}
			t.Run("edits", func(t *testing.T) { testEdits(newFixture(t), daemon) })
			t.Run("through the store", func(t *testing.T) { testSaveIntoStore(newFixture(t).linking(), daemon) })
			t.Run("saves", func(t *testing.T) { testSaves(newFixture(t), daemon) })
			t.Run("names", func(t *testing.T) { testDockerNames(newFixture(t), daemon) })
			t.Run("absent platforms", func(t *testing.T) { testAbsentPlatforms(newFixture(t), daemon) })
		})
	}
}

func (s *fixture) dockerLoader(daemon *enginetest.Daemon) *Loader {
	loader := s.loader(Options{})
	loader.engine = daemon.Engine
	return loader
}

func (s *fixture) put(daemon *enginetest.Daemon, img Image) {
	s.Helper()
	s.check(daemon.Put(s.Context(), img.Image, img.Refs...))
}

func testSaveIntoStore(s *fixture, daemon *enginetest.Daemon) {
	img := s.image(noise("a", kib), noise("b", kib), noise("c", kib), files("top", "1")).Named("saved:store")
	s.put(daemon, s.stored(img))
	s.wantLinked(s.ok(s.dockerLoader(daemon).LoadDocker(s.Context(), "saved:store")))
	s.wantFiles("docker.io/library/saved:store", "a", "b", "c", "top=1")
}

func testEdits(s *fixture, daemon *enginetest.Daemon) {
	loader, ctx := s.dockerLoader(daemon), s.Context()
	base, code := noise("base", mib), noise("code", 100*kib)
	for _, step := range []struct {
		layers [][]byte
		sent   int
	}{
		{[][]byte{base, files("version", "1")}, len(base)},
		{[][]byte{base, code, files("version", "2")}, len(code)},
		{[][]byte{base, code, files("version", "3")}, 0},
		{[][]byte{base, code, files("version", "3")}, 0},
		// The nodes need this layer again over another parent.
		{[][]byte{base, files("version", "4"), code}, len(code) - 2*kib},
	} {
		img := s.image(step.layers...).Named("edited")
		s.put(daemon, s.stored(img))
		least := max(step.sent-2*kib, 0) // The containerd store may compress a tar's padding away.
		s.wantSent(s.ok(loader.LoadDocker(ctx, "edited")), least, least)
		s.only(1).wantID("edited", img.ID())
	}
	s.wantFiles("docker.io/library/edited:latest", "base", "code", "version=4")
	s.wantSent(s.ok(loader.LoadDocker(ctx, "edited")), -1, -1)
}

// countingSaves returns the daemon as seen through a proxy that counts its exports.
func (s *fixture) countingSaves(daemon *enginetest.Daemon, saves *atomic.Int32) *engine.Engine {
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: "docker"})
			if path.Base(r.In.URL.Path) == "get" {
				saves.Add(1)
			}
		},
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(daemon.Host, "unix://"))
		}},
	})
	s.Cleanup(server.Close)
	counting, err := engine.ConnectTo(s.Context(), "tcp://"+server.Listener.Addr().String())
	s.check(err)
	return counting
}

func testSaves(s *fixture, daemon *enginetest.Daemon) {
	var saves atomic.Int32
	counting := s.countingSaves(daemon, &saves)
	machine, err := daemon.Machine(s.Context())
	s.check(err)
	for _, format := range []string{"compressed", "plain"} {
		for _, to := range []*fixture{s, s.linking()} {
			base := noise("base", 3*mib)
			for _, step := range []struct {
				name, version string
				options       Options
			}{{"new", "1", Options{}}, {"unchanged", "1", Options{}}, {"changed", "2", Options{}}, {"on a budget", "3", Options{Budget: 100 * mib}}} {
				img := s.image(base, files("version", step.version)).Named("docker.io/library/counted:1")
				if format == "plain" {
					s.put(daemon, s.stored(img))
				} else {
					s.loadInto(daemon, img)
				}
				loader, most := to.loader(step.options), int32(1)
				if loader.engine = counting; step.options.Budget > 0 && machine.ContainerdStore {
					most = 2 // Nothing is spooled.
				}
				saves.Store(0)
				s.ok(loader.LoadDocker(s.Context(), "counted:1"))
				if got := saves.Load(); got > most || got < most && step.name != "unchanged" {
					s.Errorf("%s, %s, linked %t: %d saves, want %d", format, step.name, to.store != nil, got, most)
				}
				s.wantID("counted:1", img.ID())
			}
			s.wantFiles("docker.io/library/counted:1", "base", "version=3")
		}
	}
}

// loadInto gives the daemon an image as a pull would: with compressed layers, and some platforms absent.
func (s *fixture) loadInto(daemon *enginetest.Daemon, img archivetest.Image) {
	s.Helper()
	put := exec.CommandContext(s.Context(), "docker", "--host", daemon.Host, "load")
	put.Stdin = bytes.NewReader(archivetest.Formats["containerd store"](img).Tar())
	if output, err := put.CombinedOutput(); err != nil {
		s.Fatalf("%v: %s", err, output)
	}
}

func testDockerNames(s *fixture, daemon *enginetest.Daemon) {
	loader := s.dockerLoader(daemon)
	base := noise("base", 200*kib)
	one, two := s.image(base, files("n", "1")), s.image(base, files("n", "2"))
	s.put(daemon, s.stored(one.Named("named:a", "localhost:5000/named:b", "named:unasked")))
	s.put(daemon, s.stored(two.Named("named:by-id")))
	id, _, err := daemon.ImageID(s.Context(), "named:by-id")
	s.check(err)

	result := s.ok(loader.LoadDocker(s.Context(), "docker.io/library/named:a", "localhost:5000/named:b", id[len("sha256:"):][:12], id))
	s.wantSent(result, len(base), len(base))
	s.wantID("named:a", one.ID())
	s.wantID("localhost:5000/named:b", one.ID())
	s.only(1).wantID("named:unasked", "")
	s.wantFiles(two.ID(), "base", "n=2")

	_, err = loader.LoadDocker(s.Context(), "named:absent")
	wantFault(s.T, err, fault.BlameUsage, `no image "named:absent"`)
	_, err = loader.LoadDocker(s.Context(), "Not a name")
	wantFault(s.T, err, fault.BlameUsage, "not an image name")
}

func testAbsentPlatforms(s *fixture, daemon *enginetest.Daemon) {
	base, code := noise("base", 200*kib), noise("code", 100*kib)
	s.only(1).load(s.image(base))
	img := s.image(base, code).Named("docker.io/library/platforms:1")
	s.loadInto(daemon, img)
	s.wantSent(s.ok(s.dockerLoader(daemon).LoadDocker(s.Context(), "platforms:1")), len(base)+len(code)-4*kib, len(code)-2*kib)
	s.wantID("platforms:1", img.ID())
}

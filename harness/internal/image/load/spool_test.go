package load

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive/archivetest"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

func TestASecondSaveIsOnlyForWhatWasNotSpooled(t *testing.T) {
	saved := archivetest.New("amd64", noise("base", 3*mib), noise("code", 10*kib)).Named("docker.io/library/spooled:1")
	for name, c := range map[string]struct {
		options Options
		// The first save expects the layers from expected up, and the nodes then lack those from lacked up.
		expected, lacked int
		saves            int32
	}{
		"a new image":      {saves: 1},
		"a small change":   {expected: 1, lacked: 1, saves: 1},
		"an evicted base":  {expected: 1, saves: 2},
		"a limit for disk": {options: Options{Budget: 100 * mib}, saves: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := &fixture{T: t}
			var saves atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if path.Base(r.URL.Path) == "get" {
					saves.Add(1)
					_, _ = w.Write(archivetest.Formats["containerd store"](saved).Tar())
				} else {
					_ = json.NewEncoder(w).Encode(map[string]string{"Version": "28.5.2", "Os": "linux", "Arch": "amd64"})
				}
			}))
			defer server.Close()
			docker, err := engine.ConnectTo(t.Context(), "tcp://"+server.Listener.Addr().String())
			s.check(err)
			loader := New(docker, nil, c.options)
			img := &dockerImage{image: &image{}, inspected: engine.Image{ID: "spooled"}, spool: newSpool(c.options)}
			defer img.spool.close()
			node, want := &state{snapshots: map[string]bool{}}, map[v1.Hash]bool{}
			for i, content := range saved.Layers {
				img.stack(archive.DigestOf(content), int64(len(content)), "tar")
				node.snapshots[img.layers[i].chainID.String()], want[img.layers[i].diffID] = i < c.lacked, i >= c.lacked
			}
			s.check(loader.identify(t.Context(), img, img.layers[c.expected:]))

			in := newIntake([]*image{img.image}, []*state{node}, &watchdog{limit: time.Minute})
			in.take = func(_ context.Context, diffID v1.Hash, file archive.File, _ v1.Hash, content io.Reader) error {
				data, err := io.ReadAll(content)
				if !want[diffID] || archive.BlobName(archive.DigestOf(data)) != file.Name {
					t.Errorf("for layer %s, got %d bytes as %s", diffID, len(data), file.Name)
				}
				return err
			}
			s.check(loader.dockerBatch(true, img).read(t.Context(), in))
			s.check(in.checkGiven())
			if img.id.String() != saved.ID() || saves.Load() != c.saves {
				t.Errorf("got image %s in %d saves, want %s in %d", img.id, saves.Load(), saved.ID(), c.saves)
			}
		})
	}
}

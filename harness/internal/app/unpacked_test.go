package app

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

func TestAFailedTrimOfEitherStoreIsAWarning(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := path.Base(r.URL.Path); name != "version" && name != "_ping" {
			http.Error(w, "the engine refuses", http.StatusInternalServerError)
			return
		}
		_, _ = w.Write([]byte(`{"Version": "26.1.5", "Os": "linux", "Arch": "amd64"}`))
	}))
	defer server.Close()
	docker, err := engine.ConnectTo(t.Context(), "tcp://"+server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	cache := t.TempDir()
	layers, err := openStore(cache)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(filepath.Join(cache, "store")); err != nil {
		t.Fatal(err)
	}
	shared := unpacked.New(docker, unpacked.VolumeName, cache)
	shared.Measured("node", unpacked.Layers{"sha256:over": 2})

	var said []string
	trimStores(t.Context(), docker, layers, shared, 1, time.Minute, func(text string) { said = append(said, text) })
	if len(said) != 2 || !strings.Contains(said[0], "the engine refuses") || !strings.Contains(said[1], "trim the layer store") {
		t.Errorf("want a warning for each store, got %q", said)
	}
}

package engine

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// serve answers as an engine with this version document does, and returns its host.
func serve(t *testing.T, version string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, version) }))
	t.Cleanup(server.Close)
	return "tcp://" + server.Listener.Addr().String()
}

func configure(t *testing.T, host, context string, files map[string]string) {
	dir := t.TempDir()
	for name, value := range map[string]string{"DOCKER_CONFIG": dir, "DOCKER_HOST": host, "DOCKER_CONTEXT": context, "DOCKER_TLS": "", "DOCKER_TLS_VERIFY": ""} {
		t.Setenv(name, value)
	}
	for name, content := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestConnectFindsTheEngineAsDockerDoes(t *testing.T) {
	named := func(name string) string { return serve(t, `{"Os": "linux", "Arch": "`+name+`"}`) }
	files := map[string]string{"config.json": `{"currentContext": "current"}`}
	for _, name := range []string{"current", "chosen"} {
		files[fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name)))] = `{"Endpoints": {"docker": {"Host": "` + named(name) + `"}}}`
	}
	for want, env := range map[string][2]string{"current": {}, "chosen": {"", "chosen"}, "host": {named("host"), "chosen"}} {
		configure(t, env[0], env[1], files)
		if found, err := Connect(t.Context()); err != nil {
			t.Errorf("%s: %v", want, err)
		} else if found.Arch() != want {
			t.Errorf("reached %s, want %s", found.Arch(), want)
		}
	}
}

func TestConnectRefusals(t *testing.T) {
	for want, env := range map[string][2]string{
		"no Docker engine answers":   {"unix://" + filepath.Join(t.TempDir(), "s")},
		"enable --now podman.socket": {"unix://" + filepath.Join(t.TempDir(), "podman.sock")},
		"runs windows containers":    {serve(t, `{"Os": "windows"}`)},
		`context "absent"`:           {"", "absent"},
	} {
		configure(t, env[0], env[1], nil)
		if _, err := Connect(t.Context()); err == nil || fault.Explain(err).Blame != fault.BlameMachine || !strings.Contains(err.Error()+fault.Explain(err).Fix, want) {
			t.Errorf("got %v, want the machine blamed with %q", err, want)
		}
	}
}

func TestThePodmanProgramMustUseTheEngine(t *testing.T) {
	// One document serves as both the version and the information.
	podman, err := ConnectTo(t.Context(), serve(t, `{"Os": "linux", "Components": [{"Name": "Podman Engine"}], "Name": "box", "DockerRootDir": "/storage"}`))
	if err != nil || podman.Program() != "podman" {
		t.Fatalf("got %+v, %v", podman, err)
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for printed, same := range map[string]bool{"box:/storage": true, "box:/home/me/storage": false} {
		if err := os.WriteFile(filepath.Join(dir, "podman"), []byte("#!/bin/sh\necho "+printed+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		err := podman.CheckPodmanProgram(t.Context())
		if (err == nil) != same || !same && !strings.Contains(fault.Explain(err).Fix, "CONTAINER_HOST="+podman.Host()) {
			t.Errorf("%s: got %v", printed, err)
		}
	}
}

func TestLayerSizesFromHistory(t *testing.T) {
	t.Parallel()
	type history = []image.HistoryResponseItem
	for name, c := range map[string]struct {
		history history
		want    []int64
	}{
		"BuildKit": {history{{CreatedBy: `CMD ["x"]`}, {CreatedBy: "RUN rm x"}, {CreatedBy: "ENV A=b"}, {CreatedBy: "COPY . .", Size: 10}, {Size: 90}}, []int64{90, 10, 0}},
		"legacy builder": {history{
			{CreatedBy: "/bin/sh -c #(nop) WORKDIR /"}, {CreatedBy: "/bin/sh -c rm x"}, {CreatedBy: `/bin/sh -c #(nop)  CMD ["x"]`}, {Size: 100},
		}, []int64{100, 0}},
		"in doubt":   {history{{CreatedBy: "?"}, {CreatedBy: "?"}, {Size: 100}}, []int64{0, 100}},
		"no history": {nil, []int64{0, 100}},
		"no layers":  {history{{CreatedBy: "?"}}, []int64{}},
	} {
		if diff := cmp.Diff(c.want, sizesFrom(c.history, len(c.want), 100)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

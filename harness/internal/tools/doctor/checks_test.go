package doctor

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

func TestVerdicts(t *testing.T) {
	t.Parallel()
	v1, v2 := engine.Machine{CgroupV1: true}, engine.Machine{}
	remote, private := engine.Location{Remote: true}, engine.Location{Remote: true, PrivateAddress: "10.0.0.7"}
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		got  Check
		want Status
		fix  string
	}{
		"a local engine":         {Address("unix:///s", engine.Location{}, Cluster{}), OK, ""},
		"a remote engine":        {Address("tcp://docker:2376", remote, Cluster{SetsAPIServer: true}, Cluster{}), Failed, "--network host"},
		"a forwarded port":       {Address("ssh://box", remote, Cluster{SetsAPIServer: true}), OK, ""},
		"a private address":      {Address("tcp://docker:2376", private, Cluster{}), OK, ""},
		"loopback, as asked":     {Address("tcp://docker:2376", private, Cluster{KeepsAPIServerOnLoopback: true}), Failed, "apiServerAddress"},
		"a rootless engine":      {layers(engine.Machine{Rootless: true}), Warning, "rootful"},
		"1.34 on v1":             {Cgroups(v1, Cluster{Minor: 34}), OK, ""},
		"1.35 on v1":             {Cgroups(v1, Cluster{}, Cluster{Minor: 35}), Failed, "--kubernetes 1.34"},
		"1.35 on v1, patched":    {Cgroups(v1, Cluster{Minor: 35, SetsFailCgroupV1: true}), OK, ""},
		"unknown version on v1":  {Cgroups(v1, Cluster{}), Warning, "unified_cgroup_hierarchy"},
		"rootless on v1":         {Cgroups(engine.Machine{CgroupV1: true, Rootless: true}), Failed, "unified_cgroup_hierarchy"},
		"1.19 and later on v2":   {Cgroups(v2, Cluster{Minor: 19}, Cluster{Minor: 37}, Cluster{}), OK, ""},
		"1.18 on v2":             {Cgroups(v2, Cluster{Minor: 18}), Failed, "1.19"},
		"half a gigabyte":        {Memory(engine.Machine{Memory: 1 << 29}), Failed, "4 GB"},
		"two gigabytes":          {Memory(engine.Machine{Memory: 2 << 30}), Warning, "--workers 0"},
		"eight gigabytes":        {Memory(engine.Machine{Memory: 8 << 30}), OK, ""},
		"a full disk":            {engineDisk(1e8), Failed, "prune --all"},
		"few instances":          {inotify(128, 1<<20), Warning, "instances=512 fs.inotify.max_user_watches=1048576"},
		"few watches":            {inotify(1024, 8192), Warning, "instances=1024 fs.inotify.max_user_watches=524288"},
		"enough of both":         {inotify(512, 65536), OK, ""},
		"a cache that is a file": {CacheDisk(file), Failed, "E2E_CACHE_DIR"},
	} {
		if got := test.got; got.Status != test.want || !strings.Contains(got.Fix, test.fix) || (got.Fix == "") != (test.want == OK) {
			t.Errorf("%s: got %+v, want %s with a fix that says %q", name, got, test.want, test.fix)
		}
	}
}

func TestOnlyTheEnginesOwnDefaultPlatformPasses(t *testing.T) {
	for platform, want := range map[string]Status{"": OK, "linux/arm64": OK, "linux/arm64/v8": OK, "aarch64": OK, "linux/amd64": Failed, "linux/arm/v7": Failed} {
		t.Setenv("DOCKER_DEFAULT_PLATFORM", platform)
		if got := Platform("arm64"); got.Status != want {
			t.Errorf("%q: got %+v", platform, got)
		}
	}
}

func TestPodmansProgramIsRefusedForADockerEngine(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"Os": "linux"}`) }))
	defer server.Close()
	docker, err := engine.ConnectTo(t.Context(), "tcp://"+server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for version, want := range map[string]Status{"podman version 5.4.2": Failed, "docker version 5.4.2": Failed, "Docker version 28.5.2, build ecc6942": OK} {
		if err := os.WriteFile(filepath.Join(dir, "docker"), []byte("#!/bin/sh\necho "+version+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		if got := Program(t.Context(), docker); got.Status != want {
			t.Errorf("%s: got %+v", version, got)
		}
	}
}

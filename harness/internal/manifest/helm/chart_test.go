package helm

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/download"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func isolate(t *testing.T) {
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	backoff := download.Backoff
	download.Backoff.Duration = 0
	t.Cleanup(func() { download.Backoff = backoff })
}

// publish serves versions 0.1.0, 0.1.5 and 0.2.0 of "sub" from a registry and from an index, and
// returns the URLs of both, and a switch that takes the server down.
func publish(t *testing.T) (repositories []string, down *atomic.Bool) {
	t.Helper()
	isolate(t)
	dir, routes, down := t.TempDir(), http.NewServeMux(), &atomic.Bool{}
	routes.Handle("/v2/", ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))))
	routes.Handle("/", http.FileServer(http.Dir(dir)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host := strings.TrimPrefix(server.URL, "http://")
	client, err := registry.NewClient(registry.ClientOptPlainHTTP())
	must(t, err)
	for _, version := range []string{"0.1.0", "0.1.5", "0.2.0"} {
		sub, err := loader.Load(workspaceWith(t, addSub(map[string]string{}, ".", version)).Dir)
		must(t, err)
		file, err := chartutil.Save(sub, dir)
		must(t, err)
		data, err := os.ReadFile(file)
		must(t, err)
		_, err = client.Push(data, host+"/charts/sub:"+version)
		must(t, err)
	}
	index, err := repo.IndexDirectory(dir, "")
	must(t, err)
	must(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o644))
	return []string{"oci://" + host + "/charts", server.URL + "/"}, down
}

func TestDependenciesComeFromTheirRepositories(t *testing.T) {
	repositories, down := publish(t)
	for _, repository := range repositories {
		t.Run(repository[:strings.Index(repository, ":")], func(t *testing.T) {
			down.Store(false)
			exact := workspaceWith(t, parentOf(repository, "0.1.0"))
			wantNames(t, mustLoad(t, exact, false), nil, "sub-0.1.0", "parent-1.0.0")
			if entries, _ := os.ReadDir(filepath.Join(exact.Dir, "chart")); len(entries) != 3 {
				t.Errorf("the chart's folder now has %v", entries)
			}

			ranged := parentOf(repository, "~0.1")
			wantNames(t, mustLoad(t, workspaceWith(t, ranged), false), nil, "sub-0.1.5", "parent-1.0.0")
			ranged["chart/Chart.lock"] = "dependencies: [{name: sub, version: 0.1.0}]"
			wantNames(t, mustLoad(t, workspaceWith(t, ranged), false), nil, "sub-0.1.0", "parent-1.0.0")

			for _, version := range []string{"9.0.0", "^9"} {
				_, err := Load(t.Context(), workspaceWith(t, parentOf(repository, version)), "chart", false)
				wantFault(t, err, fault.BlameChange, "version "+version)
			}

			down.Store(true)
			wantNames(t, mustLoad(t, exact, false), nil, "sub-0.1.0", "parent-1.0.0")
			_, err := Load(t.Context(), workspaceWith(t, parentOf(repository, "0.2.0")), "chart", false)
			wantFault(t, err, fault.BlameMachine, "503")
		})
	}
}

func TestChartStraightFromARegistry(t *testing.T) {
	repositories, _ := publish(t)
	workspace := workspaceWith(t, nil)
	loaded, err := Load(t.Context(), workspace, config.Path(repositories[0]+"/sub:0.2.0"), false)
	must(t, err)
	wantNames(t, loaded, nil, "sub-0.2.0")
	_, err = Load(t.Context(), workspace, config.Path(repositories[0]+"/sub"), false)
	wantFault(t, err, fault.BlameUsage, "is not a chart's URL")
}

func TestTheConfigLimitsADownload(t *testing.T) {
	isolate(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	host := silent.Listener.Addr().String()
	workspace := workspaceWith(t, nil)
	workspace.Config.Timeouts.Download.Duration = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for _, url := range []string{"http://" + host + "/sub:0.1.0", "oci://" + host + "/sub:0.1.0", "oci://" + host + "/sub:^0.1"} {
		_, err := Load(ctx, workspace, config.Path(url), false)
		wantFault(t, err, fault.BlameMachine, host)
		if fix := fault.Explain(err).Fix; !strings.Contains(fix, "timeouts.download") {
			t.Errorf("%s: the fix is %q, want it to name the limit", url, fix)
		}
	}
}

func TestOfflineTakesAStandInOfAnyVersion(t *testing.T) {
	repositories, _ := publish(t)
	workspace := workspaceWith(t, addSub(parentOf(repositories[0], "0.1.0"), "elsewhere", "7.0.0"))
	_, err := Load(t.Context(), workspace, "chart", true)
	wantFault(t, err, fault.BlameUsage, "an offline run cannot download the chart "+repositories[0]+"/sub:0.1.0")

	workspace.Config.Remotes = []config.Remote{{URL: "oci://*/sub:*", Offline: "elsewhere"}}
	loaded := mustLoad(t, workspace, true)
	wantNames(t, loaded, nil, "sub-7.0.0", "parent-1.0.0")
	wantNames(t, loaded, map[string]any{"sub": map[string]any{"install": false}}, "parent-1.0.0")
	wantNames(t, loaded, nil, "sub-7.0.0", "parent-1.0.0")
	if diff := cmp.Diff([]report.Substitution{{Wanted: repositories[0] + "/sub:0.1.0", Used: "elsewhere"}}, loaded.Substitutions); diff != "" {
		t.Errorf("substitutions (-want +got):\n%s", diff)
	}
}

func TestBundledDependencyIsUsedUnlessStale(t *testing.T) {
	files := addSub(parentOf("file://../sub", "^2"), "sub", "2.1.0")
	wantNames(t, mustLoad(t, workspaceWith(t, addSub(files, "chart/charts/sub", "2.0.0")), true), nil, "sub-2.0.0", "parent-1.0.0")
	wantNames(t, mustLoad(t, workspaceWith(t, addSub(files, "chart/charts/sub", "1.0.0")), true), nil, "sub-2.1.0", "parent-1.0.0")
}

func TestLoadRefusesBrokenCharts(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"cannot load the chart": {"other/Chart.yaml": ""},
		"is not a URL":          parentOf("@stable", "1.0.0"),
		"depends on itself":     parentOf("file://.", "1.0.0"),
		"is a library":          {"chart/Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0, type: library}"},
	} {
		_, err := Load(t.Context(), workspaceWith(t, files), "chart", true)
		wantFault(t, err, fault.BlameChange, want)
	}
}

func TestStandInTakesTheDependencysAlias(t *testing.T) {
	files := addSub(parentOf("oci://charts.example", "0.1.0"), "elsewhere", "7.0.0")
	files["chart/Chart.yaml"] = strings.Replace(files["chart/Chart.yaml"], "name: sub,", "name: sub, alias: other,", 1)
	workspace := workspaceWith(t, files)
	workspace.Config.Remotes = []config.Remote{{URL: "*", Offline: "elsewhere"}}
	wantNames(t, mustLoad(t, workspace, true), nil, "other-7.0.0", "parent-1.0.0")
}

func TestAnInTreeSubchartIsUsedWhateverItsVersion(t *testing.T) {
	for _, repository := range []string{"", "file://charts/sub", "file://./charts/sub/", "@stable"} {
		loaded := mustLoad(t, workspaceWith(t, addSub(parentOf(repository, "1.0.0"), "chart/charts/sub", "1.1.0")), true)
		wantNames(t, loaded, nil, "sub-1.1.0", "parent-1.0.0")
		wantNames(t, loaded, map[string]any{"sub": map[string]any{"install": false}}, "parent-1.0.0")
	}
}

func TestARepositoryThatAsksForAnHourIsNotAskedAgain(t *testing.T) {
	var requests atomic.Int32
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	host := busy.Listener.Addr().String()
	for _, url := range []string{"http://" + host + "/sub:0.1.0", "oci://" + host + "/sub:0.1.0", "oci://" + host + "/sub:^0.1"} {
		_, err := Load(t.Context(), workspaceWith(t, nil), config.Path(url), false)
		wantFault(t, err, fault.BlameMachine, "asks to wait 1h")
		if got := requests.Swap(0); got != 1 {
			t.Errorf("%s: %d requests", url, got)
		}
	}
}

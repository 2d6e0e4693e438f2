package harness_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/e2e-framework/pkg/envconf"

	"github.com/trainyard-ci/trainyard/harness"
)

// startedVariable is inherited by any process that a test starts.
const startedVariable = "HARNESS_TEST_STARTED"

func TestMain(m *testing.M) {
	if os.Getenv(startedVariable) != "" {
		panic("the test binary was run again")
	}
	if err := errors.Join(os.Setenv(startedVariable, "1"), os.Setenv("E2E_OFFLINE", "1")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestStartSaysWhyItCannot(t *testing.T) {
	const noEngine = "absent.sock"
	profiles := fstest.MapFS{"base.yaml": {Data: []byte("version: 1\nsuites: {compiled: {}}")}}
	for name, test := range map[string]struct {
		config, keep string
		options      harness.Options
		want         string
	}{
		"no config":          {want: "no e2e.yaml"},
		"a mistake":          {config: "version: 1\nimage: {}", want: "e2e.yaml:2: image: unknown key\nfix: "},
		"an unknown suite":   {config: "version: 1", options: harness.Options{Suites: []string{"a"}}, want: `no suite "a"`},
		"no available suite": {config: "version: 1\nsuites: {a: {needsRegistry: true}}", want: "can run on the cluster main"},
		"no profiles":        {config: "version: 1\nextends: base", want: `no built-in profile "base"`},
		"a bad variable":     {config: "version: 1", keep: "perhaps", want: `E2E_KEEP is "perhaps"`},
		"no such release":    {config: "version: 1", options: harness.Options{Release: "v1.0.0"}, want: "has no release to test"},
		"no engine":          {config: "version: 1", want: noEngine},
		// It gets as far as the engine only if the suite's specs are not listed, which runs this binary.
		"a compiled suite": {config: "version: 1\nextends: base", options: harness.Options{Profiles: profiles}, want: noEngine},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{".git/HEAD": "", "test/e2e/e2e_test.go": ""}
			if test.config != "" {
				files["e2e.yaml"] = test.config
			}
			dir := folderWith(t, files)
			t.Chdir(filepath.Join(dir, "test/e2e"))
			t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(os.TempDir(), noEngine))
			t.Setenv("E2E_CACHE_DIR", t.TempDir())
			t.Setenv("E2E_KEEP", test.keep)
			test.options.Log = io.Discard

			ctx, err := harness.Setup(test.options)(t.Context(), envconf.New())
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
			if _, err := harness.Finish()(ctx, envconf.New()); err != nil {
				t.Errorf("Finish after a failed Setup: %v", err)
			}
		})
	}
}

func TestStartTakesTheClusterOfARun(t *testing.T) {
	kubeconfig := filepath.Join(folderWith(t, map[string]string{"kubeconfig": `current-context: a
contexts: [{name: a, context: {cluster: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]`}), "kubeconfig")
	t.Setenv("E2E_KUBECONFIG_MAIN", kubeconfig)
	t.Setenv("E2E_IMAGE_MY_WORKLOAD", "trainyard.local/a/my-workload:1")

	environment := envconf.New()
	ctx, err := harness.Setup(harness.Options{})(t.Context(), environment)
	if err != nil {
		t.Fatal(err)
	}
	if file, host := environment.KubeconfigFile(), environment.Client().RESTConfig().Host; file != kubeconfig || host != "https://127.0.0.1:1" {
		t.Errorf("the environment has %s and %s", file, host)
	}
	cluster := harness.FromContext(ctx)
	if got := cluster.Image("my-workload"); got != "trainyard.local/a/my-workload:1" {
		t.Errorf("the image is %q", got)
	}
	if err := cluster.Stop(); err != nil {
		t.Error(err)
	}
}

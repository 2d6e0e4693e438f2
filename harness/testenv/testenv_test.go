package testenv_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/ginkgo"
	"github.com/trainyard-ci/trainyard/harness/testenv"
)

var suiteRunner = suite.Runner{ginkgo.Driver{}}

func TestMain(m *testing.M) {
	if ginkgo.IsChild() {
		os.Exit(ginkgo.Child(map[string]ginkgo.Compiled{"demo": {Specs: demoSpecs}, "waits": {Specs: waitSpecs}, "kept": {Specs: keptSpecs}}))
	}
	// Under -race, each child process would otherwise wait for a second as it exits.
	_ = os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
	os.Exit(m.Run())
}

func demoSpecs() {
	followPod := func(ctx SpecContext) {
		namespace := testenv.MainCluster().NewNamespace(ctx)
		history := namespace.WatchPods(ctx)
		Eventually(history.Pods).Should(ConsistOf(HaveField("Status.Phase", corev1.PodSucceeded)))
		Expect(history.Log(ctx, history.Pods()[0])).To(Equal("last words"))
	}
	It("passes", func(ctx SpecContext) {
		followPod(ctx)
		Expect(testenv.Param("kinds") + " " + testenv.Image("controller")).To(Equal("Widget manager:1"))
	})
	It("fails", func(ctx SpecContext) {
		followPod(ctx)
		Expect(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "shown"}}).To(BeNil())
	})
	It("waits in vain", func(ctx SpecContext) {
		testenv.Assertion("rule", func() {
			testenv.MainCluster().WaitFor(ctx, "a miracle", func() bool { return false }, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "shown"}})
		})
	})
	It("cannot create a Secret", func(ctx SpecContext) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "space", Name: "key"}, StringData: map[string]string{"password": "hunter2"}}
		testenv.Assertion("rule", func() { testenv.MainCluster().Create(ctx, secret) })
	})
	It("restarts beside others", func(ctx SpecContext) { testenv.MainCluster().Restart(ctx, "operators", "manager") })
}

// run runs one of demoSpecs, with a known gap for the assertion "rule".
func run(t *testing.T, name string, wait time.Duration) (spec report.Spec, requests, artifacts string) {
	t.Helper()
	return runOn(t, newAPIServer(t), name, wait, time.Minute)
}

func runOn(t *testing.T, server *apiServer, name string, wait, evidence time.Duration) (spec report.Spec, requests, artifacts string) {
	t.Helper()
	t.Parallel()
	env := suite.Env{
		Workspace: &source.Workspace{Subject: report.Subject{Version: "v1.0.0"}, Config: &config.Config{
			Suites:    map[string]config.Suite{"demo": {Params: map[string]config.Param{"kinds": {Text: "Widget"}}}},
			KnownGaps: map[string]config.KnownGap{"gap": {SpecMatch: config.SpecMatch{Versions: "1"}, Assertion: "rule"}},
			Timeouts:  config.Timeouts{Wait: config.Duration{Duration: wait}, Suite: config.Duration{Duration: time.Minute}, Evidence: config.Duration{Duration: evidence}},
		}},
		Clusters:  map[string]suite.Cluster{config.MainCluster: {Kubeconfig: server.kubeconfig}},
		Images:    map[string]suite.Image{"controller": {Reference: "manager:1"}},
		Artifacts: t.TempDir(),
	}
	result, err := suiteRunner.Run(t.Context(), env, suite.Options{Suites: []string{"demo"}, Focus: []string{"^demo " + name + "$"}})
	if err != nil || len(result.Specs) != 1 {
		t.Fatalf("got %+v, %v", result.Specs, err)
	}
	return result.Specs[0], server.history(), env.Artifacts
}

func expectFailure(t *testing.T, spec report.Spec, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if spec.State != report.SpecFailed || !strings.Contains(spec.Message, part) || !strings.Contains(spec.Location, "testenv_test.go:") {
			t.Errorf("want a failure in this file with %q, got %+v", part, spec)
		}
	}
}

const cleanUp = `DELETE /api/v1/namespaces/e2e-spec-\w+\nDELETE /api/v1/namespaces/e2e-spec-\w+/pods\n$`

func TestASpecThatPassesOnlyCleansUp(t *testing.T) {
	spec, requests, _ := run(t, "passes", time.Minute)
	if spec.State != report.SpecPassed || spec.Artifacts != "" {
		t.Errorf("got %+v", spec)
	}
	if !regexp.MustCompile(cleanUp).MatchString(requests) || strings.Contains(requests, "/operators/") {
		t.Errorf("requests:\n%s", requests)
	}
}

func TestALogThatTheKubeletCannotFollowIsStillRead(t *testing.T) {
	server := newAPIServer(t)
	server.mux.HandleFunc("GET /api/v1/namespaces/{name}/pods/brief/log", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("follow") {
			_, _ = io.WriteString(w, "last failed to create fsnotify watcher: too many open files")
		} else {
			_, _ = io.WriteString(w, "last words")
		}
	})
	if spec, _, _ := runOn(t, server, "passes", time.Minute, time.Minute); spec.State != report.SpecPassed {
		t.Errorf("got %+v", spec)
	}
}

func TestASpecThatFailsIsDumpedBeforeItCleansUp(t *testing.T) {
	spec, requests, artifacts := run(t, "fails", time.Minute)
	expectFailure(t, spec, "Pod shown: ")
	if saved, _ := os.ReadFile(filepath.Join(artifacts, spec.Artifacts, "objects.yaml")); !strings.Contains(string(saved), "name: shown") || strings.Contains(spec.Message, "metadata") {
		t.Errorf("the whole object should be saved, and not in the message:\n%s\n%s", saved, spec.Message)
	}
	for _, namespace := range []string{"operators", "stateful", "agents"} {
		if !regexp.MustCompile(`(?s)GET /api/v1/namespaces/` + namespace + `/pods\n.*` + cleanUp).MatchString(requests) {
			t.Errorf("%s was not looked at. Requests:\n%s", namespace, requests)
		}
	}
	if dumps, _ := filepath.Glob(filepath.Join(artifacts, spec.Artifacts, "main", "e2e-spec-*", "objects")); len(dumps) != 1 {
		t.Errorf("%q has the dumps %v", spec.Artifacts, dumps)
	}
}

func TestADumpThatHangsIsGivenUp(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for timeouts.evidence")
	}
	server := newAPIServer(t)
	server.mux.HandleFunc("/api/v1/namespaces/operators/events", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(15 * time.Second):
			t.Error("the dump outlasted timeouts.evidence")
		}
	})
	spec, requests, _ := runOn(t, server, "fails", time.Minute, 2*time.Second)
	expectFailure(t, spec, "Pod shown: ")
	if !regexp.MustCompile(`(?s)/operators/events\n.*` + cleanUp).MatchString(requests) {
		t.Errorf("requests:\n%s", requests)
	}
}

func TestAWaitThatTimesOutIsNoGap(t *testing.T) {
	spec, _, _ := run(t, "waits in vain", 10*time.Millisecond)
	expectFailure(t, spec, "timed out after 10ms waiting for a miracle", "seen: Pod shown")
}

func TestAnAPIErrorIsNoGapAndShowsNoSecret(t *testing.T) {
	spec, _, _ := run(t, "cannot create a Secret", time.Minute)
	expectFailure(t, spec, "cannot create Secret space/key")
	if strings.Contains(spec.Message, "hunter2") {
		t.Errorf("the message has the Secret's data: %s", spec.Message)
	}
}

func TestOnlyASerialSpecMayRestart(t *testing.T) {
	spec, _, _ := run(t, "restarts beside others", time.Minute)
	expectFailure(t, spec, "must be Serial")
}

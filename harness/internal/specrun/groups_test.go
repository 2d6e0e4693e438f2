package specrun

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/specrun/session"
)

func init() {
	childSuites["grouped"] = func() {
		for _, name := range []string{"a", "b"} {
			ginkgo.Describe("", ginkgo.Ordered, func() {
				ginkgo.It(name+"1", func() {})
				ginkgo.Context("", ginkgo.Ordered, func() { ginkgo.It(name+"2", func() {}) })
			})
		}
		ginkgo.Describe("c", func() {
			ginkgo.It("(1|2)", func() {})
			ginkgo.It("(1|2) too", func() {})
		})
	}
}

func TestEachGroupRunsAlone(t *testing.T) {
	t.Parallel()
	env := newEnv(t)
	groups, err := ListGroups(t.Context(), env.Workspace, Options{Suites: []string{"grouped"}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, group := range groups {
		options, want := Options{Suites: []string{"grouped"}}, states{}
		var names []string
		for _, spec := range group {
			if !slices.Equal(spec.Labels, []string{"grouped"}) {
				t.Errorf("%s has the labels %q", spec.Name, spec.Labels)
			}
			options.Focus, names, want[spec.Name] = append(options.Focus, FocusOn(spec.Suite, spec.Name)), append(names, spec.Name), "passed"
		}
		expectStates(t, mustRun(t, env, options).Specs, want)
		got = append(got, strings.Join(names, "+"))
	}
	slices.Sort(got)
	if diff := cmp.Diff([]string{"a1+a2", "b1+b2", "c (1|2)", "c (1|2) too"}, got); diff != "" {
		t.Errorf("groups (-want +got):\n%s", diff)
	}
}

func TestAuditOfASharedCluster(t *testing.T) {
	t.Parallel()
	const repository = "registry.example.com/e2e/controller"
	inNamespace := func(namespace, image, id string) corev1.Pod {
		pod := podOf("in-"+namespace, image, id)
		pod.Namespace = namespace
		return pod
	}
	env := newEnv(t)
	env.Images, env.Replaced = map[string]Image{"controller": {Reference: repository + ":1", ID: "sha256:aa", Pushed: "sha256:dd"}}, replacedRepositories
	cluster := servePods(t, []corev1.Pod{
		inNamespace("theirs", "kubeflow/mnist:v1", ""),
		inNamespace("made", "kubeflow/mnist:v1", ""),
		inNamespace("e2e-spec-x", "kubeflow/mnist:v1", ""),
		inNamespace("right", repository+":1", repository+"@sha256:dd"),
		inNamespace("moved", repository+":1", repository+"@sha256:ee"),
	}, nil)[config.MainCluster]
	cluster.Shared = &session.Shared{Created: []string{"made"}}
	env.Clusters = map[string]Cluster{config.MainCluster: cluster}

	result := mustRun(t, env, Options{Suites: []string{"mixed"}, Focus: []string{"passes"}})
	message := result.Specs[len(result.Specs)-1].Message
	for namespace, want := range map[string]bool{"theirs": false, "made": true, "e2e-spec-x": true, "right": false, "moved": true} {
		if strings.Contains(message, "pod "+namespace+"/") != want {
			t.Errorf("the pod in %s should be a finding: %t\n%s", namespace, want, message)
		}
	}
	if !slices.Equal(result.Verified, []string{"controller"}) {
		t.Errorf("verified %q", result.Verified)
	}
}

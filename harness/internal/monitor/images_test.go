package monitor

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var ourImages = Images{
	Provided: map[string]Image{
		"controller": {Reference: "trainyard.local/demo/controller:1", ID: "sha256:aa"},
		"workload":   {Reference: "trainyard.local/demo/workload:1", ID: "sha256:dd"},
		"mnist":      {Reference: "kubeflow/mnist:mine", ID: "sha256:bb"},
	},
	Replaced:  map[string]string{"ghcr.io/demo/controller": "controller", "kubeflow/mnist": "mnist"},
	Own:       map[string]string{"trainyard.local/demo/controller": "controller", "trainyard.local/demo/workload": "workload", "trainyard.local/demo/tool": "tool"},
	Installed: []string{"controller"},
	Owns:      func(namespace string) bool { return namespace != "theirs" },
}

func podOf(name, image, id string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, InitContainers: []corev1.Container{{Name: "c", Image: image}}},
		Status:     corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "c", ImageID: id}}},
	}
}

func TestTheImageOfOnePod(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ pod, image, id, finding, verified string }{
		"ours":                     {"new", "trainyard.local/demo/controller:1", "sha256:aa", "", "controller"},
		"ours, not started":        {"new", "trainyard.local/demo/controller:1", "", "", ""},
		"ours, with another ID":    {"new", "trainyard.local/demo/controller:1", "sha256:cc", "sha256:cc", ""},
		"ours, known by digest":    {"new", "trainyard.local/demo/controller:1", "example.com/other@sha256:cc", "", ""},
		"ours, in that repository": {"new", "docker.io/kubeflow/mnist:mine", "sha256:bb", "", "mnist"},
		"published":                {"new", "ghcr.io/demo/controller:v1", "", "published", ""},
		"published, spelled out":   {"new", "docker.io/kubeflow/mnist", "sha256:cc", "published", ""},
		"published, by digest":     {"new", "kubeflow/mnist@sha256:" + strings.Repeat("c", 64), "", "published", ""},
		"unrelated":                {"new", "ghcr.io/demo/controller-tools:v1", "sha256:cc", "", ""},
		"an older build":           {"new", "trainyard.local/demo/workload:0", "sha256:cc", "a different build", ""},
		"one that was not built":   {"new", "trainyard.local/demo/tool:0", "sha256:cc", "has not built", ""},
		"an old controller":        {"earlier", "trainyard.local/demo/controller:0", "sha256:cc", "a different build", ""},
		"an old test's workload":   {"earlier", "trainyard.local/demo/workload:0", "sha256:cc", "", ""},
		"other people's":           {"theirs", "trainyard.local/demo/controller:0", "sha256:cc", "", ""},
	} {
		v := newVerifier("main", ourImages, map[types.UID]bool{"earlier": true})
		v.check(podOf(test.pod, test.image, test.id))
		findings := v.findings(nil)
		if found := strings.Join(findings.WrongImages, "\n"); (found == "") != (test.finding == "") || !strings.Contains(found, test.finding) {
			t.Errorf("%s: found %q, want %q", name, found, test.finding)
		}
		if got := strings.Join(findings.Verified, " "); got != test.verified {
			t.Errorf("%s: verified %q, want %q", name, got, test.verified)
		}
	}
}

func TestAPublishedOperandNamesWhereItIsPassed(t *testing.T) {
	t.Parallel()
	manager := podOf("manager", "trainyard.local/demo/controller:1", "sha256:aa")
	manager.Spec.InitContainers[0].Args = []string{"--worker-image=kubeflow/mnist:v1"}
	v := newVerifier("main", ourImages, nil)
	v.check(manager)
	v.check(podOf("worker", "kubeflow/mnist:v1", ""))
	if got := v.findings(nil).WrongImages; len(got) != 1 || !strings.HasSuffix(got[0], "/manager gets that name from the argument --worker-image, so patch that to $(image:mnist)") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyThePodsOfTheseTestsAreJudged(t *testing.T) {
	each(t, map[string]func(*operator){"a published copy": func(o *operator) {
		create := func(pod *corev1.Pod, phase corev1.PodPhase) {
			status := pod.Status
			pod.Namespace, pod.Spec.Containers = "default", []corev1.Container{{Name: "main", Image: "other"}}
			must(o.t, o.Create(o.t.Context(), pod))
			pod.Status, pod.Status.Phase = status, phase
			must(o.t, o.Status().Update(o.t.Context(), pod))
		}
		create(podOf("earlier", "kubeflow/mnist:v1", "sha256:cc"), corev1.PodSucceeded)
		create(podOf("manager", "trainyard.local/demo/controller:1", "sha256:aa"), corev1.PodRunning)
		must(o.t, o.Expect(o.t.Context(), ourImages))
		impostor := podOf("impostor", "kubeflow/mnist:v1", "sha256:cc")
		create(impostor, corev1.PodSucceeded)
		must(o.t, o.Delete(o.t.Context(), impostor))

		findings, err := o.Check(o.t.Context())
		must(o.t, err)
		want := Findings{
			WrongImages: []string{`pod default/impostor on cluster main: container c uses the published kubeflow/mnist:v1 in place of this run's image "mnist"`},
			Verified:    []string{"controller"},
		}
		if diff := cmp.Diff(want, findings); diff != "" {
			o.t.Errorf("-want +got:\n%s", diff)
		}
	}})
}

func TestAWrongImageBetweenTwoSuitesIsReported(t *testing.T) {
	each(t, map[string]func(*operator){"a pod that has gone": func(o *operator) {
		must(o.t, o.Expect(o.t.Context(), ourImages))
		impostor := podOf("impostor", "kubeflow/mnist:v1", "")
		impostor.Namespace, impostor.Spec.Containers = "default", []corev1.Container{{Name: "main", Image: "other"}}
		must(o.t, o.Create(o.t.Context(), impostor))
		must(o.t, o.Delete(o.t.Context(), impostor))
		must(o.t, o.sync(o.t.Context()))
		o.Clear()
		must(o.t, o.Expect(o.t.Context(), ourImages))
		for _, want := range []int{1, 0} {
			findings, err := o.Check(o.t.Context())
			must(o.t, err)
			if o.Clear(); len(findings.WrongImages) != want {
				o.t.Errorf("found %q, want %d lines", findings.WrongImages, want)
			}
		}
	}})
}

func TestAWrongImageThatOneCheckSkipsStaysForTheNext(t *testing.T) {
	t.Parallel()
	m := &Monitor{images: newVerifier("main", ourImages, nil)}
	m.images.check(podOf("mine", "ghcr.io/demo/controller:v1", ""))
	m.images.check(podOf("neighbour", "ghcr.io/demo/controller:v1", ""))
	first := m.findings(func(namespace string) bool { return namespace == "neighbour" }).WrongImages
	m.Clear()
	second := m.findings(nil).WrongImages
	if len(first) != 1 || !strings.HasPrefix(first[0], "pod mine/") || len(second) != 1 || !strings.HasPrefix(second[0], "pod neighbour/") {
		t.Errorf("found %q, and then %q", first, second)
	}
}

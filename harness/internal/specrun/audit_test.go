package specrun

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var (
	ourImages = map[string]Image{
		"controller": {Reference: "trainyard.local/demo/controller:1", ID: "sha256:aa"},
		"mnist":      {Reference: "kubeflow/mnist:mine", ID: "sha256:bb"},
	}
	replacedRepositories = map[string]string{"ghcr.io/demo/controller": "controller", "kubeflow/mnist": "mnist"}
)

func podOf(name, image, id string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "space", Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{InitContainers: []corev1.Container{{Name: "c", Image: image}}},
		Status:     corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "c", ImageID: id}}},
	}
}

func TestAuditOfOnePod(t *testing.T) {
	for name, test := range map[string]struct{ image, id, finding, verified string }{
		"ours":                     {"trainyard.local/demo/controller:1", "sha256:aa", "", "controller"},
		"ours, not started":        {"trainyard.local/demo/controller:1", "", "", ""},
		"ours, with another ID":    {"trainyard.local/demo/controller:1", "sha256:cc", "sha256:cc", ""},
		"ours, known by digest":    {"trainyard.local/demo/controller:1", "example.com/other@sha256:cc", "", ""},
		"ours, in that repository": {"docker.io/kubeflow/mnist:mine", "sha256:bb", "", "mnist"},
		"published":                {"ghcr.io/demo/controller:v1", "", "published", ""},
		"published, spelled out":   {"docker.io/kubeflow/mnist", "sha256:cc", "published", ""},
		"published, by digest":     {"kubeflow/mnist@sha256:" + strings.Repeat("c", 64), "", "published", ""},
		"unrelated":                {"ghcr.io/demo/controller-tools:v1", "sha256:cc", "", ""},
	} {
		a := newAudit(ourImages, replacedRepositories)
		pod := podOf("p", test.image, test.id)
		a.check("main", &pod, true)
		if found := a.message(); (found == "") != (test.finding == "") || !strings.Contains(found, test.finding) {
			t.Errorf("%s: found %q, want %q", name, found, test.finding)
		}
		if (len(a.verified) > 0) != (test.verified != "") || (test.verified != "" && !a.verified[test.verified]) {
			t.Errorf("%s: verified %v, want %q", name, a.verified, test.verified)
		}
	}
}

func TestAPublishedCopyFailsASuiteThatPassed(t *testing.T) {
	t.Parallel()
	earlier := podOf("earlier", "kubeflow/mnist:v1", "sha256:cc")
	earlier.Status.Phase = corev1.PodSucceeded
	env := newEnv(t)
	env.Images, env.Replaced = ourImages, replacedRepositories
	env.Clusters = servePods(t,
		[]corev1.Pod{earlier, podOf("manager", "trainyard.local/demo/controller:1", "sha256:aa")},
		[]corev1.Pod{earlier, podOf("impostor", "kubeflow/mnist:v1", "sha256:cc")})

	result := mustRun(t, env, Options{Suites: []string{"mixed"}, Focus: []string{"passes"}})
	const name = "pods run the images under test"
	message := expectStates(t, result.Specs, states{"Widget passes": "passed", name: "failed"})[name].Message
	if !strings.Contains(message, "space/impostor") || strings.Contains(message, "earlier") {
		t.Errorf("the message should name only the new pod:\n%s", message)
	}
	if diff := cmp.Diff([]string{"controller"}, result.Verified); diff != "" {
		t.Errorf("verified (-want +got):\n%s", diff)
	}
}

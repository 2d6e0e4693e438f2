package diagnose

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

func TestAMissingOperandNamesWhereItIsPassed(t *testing.T) {
	t.Parallel()
	operator := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "operator"}}
	operator.Spec.Template.Spec.Containers = []corev1.Container{{
		Env:  []corev1.EnvVar{{Name: "RELATED_IMAGE_AGENT", Value: "agent:v1"}},
		Args: []string{"--proxy-image=proxy:v1", "--backup-image", "backup:v1", "--address=other:1"},
	}}
	cluster := &kube.Client{Typed: fake.NewClientset(operator)}
	for image, want := range map[string]string{
		"agent:v1":  "Deployment system/operator gets this image's name from the variable RELATED_IMAGE_AGENT",
		"proxy:v1":  "from the argument --proxy-image",
		"backup:v1": "from the argument --backup-image. In the config, add the image to images and to that component's images, and patch that value to $(image:NAME)",
		"other:1":   listImageFix,
	} {
		pod := managerPod(image)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "manager", State: waiting("ImagePullBackOff", "dial tcp: i/o timeout")}}
		if found := Pod(t.Context(), cluster, pod); found == nil || !strings.Contains(found.Fix, want) {
			t.Errorf("%s: got %+v, want a fix with %q", image, found, want)
		}
	}
}

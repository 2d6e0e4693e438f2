package diagnose

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// explainOperand adds to the lack of an image which controller was told to use it. Listing such an
// image in the config is not enough, since replaces changes no variable or argument.
func (c container) explainOperand(ctx context.Context, cluster *kube.Client, found *fault.Error) *fault.Error {
	if !strings.Contains(found.Fix, listImageFix) {
		return found
	}
	deployments, err := cluster.Typed.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return found
	}
	for _, deployment := range deployments.Items {
		if passed, ok := resource.Passing(deployment.Spec.Template.Spec, c.spec().Image); ok {
			return found.WithFix("Deployment %s/%s gets this image's name from %s. In the config, add the image to images and to that component's images, "+
				"and patch that value to $(image:NAME). If the image is published, just list it in the suite's preload.", deployment.Namespace, deployment.Name, passed)
		}
	}
	return found
}

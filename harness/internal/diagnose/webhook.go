package diagnose

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

var (
	failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)".*`)
	serviceURL    = regexp.MustCompile(`https://([^./]+)\.([^./]+)\.svc`)
)

// Webhook explains the first failed call of a webhook that text reports. It returns nil if there is none.
func Webhook(ctx context.Context, c *kube.Client, text string) *fault.Error {
	failed := failedWebhook.FindStringSubmatch(text)
	if failed == nil {
		return nil
	}
	said, name := failed[0], failed[1]
	switch {
	case strings.Contains(said, "x509: certificate is valid for"), strings.Contains(said, "x509: certificate is not valid for"):
		return fault.Change("webhook %s has a bad certificate: it is for another name", name).WithEvidence(said).
			WithFix("Issue the certificate for SERVICE.NAMESPACE.svc. A changed namespace or name prefix is the usual reason.")
	case strings.Contains(said, "x509:"), strings.Contains(said, "unable to load root certificates"):
		return fault.Change("webhook %s has a bad certificate: the API server does not trust it", name).WithEvidence(said).
			WithFix("Check that the certificate is in date, and that the webhook's caBundle holds the authority that signed it.")
	}
	if service := serviceURL.FindStringSubmatch(said); service != nil {
		said += "\n" + endpointsOf(ctx, c, service[2], service[1])
	}
	return fault.Change("webhook %s does not answer", name).WithEvidence(strings.TrimSpace(said)).
		WithFix("Check the Service's selector and target port, and the webhook's path, against what the controller serves.")
}

// endpointsOf says where a Service leads.
func endpointsOf(ctx context.Context, c *kube.Client, namespace, service string) string {
	list, err := c.Typed.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service})
	if err != nil {
		return ""
	}
	var targets []string
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			for _, port := range slice.Ports {
				if ptr.Deref(endpoint.Conditions.Ready, true) && endpoint.TargetRef != nil && port.Port != nil {
					targets = append(targets, fmt.Sprintf("port %d of pod %s", *port.Port, endpoint.TargetRef.Name))
				}
			}
		}
	}
	if len(targets) == 0 {
		targets = []string{"no ready pod"}
	}
	return fmt.Sprintf("Service %s/%s routes to %s.", namespace, service, strings.Join(targets, ", "))
}

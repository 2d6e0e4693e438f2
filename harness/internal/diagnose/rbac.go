package diagnose

import (
	"context"
	"regexp"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

// forbidden matches the API server's refusal of a service account.
var forbidden = regexp.MustCompile(`User "system:serviceaccount:([^":]+):([^"]+)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"` +
	`(?: in the namespace "([^"]+)")?`)

// denial is a right that a service account lacks. Its namespace is "" at the cluster's scope.
type denial struct {
	accountNamespace, account        string
	verb, resource, group, namespace string
}

func parseDenial(line string) (denial, bool) {
	m := forbidden.FindStringSubmatch(line)
	if m == nil {
		return denial{}, false
	}
	return denial{m[1], m[2], m[3], m[4], m[5], m[6]}, true
}

// stillApplies asks the cluster again, since a role may have arrived after its controller.
func (d denial) stillApplies(ctx context.Context, c *kube.Client) bool {
	resource, subresource, _ := strings.Cut(d.resource, "/")
	review, err := c.Typed.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:   "system:serviceaccount:" + d.accountNamespace + ":" + d.account,
			Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + d.accountNamespace},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: d.verb, Group: d.group, Resource: resource, Subresource: subresource, Namespace: d.namespace,
			},
		},
	}, metav1.CreateOptions{})
	return err == nil && !review.Status.Allowed
}

func (d denial) fault() *fault.Error {
	resource, subresource, isSub := strings.Cut(d.resource, "/")
	name := schema.GroupResource{Group: d.group, Resource: resource}.String()
	if isSub {
		name += "/" + subresource
	}
	role := "ClusterRole"
	if d.namespace == d.accountNamespace {
		role = "Role"
	}
	return fault.Change("service account %s/%s has no RBAC permission to %s %s", d.accountNamespace, d.account, d.verb, name).
		WithFix("Add {apiGroups: [%q], resources: [%s], verbs: [%s]} to its %s.", d.group, d.resource, d.verb, role)
}

package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// webhook is a validating, mutating or conversion webhook. The first has all the fields we need.
type webhook struct {
	admissionregistrationv1.ValidatingWebhook
	// converts is the API group of a conversion webhook.
	converts string
}

// webhooksOf returns those that an object registers. It leaves out a malformed one, which the API
// server will refuse.
func webhooksOf(object *unstructured.Unstructured) []webhook {
	decode := runtime.DefaultUnstructuredConverter.FromUnstructured
	var hooks []webhook
	switch resource.KindOf(object) {
	case resource.MutatingWebhooks, resource.ValidatingWebhooks:
		for _, fields := range resource.MapsIn(object.Object["webhooks"]) {
			var hook webhook
			if decode(fields, &hook.ValidatingWebhook) == nil {
				hooks = append(hooks, hook)
			}
		}
	case resource.CRD:
		var hook webhook
		fields := resource.MapAt(object.Object, "spec", "conversion", "webhook")
		// With one version there is nothing to convert, and scaffolds leave such a webhook unserved.
		if len(resource.MapsIn(resource.MapAt(object.Object, "spec")["versions"])) > 1 && fields != nil && decode(fields, &hook.ValidatingWebhook) == nil {
			hook.Name = "converting " + object.GetName()
			hook.converts, _ = resource.MapAt(object.Object, "spec")["group"].(string)
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// guards says that the object cannot be created without this webhook's answer.
func (h webhook) guards(object *unstructured.Unstructured, resource schema.GroupVersionResource) bool {
	optional := ptr.Deref(h.FailurePolicy, admissionregistrationv1.Fail) != admissionregistrationv1.Fail
	if optional || len(h.MatchConditions) > 0 || h.NamespaceSelector.Size() > 0 {
		return false
	}
	if h.ObjectSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(h.ObjectSelector)
		if err != nil || !selector.Matches(labels.Set(object.GetLabels())) {
			return false
		}
	}
	return slices.ContainsFunc(h.Rules, func(rule admissionregistrationv1.RuleWithOperations) bool {
		return listed(rule.Operations, admissionregistrationv1.Create) && listed(rule.APIGroups, resource.Group) &&
			listed(rule.APIVersions, resource.Version) && slices.Contains(rule.Resources, resource.Resource)
	})
}

// kinds returns those of the cluster's kinds that the webhook's rules name outright.
func (h webhook) kinds(mapper meta.RESTMapper) []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, rule := range h.Rules {
		for _, group := range rule.APIGroups {
			for _, version := range rule.APIVersions {
				for _, resource := range rule.Resources {
					kind, err := mapper.KindFor(schema.GroupVersionResource{Group: group, Version: version, Resource: resource})
					if err == nil && kind.Group == group {
						kinds = append(kinds, kind)
					}
				}
			}
		}
	}
	return kinds
}

// Intercepted returns a test of whether the objects register a webhook for an API group.
func Intercepted(objects []*unstructured.Unstructured) func(group string) bool {
	var groups []string
	for _, object := range objects {
		for _, hook := range webhooksOf(object) {
			for _, rule := range hook.Rules {
				groups = append(groups, rule.APIGroups...)
			}
			if hook.converts != "" {
				groups = append(groups, hook.converts)
			}
		}
	}
	return func(group string) bool { return listed(groups, group) }
}

// listed says that one of a webhook rule's lists includes the value.
func listed[T ~string](list []T, value T) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

// Reviews of nothing. A webhook will object to them, and that is an answer.
const (
	admissionReview = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",` +
		`"request":{"uid":"trainyard-probe","operation":"CREATE","dryRun":true}}`
	conversionReview = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview",` +
		`"request":{"uid":"trainyard-probe","objects":[]}}`
)

// call sends the webhook a review through the API server's proxy to its Service.
func (h webhook) call(ctx context.Context, c *kube.Client) []poll.Blocker {
	service := h.ClientConfig.Service
	if service == nil {
		return nil // It is not served from the cluster.
	}
	silent := poll.Blocker{Subject: "webhook " + h.Name}
	if len(h.ClientConfig.CABundle) == 0 {
		silent.Status = "its caBundle has not been injected"
		return []poll.Blocker{silent}
	}
	review := admissionReview
	if h.converts != "" {
		review = conversionReview
	}
	path := ptr.Deref(service.Path, "/")
	err := c.Typed.CoreV1().RESTClient().Post().
		AbsPath(fmt.Sprintf("/api/v1/namespaces/%s/services/https:%s:%d/proxy%s", service.Namespace, service.Name, ptr.Deref(service.Port, 443), path)).
		SetHeader("Content-Type", "application/json").Body([]byte(review)).
		Do(ctx).Error()
	var code int32
	if answer := new(apierrors.StatusError); errors.As(err, &answer) {
		code = answer.Status().Code
	}
	// The API server's own errors are Status objects, so an unexpected one is the webhook's.
	fromWebhook := apierrors.IsUnexpectedServerError(err)
	switch {
	case err == nil, fromWebhook && code != http.StatusNotFound && code <= http.StatusInternalServerError:
		return nil
	case code == http.StatusNotFound && fromWebhook:
		if h.converts == "" && h.isIdle(c.RESTMapper()) {
			return nil
		}
		silent.Status = fmt.Sprintf("Service %s/%s does not serve %s", service.Namespace, service.Name, path)
		silent.GracePeriod = diagnose.GracePeriod(ctx)
	case code == http.StatusNotFound:
		silent.Status, silent.GracePeriod = err.Error(), diagnose.GracePeriod(ctx)
	default:
		silent.Status = err.Error()
	}
	return []poll.Blocker{silent}
}

// isIdle says that the webhook is only for kinds that the cluster lacks, so nothing can call it.
func (h webhook) isIdle(mapper meta.RESTMapper) bool {
	for _, rule := range h.Rules {
		for _, name := range slices.Concat(rule.APIGroups, rule.APIVersions, rule.Resources) {
			if strings.ContainsAny(name, "*/") {
				return false
			}
		}
	}
	return len(h.kinds(mapper)) == 0
}

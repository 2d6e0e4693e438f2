package webhook

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"

	"example.com/task-operator/api/v1alpha1"
)

// These must agree with config/webhook and config/manager.
const (
	serviceName       = "task-webhook"
	secretName        = "task-webhook-cert"
	configurationName = "task-validation"
	// certDir is where controller-runtime's webhook server looks by default.
	certDir = "/tmp/k8s-webhook-server/serving-certs"
)

// Setup makes the manager write a certificate into the webhook's Secret, and serve the webhook
// once the kubelet has mounted it. The manager is not ready until then.
func Setup(manager ctrl.Manager, namespace string) error {
	starter := &starter{manager: manager, certMounted: make(chan struct{})}
	return errors.Join(
		rotator.AddRotator(manager, &rotator.CertRotator{
			SecretKey: types.NamespacedName{Namespace: namespace, Name: secretName},
			CertDir:   certDir,
			CAName:    "task-operator-ca",
			DNSName:   serviceName + "." + namespace + ".svc",
			Webhooks:  []rotator.WebhookInfo{{Type: rotator.Validating, Name: configurationName}},
			IsReady:   starter.certMounted,
		}),
		manager.Add(starter),
		manager.AddReadyzCheck("webhook", starter.ready),
	)
}

// starter holds the webhook server back, since it fails if it starts with no certificate.
type starter struct {
	manager     ctrl.Manager
	certMounted chan struct{}
	registered  atomic.Bool
}

// NeedLeaderElection is false because every replica gets admission requests.
func (*starter) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (s *starter) Start(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.certMounted:
	}
	if err := ctrl.NewWebhookManagedBy(s.manager, &v1alpha1.Task{}).WithValidator(validator{}).Complete(); err != nil {
		return err
	}
	s.registered.Store(true)
	return nil
}

func (s *starter) ready(request *http.Request) error {
	// Asking the manager for its webhook server would start it.
	if !s.registered.Load() {
		return errors.New("the certificate is not mounted yet")
	}
	return s.manager.GetWebhookServer().StartedChecker()(request)
}

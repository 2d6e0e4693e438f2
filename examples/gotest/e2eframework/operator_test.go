//go:build long

// Package e2eframework tests examples/operator with sigs.k8s.io/e2e-framework.
package e2eframework

import (
	"context"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/trainyard-ci/trainyard/harness"
)

var environment = env.New()

func TestMain(m *testing.M) {
	// In the operator's own repository, Source can be left out.
	environment.Setup(harness.Setup(harness.Options{Source: "../../operator"}))
	environment.Finish(harness.Finish())
	os.Exit(environment.Run(m))
}

func TestWebhook(t *testing.T) {
	refuses := func(ctx context.Context, t *testing.T, config *envconf.Config) context.Context {
		task := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.com/v1alpha1", "kind": "Task",
			"metadata": map[string]any{"name": "refused", "namespace": "default"},
			"spec":     map[string]any{"image": harness.FromContext(ctx).Image("workload"), "managedBy": "example.com/nobody"},
		}}
		if err := config.Client().Resources().Create(ctx, task); err == nil || !strings.Contains(err.Error(), "spec.managedBy: Unsupported value") {
			t.Errorf("got %v, want the webhook's refusal", err)
		}
		return ctx
	}
	environment.Test(t, features.New("managedBy").Assess("an unknown value is refused", refuses).Feature())
}

package webhook

import (
	"strings"
	"testing"

	"example.com/task-operator/api/v1alpha1"
)

func TestValidation(t *testing.T) {
	create := func(spec v1alpha1.TaskSpec) error {
		_, err := validator{}.ValidateCreate(t.Context(), &v1alpha1.Task{Spec: spec})
		return err
	}
	update := func(spec v1alpha1.TaskSpec) error {
		_, err := validator{}.ValidateUpdate(t.Context(), &v1alpha1.Task{}, &v1alpha1.Task{Spec: spec})
		return err
	}
	for _, test := range []struct {
		name    string
		err     error
		refusal string
	}{
		{"default", create(v1alpha1.TaskSpec{}), ""},
		{"delegated", create(v1alpha1.TaskSpec{ManagedBy: v1alpha1.MultiKueueController}), ""},
		{"unknown", create(v1alpha1.TaskSpec{ManagedBy: "nobody"}), "spec.managedBy: Unsupported value"},
		{"unchanged", update(v1alpha1.TaskSpec{}), ""},
		{"other manager", update(v1alpha1.TaskSpec{ManagedBy: v1alpha1.MultiKueueController}), "immutable"},
		{"other image", update(v1alpha1.TaskSpec{Image: "other"}), "spec.image"},
		{"other input", update(v1alpha1.TaskSpec{Input: "other"}), "spec.input"},
	} {
		if test.err == nil && test.refusal == "" {
			continue
		}
		if test.err == nil || test.refusal == "" || !strings.Contains(test.err.Error(), test.refusal) {
			t.Errorf("%s: got error %v, want refusal %q", test.name, test.err, test.refusal)
		}
	}
}

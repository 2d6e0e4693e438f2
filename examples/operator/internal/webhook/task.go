// Package webhook validates Tasks.
package webhook

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"example.com/task-operator/api/v1alpha1"
)

var (
	knownControllers = []string{v1alpha1.BuiltInController, v1alpha1.MultiKueueController}
	specPath         = field.NewPath("spec")
)

type validator struct{}

// ValidateCreate refuses a managedBy that no controller would act on.
func (validator) ValidateCreate(_ context.Context, task *v1alpha1.Task) (admission.Warnings, error) {
	if name := task.Spec.ManagedBy; name != "" && !slices.Contains(knownControllers, name) {
		return nil, refusal(task, field.ErrorList{field.NotSupported(specPath.Child("managedBy"), name, knownControllers)})
	}
	return nil, nil
}

// ValidateUpdate refuses a changed spec, because some controller may have started the Task.
func (validator) ValidateUpdate(_ context.Context, old, task *v1alpha1.Task) (admission.Warnings, error) {
	return nil, refusal(task, slices.Concat(
		validation.ValidateImmutableField(task.Spec.ManagedBy, old.Spec.ManagedBy, specPath.Child("managedBy")),
		validation.ValidateImmutableField(task.Spec.Image, old.Spec.Image, specPath.Child("image")),
		validation.ValidateImmutableField(task.Spec.Input, old.Spec.Input, specPath.Child("input")),
	))
}

// ValidateDelete allows every deletion.
func (validator) ValidateDelete(context.Context, *v1alpha1.Task) (admission.Warnings, error) {
	return nil, nil
}

func refusal(task *v1alpha1.Task, problems field.ErrorList) error {
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind("Task").GroupKind(), task.Name, problems)
}

package controller

import (
	"context"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/task-operator/api/v1alpha1"
)

func (r *reconciler) ensureJob(ctx context.Context, task *v1alpha1.Task) (*batchv1.Job, error) {
	job := &batchv1.Job{}
	err := r.client.Get(ctx, client.ObjectKeyFromObject(task), job)
	switch {
	case apierrors.IsNotFound(err):
		job = newJob(task)
		return job, r.client.Create(ctx, job)
	case err != nil:
		return nil, err
	case !metav1.IsControlledBy(job, task):
		return nil, fmt.Errorf("the name %s is taken by a Job of another owner", job.Name)
	}
	return job, nil
}

func newJob(task *v1alpha1.Task) *batchv1.Job {
	owner := metav1.NewControllerRef(task, v1alpha1.GroupVersion.WithKind("Task"))
	// Kubernetes expands $(NAME) in a value, and turns $$ back into $.
	input := strings.ReplaceAll(task.Spec.Input, "$", "$$")
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name:            task.Name,
			Namespace:       task.Namespace,
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy:                corev1.RestartPolicyNever,
				AutomountServiceAccountToken: new(false),
				Containers: []corev1.Container{{
					Name:                     "workload",
					Image:                    task.Spec.Image,
					Env:                      []corev1.EnvVar{{Name: "TASK_INPUT", Value: input}},
					TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
					// With no request, a busy node gives the container too little processor time even to start.
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m")}},
				}},
			}},
		},
	}
}

func phaseOf(job *batchv1.Job) v1alpha1.Phase {
	for _, condition := range job.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch condition.Type {
		case batchv1.JobComplete:
			return v1alpha1.Succeeded
		case batchv1.JobFailed:
			return v1alpha1.Failed
		}
	}
	return v1alpha1.Running
}

// outputOf returns the termination message of the Job's pod, or nothing if the pod is gone.
func (r *reconciler) outputOf(ctx context.Context, job *batchv1.Job) (string, error) {
	var pods corev1.PodList
	ofJob := client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}
	if err := r.pods.List(ctx, &pods, client.InNamespace(job.Namespace), ofJob); err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if ended := container.State.Terminated; ended != nil {
				return strings.TrimSpace(ended.Message), nil
			}
		}
	}
	return "", nil
}

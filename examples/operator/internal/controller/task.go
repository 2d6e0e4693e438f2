// Package controller runs each Task as a Job.
package controller

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/task-operator/api/v1alpha1"
)

const greeting = "Hello from the controller"

type reconciler struct {
	client client.Client
	// pods reads from the API server, so that the cluster's pods need not all be cached.
	pods client.Reader
}

// Setup adds the Task controller to the manager.
func Setup(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).
		For(&v1alpha1.Task{}).
		Owns(&batchv1.Job{}).
		Complete(&reconciler{client: manager.GetClient(), pods: manager.GetAPIReader()})
}

// Reconcile starts a Task's Job and copies its outcome into the Task's status.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	task := &v1alpha1.Task{}
	if err := r.client.Get(ctx, request.NamespacedName, task); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if managedElsewhere(task) {
		return ctrl.Result{}, nil
	}
	if task.Status.Phase.Finished() || task.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}

	job, err := r.ensureJob(ctx, task)
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("starting the Job: %w", err)
	}
	status := v1alpha1.TaskStatus{Phase: phaseOf(job), Greeting: greeting}
	if status.Phase.Finished() {
		if status.Output, err = r.outputOf(ctx, job); err != nil {
			return ctrl.Result{}, fmt.Errorf("reading the output: %w", err)
		}
	}
	if status == task.Status {
		return ctrl.Result{}, nil
	}
	task.Status = status
	return ctrl.Result{}, r.client.Status().Update(ctx, task)
}

func managedElsewhere(task *v1alpha1.Task) bool {
	return task.Spec.ManagedBy != "" && task.Spec.ManagedBy != v1alpha1.BuiltInController
}

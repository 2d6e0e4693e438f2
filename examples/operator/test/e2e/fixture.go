package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/task-operator/api/v1alpha1"
)

// fixture makes the Tasks of one check.
type fixture struct {
	api     client.Client
	image   string
	created []*v1alpha1.Task
}

func (f *fixture) create(ctx context.Context, input, managedBy string) (*v1alpha1.Task, error) {
	task := &v1alpha1.Task{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "e2e-", Namespace: metav1.NamespaceDefault},
		Spec:       v1alpha1.TaskSpec{Image: f.image, Input: input, ManagedBy: managedBy},
	}
	if err := f.api.Create(ctx, task); err != nil {
		return nil, fmt.Errorf("creating a Task: %w", err)
	}
	f.created = append(f.created, task)
	return task, nil
}

// runUntil creates a Task and returns its last status, which must be in the wanted final phase.
func (f *fixture) runUntil(ctx context.Context, want v1alpha1.Phase, input, managedBy string) (v1alpha1.TaskStatus, error) {
	task, err := f.create(ctx, input, managedBy)
	if err != nil {
		return v1alpha1.TaskStatus{}, err
	}
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := f.api.Get(ctx, client.ObjectKeyFromObject(task), task)
		return task.Status.Phase.Finished(), err
	})
	if err != nil {
		return task.Status, fmt.Errorf("waiting for Task %s, whose status is %+v: %w", task.Name, task.Status, err)
	}
	if task.Status.Phase != want {
		return task.Status, fmt.Errorf("the status of Task %s is %+v, want phase %s", task.Name, task.Status, want)
	}
	return task.Status, nil
}

func (f *fixture) cleanUp(ctx context.Context) error {
	for _, task := range f.created {
		if err := f.api.Delete(ctx, task); err != nil {
			return fmt.Errorf("deleting Task %s: %w", task.Name, err)
		}
	}
	return nil
}

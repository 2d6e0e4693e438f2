package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/task-operator/api/v1alpha1"
)

var checks = []struct {
	name string
	run  func(context.Context, *fixture) error
}{
	{"a Task records its workload's output", recordsOutput},
	{"a Task gets the controller's greeting", getsGreeting},
	{"a failing workload fails its Task", reportsFailure},
	{"a Task that another controller manages is left alone", leavesDelegatedAlone},
	{"an unknown managedBy is refused", refusesUnknownManager},
	{"a change of managedBy is refused", refusesChangedManager},
}

func recordsOutput(ctx context.Context, f *fixture) error {
	const input = "café for $$5"
	status, err := f.runUntil(ctx, v1alpha1.Succeeded, input, "")
	if err != nil {
		return err
	}
	log.Print("output: ", status.Output)
	if want := cmp.Or(os.Getenv("WANT_OUTPUT"), "The workload got") + ": " + input; status.Output != want {
		return fmt.Errorf("the output is %q, want %q", status.Output, want)
	}
	return nil
}

func getsGreeting(ctx context.Context, f *fixture) error {
	status, err := f.runUntil(ctx, v1alpha1.Succeeded, "anything", "")
	if err != nil {
		return err
	}
	log.Print("greeting: ", status.Greeting)
	if want := cmp.Or(os.Getenv("WANT_GREETING"), "Hello from the controller"); status.Greeting != want {
		return fmt.Errorf("the greeting is %q, want %q", status.Greeting, want)
	}
	return nil
}

func reportsFailure(ctx context.Context, f *fixture) error {
	status, err := f.runUntil(ctx, v1alpha1.Failed, "", "")
	if err != nil {
		return err
	}
	if want := "the Task has no input"; !strings.Contains(status.Output, want) {
		return fmt.Errorf("the output is %q, want it to contain %q", status.Output, want)
	}
	return nil
}

func leavesDelegatedAlone(ctx context.Context, f *fixture) error {
	task, err := f.create(ctx, "delegated", v1alpha1.MultiKueueController)
	if err != nil {
		return err
	}
	// Once a later Task has finished, the controller has certainly seen the first.
	if _, err := f.runUntil(ctx, v1alpha1.Succeeded, "control", v1alpha1.BuiltInController); err != nil {
		return err
	}
	key := client.ObjectKeyFromObject(task)
	if err := f.api.Get(ctx, key, &batchv1.Job{}); err == nil {
		return fmt.Errorf("the controller made a Job for Task %s, which %s manages", task.Name, task.Spec.ManagedBy)
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	if err := f.api.Get(ctx, key, task); err != nil {
		return err
	}
	if task.Status != (v1alpha1.TaskStatus{}) {
		return fmt.Errorf("the controller gave Task %s the status %+v", task.Name, task.Status)
	}
	return nil
}

func refusesUnknownManager(ctx context.Context, f *fixture) error {
	_, err := f.create(ctx, "anything", "example.com/nobody")
	return wantRefusal(err, "spec.managedBy: Unsupported value")
}

func refusesChangedManager(ctx context.Context, f *fixture) error {
	task, err := f.create(ctx, "anything", v1alpha1.MultiKueueController)
	if err != nil {
		return err
	}
	changed := task.DeepCopy()
	changed.Spec.ManagedBy = v1alpha1.BuiltInController
	return wantRefusal(f.api.Patch(ctx, changed, client.MergeFrom(task)), "immutable")
}

func wantRefusal(err error, reason string) error {
	switch {
	case err == nil:
		return fmt.Errorf("the request was accepted, want a refusal with %q", reason)
	case !strings.Contains(err.Error(), reason):
		return fmt.Errorf("want a refusal with %q, got: %w", reason, err)
	}
	return nil
}

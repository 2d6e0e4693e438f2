package controller

import (
	"errors"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"example.com/task-operator/api/v1alpha1"
)

func TestReconcile(t *testing.T) {
	name := metav1.ObjectMeta{Name: "task", Namespace: "default", UID: "task-uid"}
	finished := func(condition batchv1.JobConditionType) []client.Object {
		job := newJob(&v1alpha1.Task{ObjectMeta: name})
		job.UID = "job-uid"
		job.Status.Conditions = []batchv1.JobCondition{{Type: condition, Status: corev1.ConditionTrue}}
		pod := &corev1.Pod{ObjectMeta: name}
		pod.Labels = map[string]string{batchv1.ControllerUidLabel: "job-uid"}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: "done\n"}},
		}}
		return []client.Object{job, pod}
	}
	for title, test := range map[string]struct {
		managedBy string
		existing  []client.Object
		want      v1alpha1.TaskStatus
		wantJobs  int
		wantErr   bool
	}{
		"new":       {want: v1alpha1.TaskStatus{Phase: v1alpha1.Running, Greeting: greeting}, wantJobs: 1},
		"delegated": {managedBy: v1alpha1.MultiKueueController},
		"complete": {
			managedBy: v1alpha1.BuiltInController, existing: finished(batchv1.JobComplete), wantJobs: 1,
			want: v1alpha1.TaskStatus{Phase: v1alpha1.Succeeded, Greeting: greeting, Output: "done"},
		},
		"failed": {
			existing: finished(batchv1.JobFailed), wantJobs: 1,
			want: v1alpha1.TaskStatus{Phase: v1alpha1.Failed, Greeting: greeting, Output: "done"},
		},
		"name taken": {existing: []client.Object{&batchv1.Job{ObjectMeta: name}}, wantJobs: 1, wantErr: true},
	} {
		t.Run(title, func(t *testing.T) {
			scheme := runtime.NewScheme()
			if err := errors.Join(v1alpha1.AddToScheme(scheme), batchv1.AddToScheme(scheme), corev1.AddToScheme(scheme)); err != nil {
				t.Fatal(err)
			}
			task := &v1alpha1.Task{ObjectMeta: name, Spec: v1alpha1.TaskSpec{ManagedBy: test.managedBy}}
			api := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(task).
				WithObjects(task).WithObjects(test.existing...).Build()
			key := client.ObjectKeyFromObject(task)

			_, err := (&reconciler{client: api, pods: api}).Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
			if (err != nil) != test.wantErr {
				t.Errorf("got error %v, want one: %t", err, test.wantErr)
			}

			var jobs batchv1.JobList
			if err := errors.Join(api.Get(t.Context(), key, task), api.List(t.Context(), &jobs)); err != nil {
				t.Fatal(err)
			}
			if task.Status != test.want || len(jobs.Items) != test.wantJobs {
				t.Errorf("got status %+v and %d Jobs, want %+v and %d", task.Status, len(jobs.Items), test.want, test.wantJobs)
			}
		})
	}
}

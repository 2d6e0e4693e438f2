// Package v1alpha1 defines the Task resource. Its schema is in config/crd.
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API that serves Tasks.
var GroupVersion = schema.GroupVersion{Group: "example.com", Version: "v1alpha1"}

// The values that spec.managedBy may have.
const (
	BuiltInController    = "example.com/task-controller"
	MultiKueueController = "kueue.x-k8s.io/multikueue"
)

// Task runs a container once and records what it wrote.
type Task struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   TaskSpec   `json:"spec"`
	Status TaskStatus `json:"status,omitzero"`
}

// TaskSpec says what to run. It cannot be changed.
type TaskSpec struct {
	Image string `json:"image"`
	// Input reaches the container as TASK_INPUT.
	Input string `json:"input,omitempty"`
	// ManagedBy names the controller that runs the Task. The default is BuiltInController.
	ManagedBy string `json:"managedBy,omitempty"`
}

// TaskStatus is written by the controller that manages the Task.
type TaskStatus struct {
	Phase Phase `json:"phase,omitempty"`
	// Greeting comes from the controller.
	Greeting string `json:"greeting,omitempty"`
	// Output is the container's termination message.
	Output string `json:"output,omitempty"`
}

// Phase is how far a Task has got.
type Phase string

// The phases of a Task.
const (
	Running   Phase = "Running"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
)

// Finished reports whether the phase is a final one.
func (p Phase) Finished() bool { return p == Succeeded || p == Failed }

// TaskList is a list of Tasks.
type TaskList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Task `json:"items"`
}

// AddToScheme registers the types of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Task{}, &TaskList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

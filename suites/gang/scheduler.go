package gang

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trainyard-ci/trainyard/harness/testenv"
	"github.com/trainyard-ci/trainyard/suites/internal/jobs"
)

// scheduler is what differs between gang schedulers.
type scheduler struct {
	// name is the schedulerName of its pods.
	name     string
	podGroup schema.GroupVersionKind
	// policy is its key under a runtime's podGroupPolicy.
	policy  string
	groupOf func(corev1.Pod) string
}

var schedulers = map[string]scheduler{
	"scheduler-plugins": {
		podGroup: schema.GroupVersionKind{Group: "scheduling.x-k8s.io", Version: "v1alpha1", Kind: "PodGroup"},
		policy:   "coscheduling",
		groupOf:  func(pod corev1.Pod) string { return pod.Labels["scheduling.x-k8s.io/pod-group"] },
	},
	"volcano": {
		podGroup: schema.GroupVersionKind{Group: "scheduling.volcano.sh", Version: "v1beta1", Kind: "PodGroup"},
		policy:   "volcano",
		groupOf:  func(pod corev1.Pod) string { return pod.Annotations["scheduling.k8s.io/group-name"] },
	},
}

func configuredScheduler() scheduler {
	s, known := schedulers[testenv.Param("scheduler")]
	s.name = testenv.Param("schedulerName")
	if !known || s.name == "" {
		panic(fmt.Errorf("param scheduler is %q and schedulerName is %q, but the first must be scheduler-plugins or volcano and the second set",
			testenv.Param("scheduler"), s.name))
	}
	return s
}

// template returns a gang. A TrainJob asks for one in its runtime, while Training Operator makes
// one of every job.
func (s scheduler) template(name string, pods int, command ...string) jobs.Template {
	t := jobs.Tiny(name, command...)
	t.Pods = int32(pods)
	t.Runtime = jobs.Runtime{GangPolicy: s.policy, SchedulerName: s.name}
	return t
}

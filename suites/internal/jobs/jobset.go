package jobs

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	jobset "sigs.k8s.io/jobset/api/jobset/v1alpha2"
)

// nodeName is what Trainer calls the replicated job that trains, and its container.
const nodeName = "node"

func jobSetSpec(t Template) map[string]any {
	job := t.batchJob()
	job.Parallelism, job.Completions = &t.Pods, &t.Pods
	return fields(jobset.JobSetSpec{ReplicatedJobs: []jobset.ReplicatedJob{{
		Name: nodeName, Replicas: 1, Template: batchv1.JobTemplateSpec{Spec: job},
	}}})
}

func (t Template) batchJob() batchv1.JobSpec {
	job := batchv1.JobSpec{BackoffLimit: ptr.To[int32](0), Template: t.pod(nodeName)}
	job.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return job
}

// replicatedJobCounts serves TrainJob too, whose counts have JobSet's shape.
func replicatedJobCounts(field string) func(int64) map[string]any {
	return func(active int64) map[string]any {
		return map[string]any{field: []any{map[string]any{
			"name": nodeName, "active": active, "ready": active, "succeeded": int64(0), "failed": int64(0), "suspended": int64(0),
		}}}
	}
}

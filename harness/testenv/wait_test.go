package testenv_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/kubetest"
	"github.com/trainyard-ci/trainyard/harness/testenv"
)

const idleTime = time.Second

// waitSpecs run on an API server alone, so nothing happens but what they do.
func waitSpecs() {
	parked := func(ctx SpecContext, name string) (*testenv.Namespace, *corev1.Pod) {
		namespace := &testenv.Namespace{Name: name, Cluster: testenv.MainCluster()}
		namespace.Cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "subject"}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "main", Image: "any"}}, SchedulingGates: []corev1.PodSchedulingGate{{Name: "demo.test/parked"}},
		}}
		namespace.Create(ctx, pod)
		return namespace, pod
	}
	later := func() func() bool {
		began := time.Now()
		return func() bool { return time.Since(began) > 3*idleTime }
	}
	It("is idle", func(ctx SpecContext) {
		namespace, pod := parked(ctx, "idle")
		namespace.WaitForState(ctx, pod, "Succeeded")
	})
	It("is allowed to be idle", func(ctx SpecContext) {
		namespace, _ := parked(ctx, "allowed")
		namespace.WaitFor(testenv.AllowIdle(ctx, time.Minute), "a known time", later())
	})
	It("names nothing to watch", func(ctx SpecContext) { testenv.MainCluster().WaitFor(ctx, "something unseen", later()) })
	It("has failed", func(ctx SpecContext) {
		namespace, pod := parked(ctx, "failed")
		pod.Status.Phase = corev1.PodFailed
		Expect(namespace.Cluster.Client.Resources().UpdateStatus(ctx, pod)).To(Succeed())
		namespace.WaitForState(ctx, pod, "Succeeded")
	})
	It("is gone", func(ctx SpecContext) {
		namespace, pod := parked(ctx, "gone")
		namespace.Cluster.Delete(ctx, pod)
		namespace.WaitForState(ctx, pod, "Succeeded")
	})
	It("keeps getting an error", func(ctx SpecContext) {
		namespace, pod := parked(ctx, "error")
		namespace.Cluster.WaitForSuccess(ctx, "an answer", func() error { return errors.New("nobody home") }, pod)
	})
	Context("in order", Ordered, ContinueOnFailure, func() {
		var namespace *testenv.Namespace
		BeforeAll(func(ctx SpecContext) {
			var pod *corev1.Pod
			namespace, pod = parked(ctx, "ordered")
			namespace.Create(ctx, &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Name: "warning"}, Type: corev1.EventTypeWarning, Reason: "NoQuota", Message: "the queue is full", LastTimestamp: metav1.Now(),
				InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name},
			})
		})
		It("breaks an expectation", func(ctx SpecContext) {
			namespace.WaitFor(ctx, "nothing", func() bool { return true })
			Expect(namespace.Pods(ctx)).To(BeEmpty())
		})
		It("comes last", func() {})
	})
}

func TestAWaitEndsOnceItIsIdleOrDecided(t *testing.T) {
	t.Parallel()
	minute := config.Duration{Duration: time.Minute}
	result, err := suiteRunner.Run(t.Context(), suite.Env{
		Workspace: &source.Workspace{Config: &config.Config{
			Suites:   map[string]config.Suite{"waits": {}},
			Timeouts: config.Timeouts{Wait: minute, Idle: config.Duration{Duration: idleTime}, Suite: config.Duration{Duration: 5 * time.Minute}, Evidence: minute},
		}},
		Clusters:  map[string]suite.Cluster{config.MainCluster: {Kubeconfig: kubetest.New(t).Kubeconfig}},
		Artifacts: t.TempDir(),
	}, suite.Options{Suites: []string{"waits"}})
	if err != nil {
		t.Fatal(err)
	}
	const gaveUp = "gave up waiting for Pod subject to be Succeeded: "
	want := map[string][]string{
		"is idle":                        {gaveUp + "nothing has progressed for", "\nseen: Pod idle/subject: Pending", "timeouts.idle"},
		"has failed":                     {gaveUp + "it has ended as Failed", "\nseen: Pod failed/subject: Failed"},
		"is gone":                        {gaveUp + "it was deleted", "\nseen: Pod gone/subject does not exist"},
		"keeps getting an error":         {"gave up waiting for an answer", "\nseen: nobody home"},
		"in order breaks an expectation": {"Pod ordered/subject: Pending", "Warning NoQuota on Pod subject: the queue is full"},
		"is allowed to be idle":          nil,
		"names nothing to watch":         nil,
		"in order comes last":            nil,
	}
	for _, spec := range result.Specs {
		parts := want[spec.Name]
		delete(want, spec.Name)
		if (spec.State == report.SpecPassed) != (parts == nil) || (spec.Diagnosis == nil) != (parts == nil) {
			t.Errorf("got %+v", spec)
			continue
		}
		for _, part := range parts {
			if text := spec.Message + "\n" + spec.Diagnosis.Cause + "\n" + spec.Diagnosis.Fix; !strings.Contains(text, part) || strings.Count(text, "\n") > 8 {
				t.Errorf("%s: want a few lines with %q, got:\n%s", spec.Name, part, text)
			}
		}
	}
	if len(want) > 0 {
		t.Errorf("these did not run: %v", want)
	}
}

package managedby

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/trainyard-ci/trainyard/harness/testenv"
	"github.com/trainyard-ci/trainyard/suites/internal/jobs"
)

func delegationSpecs(kind *jobs.Kind) {
	It("gets no children and no status when delegated", rule(leavesAlone), func(ctx SpecContext) {
		d := delegate(ctx, kind)
		seen := d.observe(ctx)
		testenv.Assertion(leavesAlone, func() {
			d.expectNoChildren(seen)
			Expect(seen.status).To(BeEmpty(), d.job.Explain("is delegated, but got a status"))
		})
	})

	It("keeps the status that an outside controller wrote", rule(keepsStatus), func(ctx SpecContext) {
		d := delegate(ctx, kind)
		d.writeStatus(ctx)
		seen := d.observe(ctx)
		// First, so that one known gap covers every spec that a controller fails by ignoring the field.
		testenv.Assertion(leavesAlone, func() { d.expectNoChildren(seen) })
		testenv.Assertion(keepsStatus, func() { d.expectStatusKept(seen) })
	})
}

// delegated is a job that names another controller, in a namespace of its own.
type delegated struct {
	namespace *testenv.Namespace
	job       *jobs.Job
	// written is the status as the outside controller left it.
	written  map[string]any
	controls int
}

// observation is a delegated job after its built-in controller has been offered it.
type observation struct {
	children []string
	status   map[string]any
}

func delegate(ctx context.Context, kind *jobs.Kind) *delegated {
	GinkgoHelper()
	namespace := testenv.MainCluster().NewNamespace(ctx)
	return &delegated{namespace: namespace, job: submitGated(ctx, kind, namespace, "delegated", jobs.MultiKueue)}
}

func (d *delegated) writeStatus(ctx context.Context) {
	GinkgoHelper()
	d.job.WriteOutsideStatus(ctx)
	d.written = d.job.Status()
	Expect(d.written).To(HaveKey("conditions"), d.job.Explain("did not take the outside status"))
}

// observe waits until the controller has been offered the job, without a sleep. A controller takes jobs in
// the order that they changed, but has several workers, so one later job may overtake this one. Two are
// served in turn.
func (d *delegated) observe(ctx context.Context) observation {
	GinkgoHelper()
	By("waiting for the controller to serve later jobs that are not delegated")
	for range 2 {
		// This ends a back-off. And what a controller finds as it starts may wait behind newer changes.
		d.job.Touch(ctx)
		d.controls++
		control := submitGated(ctx, d.job.Kind, d.namespace, fmt.Sprintf("control-%d", d.controls), "")
		control.WaitFor(ctx, "get children and a status", func() bool { return len(control.Status()) > 0 && len(control.Children(ctx)) > 0 })
	}
	d.job.Refresh(ctx)
	return observation{children: d.job.Children(ctx), status: d.job.Status()}
}

func (d *delegated) expectNoChildren(seen observation) {
	GinkgoHelper()
	Expect(seen.children).To(BeEmpty(), d.job.Explain("is delegated, but got children"))
}

func (d *delegated) expectStatusKept(seen observation) {
	GinkgoHelper()
	Expect(seen.status).To(BeComparableTo(d.written), d.job.Explain("is delegated, but its status was changed"))
}

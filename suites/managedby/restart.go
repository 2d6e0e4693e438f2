package managedby

import (
	"context"
	"sync"

	. "github.com/onsi/ginkgo/v2"

	"github.com/trainyard-ci/trainyard/harness/testenv"
	"github.com/trainyard-ci/trainyard/suites/internal/jobs"
)

// restartSpecs declares a spec for each kind. They share one restart of all their controllers, since
// no other spec may run meanwhile.
func restartSpecs(kinds []*jobs.Kind) {
	Describe("", Serial, Ordered, ContinueOnFailure, rule(survivesRestart), func() { acrossRestart(kinds) })
}

func restartControllers(ctx context.Context, kinds []*jobs.Kind) {
	GinkgoHelper()
	cluster := testenv.MainCluster()
	var restarts sync.WaitGroup
	defer restarts.Wait()
	restarted := map[string]bool{}
	for _, kind := range kinds {
		if restarted[kind.Controller] {
			continue
		}
		restarted[kind.Controller] = true
		deployment := kind.Deployment(ctx, cluster)
		By("restarting " + deployment.Namespace + "/" + deployment.Name)
		restarts.Go(func() {
			defer GinkgoRecover()
			cluster.RestartDespitePanic(ctx, deployment.Namespace, deployment.Name, testenv.Param("shutdownPanic"))
		})
	}
}

func acrossRestart(kinds []*jobs.Kind) {
	subjects := map[*jobs.Kind]*delegated{}
	before := map[*jobs.Kind]observation{}

	BeforeAll(func(ctx SpecContext) {
		for _, kind := range kinds {
			subjects[kind] = delegate(ctx, kind)
			subjects[kind].writeStatus(ctx)
			before[kind] = subjects[kind].observe(ctx)
		}
		restartControllers(ctx, kinds)
	})

	for _, kind := range kinds {
		It(kind.Name+" stays delegated across a restart of its controller", kind.Label(), func(ctx SpecContext) {
			d := subjects[kind]
			testenv.Assertion(leavesAlone, func() { d.expectNoChildren(before[kind]) })

			after := d.observe(ctx)
			testenv.Assertion(survivesRestart, func() {
				d.expectNoChildren(after)
				d.expectStatusKept(after)
			})
		})
	}
}

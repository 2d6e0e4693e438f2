// Package managedby tests that a controller leaves alone the jobs that name another controller.
package managedby

import (
	"context"

	. "github.com/onsi/ginkgo/v2"

	"github.com/trainyard-ci/trainyard/harness/testenv"
	"github.com/trainyard-ci/trainyard/suites/internal/jobs"
)

// Suite needs the image "tiny". Its param "kinds" lists any job kinds.
var Suite = testenv.Suite{Name: "managedby", Specs: specs, Params: []string{"kinds", "shutdownPanic"}, Parallel: true}

// The rules. Each names an assertion, and labels the specs that are about it.
const (
	leavesAlone     = "leaves-alone"
	keepsStatus     = "keeps-status"
	survivesRestart = "survives-restart"
	runsDefault     = "runs-default"
	runsBuiltIn     = "runs-built-in"
	rejectsUnknown  = "rejects-unknown"
	immutable       = "immutable"
)

func rule(name string) Labels { return Label("rule:" + name) }

func specs() {
	kinds := jobs.Configured(jobs.All...)
	for _, kind := range kinds {
		Describe(kind.Name, kind.Label(), func() {
			delegationSpecs(kind)
			runSpecs(kind)
			admissionSpecs(kind)
		})
	}
	restartSpecs(kinds)
}

// template returns a job that succeeds at once.
func template(name, managedBy string) jobs.Template {
	t := jobs.Tiny(name, "true")
	t.ManagedBy, t.Runtime.AsInstalled = managedBy, true
	return t
}

// submitGated submits a job that costs the nodes nothing.
func submitGated(ctx context.Context, kind *jobs.Kind, namespace *testenv.Namespace, name, managedBy string) *jobs.Job {
	GinkgoHelper()
	t := template(name, managedBy)
	// Only a copy of the runtime can hold a TrainJob's pods back. A delegated job should get none.
	t.Gated, t.Runtime.AsInstalled = true, managedBy == jobs.MultiKueue
	return kind.Submit(ctx, namespace, t)
}

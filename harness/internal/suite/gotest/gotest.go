// Package gotest runs a project's own Go tests as they are, with a result for each Ginkgo spec and
// each test function.
package gotest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
)

// Driver is the suite.Driver and suite.Lister for suites that have goTest.
type Driver struct{}

// Handles implements suite.Driver.
func (Driver) Handles(s config.Suite) bool { return s.GoTest != nil }

// List implements suite.Lister. To know the specs takes compiling them, so with no filter and no
// need of groups it only checks the config, and returns one spec that stands for all.
func (Driver) List(ctx context.Context, a *suite.Attempt) ([][]report.Spec, error) {
	a = withoutCluster(a)
	if len(a.Focus) == 0 && a.LabelFilter == "" && !a.LabelGroups {
		if _, err := parseArgs(slices.Concat(a.Config().GoTest.Args, a.Args)); err != nil {
			return nil, err
		}
		_, _, err := findPackages(ctx, a)
		return [][]report.Spec{{newSelection(a).mark(report.NewSpec(a.Suite, suite.SuiteSpec), nil)}}, err
	}
	t, err := prepare(ctx, a)
	if err != nil {
		return nil, err
	}
	defer t.box.Close()
	isWritten := func(spec report.Spec) bool { return spec.SkipReason != report.SkipPending }
	if !slices.ContainsFunc(slices.Concat(t.groups()...), isWritten) && len(a.Focus) == 0 && a.LabelFilter == "" {
		return nil, cannotShard(a)
	}
	return t.groups(), nil
}

// Run implements suite.Driver. It accounts for every spec that the filters select.
func (Driver) Run(ctx context.Context, a *suite.Attempt) error {
	ctx = diagnose.WithGracePeriod(ctx, a.Timeouts.GracePeriod)
	start := time.Now()
	t, err := prepare(ctx, a)
	if err != nil {
		return err
	}
	defer t.box.Close()
	if err := t.checkShard(ctx); err != nil {
		return err
	}
	a.Listed(t.groups())

	// A suite that has timed out still cleans up and reports.
	t.deadline = time.Now().Add(a.Timeouts.Suite.Duration)
	limited, cancel := context.WithDeadline(ctx, t.deadline.Add(a.Timeouts.Evidence.Duration))
	defer cancel()
	supervised, crashed := a.UntilCrash(limited)
	defer func() { _ = crashed() }()

	// held are the results from the first failure on, which wait for a diagnosis.
	var held []report.Spec
	var problems []string
	for _, p := range t.parts {
		var out outcome
		if len(p.toRun()) > 0 && supervised.Err() == nil && time.Now().Before(t.deadline) && (!a.FailFast || !report.AnyFailed(held)) {
			if out, err = p.run(supervised); err != nil && supervised.Err() == nil {
				return err
			}
		}
		if ctx.Err() != nil {
			for _, spec := range slices.Concat(held, out.specs) {
				a.Add(spec)
			}
			return nil
		}
		problems = append(problems, out.problems...)
		for _, spec := range p.account(out, a.FailFast && report.AnyFailed(slices.Concat(held, out.specs))) {
			spec.Message, spec.Location = t.box.InSource(spec.Message), t.box.InSource(spec.Location)
			if len(held) > 0 || spec.HasFailed() || spec.WasStopped() {
				held = append(held, spec)
			} else {
				a.Add(spec)
			}
		}
	}

	cause := crashed()
	if whole, failed := t.judge(slices.Concat(a.Specs(), held), problems, cause != nil); failed {
		held = append(held, whole)
	}
	if report.AnyFailed(held) {
		if err := t.box.Missing(); err != nil {
			return err
		}
		a.Diagnose(ctx, held, start, cause)
	}
	for _, spec := range held {
		if spec.HasFailed() {
			spec.Artifacts = a.Folder
		}
		a.Add(spec)
	}
	return nil
}

// judge returns the failure that belongs to the suite as a whole, if there is one.
func (t *tests) judge(specs []report.Spec, problems []string, crashed bool) (whole report.Spec, failed bool) {
	stopped := len(report.SpecsWhere(specs, report.Spec.WasStopped))
	switch {
	case crashed:
		problems = []string{"the tests were stopped, since a controller under test is down"}
	case time.Now().After(t.deadline) && (stopped > 0 || len(problems) > 0 || report.AnyFailed(specs)):
		problems = slices.Insert(problems, 0, "the tests ran longer than "+t.TimeLimit())
	case len(problems) > 0 || report.AnyFailed(specs):
	case stopped > 0:
		problems = []string{t.WithOutput(fmt.Sprintf("%s did not run", report.Plural(stopped, "spec")))}
	case len(specs) == 0:
		problems = []string{"nothing was tested: the test arguments select no spec in these packages"}
	case t.box.Unused() != "" && slices.ContainsFunc(specs, func(spec report.Spec) bool { return spec.State != report.SpecSkipped }):
		problems = []string{t.box.Unused()}
	}
	whole = report.NewSpec(t.Suite, suite.SuiteSpec)
	whole.State, whole.Message = report.SpecFailed, t.box.InSource(strings.Join(problems, "\n"))
	return whole, len(problems) > 0
}

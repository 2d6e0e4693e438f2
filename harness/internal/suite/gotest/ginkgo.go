package gotest

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/ginkgo"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/sandbox"
)

// ginkgoArgs come before the user's. One seed gives every run the same order.
func (t *tests) ginkgoArgs(p *testPackage, reportFile string, more ...string) []string {
	own := []string{"-test.run=^" + p.bootstrap + "$", "-ginkgo.json-report=" + reportFile, "-ginkgo.no-color", "-ginkgo.seed=1"}
	return slices.Concat(own, more, t.args.rest)
}

// listGinkgo returns the part for a package's Ginkgo specs, which it learns from a dry run.
func (t *tests) listGinkgo(ctx context.Context, p *testPackage, selected selection) (*part, error) {
	log, reportFile := p.binary+".list.log", p.binary+".list.json"
	var runErr error
	if err := t.Timeouts.Build.Within(ctx, "build", "listing the specs of "+p.ImportPath, func(ctx context.Context) error {
		runErr = suite.RunLogged(t.command(ctx, p, t.ginkgoArgs(p, reportFile, "-ginkgo.dry-run")), log)
		return ctx.Err()
	}); err != nil {
		return nil, err
	}
	whole, err := t.readGinkgo(p, reportFile)
	switch {
	case err != nil && runErr == nil:
		// The function has skipped itself, or was no bootstrap after all.
		p.tests, p.bootstrap = append(p.tests, p.bootstrap), ""
		return &part{}, nil
	case err != nil:
		return nil, t.cannotList(p, log)
	case whole.SuiteHasProgrammaticFocus:
		focused := slices.DeleteFunc(whole.specs, func(spec ginkgoSpec) bool { return spec.from.State != types.SpecStatePassed })
		return nil, fault.Change("%s has specs that are focused in its code, so the other specs would not run", p.ImportPath).
			WithEvidence(strings.Join(report.ListSome(focused, 10, func(spec ginkgoSpec) string { return spec.Name }), "\n")).
			WithFix("Change FIt to It, FDescribe to Describe and so on. To run only some specs, use --focus.")
	}

	specs, groupOf := &part{}, map[string]int{}
	// runs holds the specs to run, and texts says of each spec's text whether one of those has it.
	runs, texts := map[string]bool{}, map[string]bool{}
	for _, spec := range whole.specs {
		t.declared.Insert(spec.Name)
		text := whole.SuiteDescription + " " + spec.from.FullText()
		if spec.from.State == types.SpecStateSkipped {
			continue
		}
		if spec.from.State == types.SpecStatePending {
			spec.Spec = spec.result()
		}
		listed := selected.mark(spec.Spec, []string{spec.Name, spec.from.FullText(), text})
		runs[spec.ID] = selected.selects(listed) && listed.State == ""
		texts[text] = texts[text] || runs[spec.ID]
		if !selected.selects(listed) {
			continue
		}
		key := whole.groupOf(spec)
		if _, ok := groupOf[key]; !ok {
			groupOf[key], specs.groups = len(specs.groups), append(specs.groups, nil)
		}
		specs.groups[groupOf[key]] = append(specs.groups[groupOf[key]], listed)
	}
	// Skips narrow what the user's own filters select, where a focus would widen it.
	var skips []string
	for text, isRun := range texts {
		if !isRun {
			skips = append(skips, "-ginkgo.skip=^"+regexp.QuoteMeta(text)+"$")
		}
	}
	specs.run = func(ctx context.Context) (outcome, error) {
		return t.runGinkgo(ctx, p, skips, runs, len(specs.toRun()))
	}
	return specs, nil
}

func (t *tests) cannotList(p *testPackage, log string) error {
	if err := unknownFlag(p, log); err != nil {
		return err
	}
	evidence := t.box.InSource(suite.WithExcerpt("", log, ""))
	if t.isListing() {
		return fault.Usage("%s cannot list its specs without a cluster", p.ImportPath).WithEvidence(evidence).
			WithFix("--focus, --label-filter and --shard need that list. Filter with Ginkgo's own flags, as in -- -ginkgo.focus=TEXT.")
	}
	return fault.Change("the tests of %s failed before Ginkgo ran a spec", p.ImportPath).WithEvidence(evidence)
}

func (t *tests) runGinkgo(ctx context.Context, p *testPackage, skips []string, runs map[string]bool, count int) (out outcome, _ error) {
	reportFile, flags := p.binary+".json", append([]string{"-ginkgo.timeout=" + t.timeLeft(), "-ginkgo.v"}, skips...)
	if t.FailFast {
		flags = append(flags, "-ginkgo.fail-fast")
	}
	cmd, err := t.ginkgoCommand(ctx, p, t.ginkgoArgs(p, reportFile, flags...))
	if err != nil {
		return out, err
	}
	// At the first signal Ginkgo cleans up, and at the second it stops that and writes its report.
	cmd.Cancel = func() error {
		signal := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		signal()
		time.Sleep(time.Second)
		signal()
		return nil
	}
	run := process{Cmd: cmd, log: p.binary + ".ginkgo.log", ends: func(line string) bool { return strings.HasPrefix(line, "• ") }, specs: count}
	if err := t.execute(ctx, p, run); err != nil {
		return out, err
	}
	whole, err := t.readGinkgo(p, reportFile)
	if err != nil {
		return outcome{problems: []string{t.withExcerpt(run, "the tests of %s ended with %s, and wrote no report", p.ImportPath, cmd.ProcessState)}}, nil
	}
	out = whole.outcome(runs)
	if (!cmd.ProcessState.Success() || !whole.SuiteSucceeded) && len(out.problems) == 0 && !report.AnyFailed(out.specs) {
		out.problems = []string{t.withExcerpt(run, "the tests of %s ended with %s, though no spec failed", p.ImportPath, cmd.ProcessState)}
	}
	return out, nil
}

func (t *tests) ginkgoCommand(ctx context.Context, p *testPackage, args []string) (*exec.Cmd, error) {
	if t.Procs <= 1 {
		return t.command(ctx, p, args), nil
	}
	launcher := filepath.Join(filepath.Dir(p.binary), "in-package.test")
	if err := sandbox.WriteScript(launcher, fmt.Sprintf("#!/bin/sh\ncd %s && exec %s \"$@\"\n", shellescape.Quote(p.Dir), shellescape.Quote(p.binary))); err != nil {
		return nil, err
	}
	cmd, err := ginkgo.Parallel(ctx, t.Procs, launcher, args, t.env)
	if err == nil {
		cmd.Dir = filepath.Dir(launcher)
		sandbox.Confine(cmd)
	}
	return cmd, err
}

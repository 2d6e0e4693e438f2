package suite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/monitor"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
)

// suiteRun runs one suite in as many attempts as the options ask for.
type suiteRun struct {
	runner  Runner
	driver  Driver
	env     Env
	name    string
	folder  string
	options Options
	capture capture
	results results
	// address is that of the monitors.
	address monitor.Address
	// prerequisites holds each spec with those before it in its group. It is read at the first failure.
	prerequisites map[string][]report.Spec
	reported      map[string]bool
	// rerunAll is the command that runs the whole suite again, once a spec has needed it.
	rerunAll string
	// retries counts those since the suite last got further, and stopped the specs that it had then not reached.
	retries, stopped int
	// wasAlone says that the suite has had the pool's clusters to itself.
	wasAlone bool
}

// runSuite returns each spec's final result, and adds the images that pods ran to verified.
func (r Runner) runSuite(ctx context.Context, env Env, name string, options Options, verified map[string]bool) ([]report.Spec, error) {
	progress.Note(ctx, "suite %s", name)
	folder := session.SuiteFolder(name, maps.Keys(env.Workspace.Config.Suites))
	if err := report.FreshFolder(filepath.Join(env.Artifacts, folder)); err != nil {
		return nil, err
	}
	driver := r.driver(env.Workspace, name)
	_, listed := driver.(Lister)
	s := &suiteRun{
		runner: r, driver: driver, env: env, name: name, folder: folder, options: options, reported: map[string]bool{}, stopped: math.MaxInt,
		results: results{allowFlaky: options.Retries > 0, numbered: !listed, specs: map[string]*specResult{}, sameName: map[string]int{}},
	}
	var findings monitor.Findings
	err := s.capture.begin(ctx, env, name)
	if err == nil {
		s.env.Artifacts = s.capture.staging.Dir
		findings, err = s.runMonitored(ctx)
	}
	if err == nil && ctx.Err() == nil {
		findings.WrongImages = append(findings.WrongImages, s.neverDeployed(findings.Verified)...)
	}
	s.addFindings(findings)
	for _, crash := range findings.Crashes {
		env.Secrets.Learn(ctx, crash.Client, crash.Namespace)
	}
	for _, name := range findings.Verified {
		verified[name] = true
	}
	specs := s.results.merged()
	if options.FailFast && report.AnyFailed(specs) {
		env.Pool.failFast()
	}
	endErr := s.capture.end(folder, err != nil || ctx.Err() != nil || slices.ContainsFunc(specs, hasNoDump))
	if found := s.results.machineFault(); found != nil && err == nil {
		err = env.Secrets.ScrubFault(fault.Machine("%s", found.Cause).WithEvidence(found.Evidence).WithFix("%s", found.Fix))
	}
	// A secret may have been learnt since a result was published.
	s.rerunAll = ""
	for i, spec := range specs {
		specs[i] = s.publish(ctx, spec)
	}
	return specs, errors.Join(err, endErr)
}

// hasNoDump says that the captured logs are all that a failure has to show.
func hasNoDump(spec report.Spec) bool { return spec.Name == SuiteSpec || spec.Name == controllersSpec }

// attempt runs the suite once, and adds to the results.
func (s *suiteRun) attempt(ctx context.Context, number int, options Options) error {
	described, err := newSession(s.env, s.name, options)
	if err != nil {
		return err
	}
	described.Folder, described.Captured, described.Monitors = s.folder, s.capture.logs, s.address
	if number > 1 {
		described.Folder = path.Join(described.Folder, fmt.Sprint("run-", number))
	}
	a := &Attempt{Session: described, Workspace: s.env.Workspace, Args: options.Args, Loader: s.env.Loader, monitors: s.env.Monitors, machineAtFault: map[string]bool{}}
	a.Exclusive, a.Sharded, a.onListed = s.env.Exclusive, options.Sharded, s.learnGroups
	a.Pool, a.awaitAlone = s.env.Pool, s.awaitAlone
	a.onSpec = func(spec report.Spec) {
		if options.FailFast && options.Retries == 0 && spec.HasFailed() {
			s.env.Pool.failFast()
		}
		// With further attempts to come, no result is final. A command's all come at its end anyway.
		if _, listed := s.driver.(Lister); listed && options.Retries == 0 && options.Repeat <= 1 {
			s.publish(ctx, spec)
		}
	}
	if err := os.MkdirAll(a.Path(""), 0o755); err != nil {
		return err
	}
	err = s.schedule(ctx, a, options)
	s.results.add(a.specs, a.machineAtFault)
	return err
}

// schedule runs an attempt once the pool, if any, has room for it.
func (s *suiteRun) schedule(ctx context.Context, a *Attempt, options Options) error {
	if _, schedules := s.driver.(Scheduler); schedules || a.Pool == nil {
		return s.drive(ctx, a)
	}
	return a.Pool.Share(ctx, max(1, a.Procs), false, func() error {
		if !a.Pool.Stopped() {
			return s.drive(ctx, a)
		}
		options.Suites = []string{s.name}
		skipped, err := s.runner.SkipAfterFailure(ctx, a.Workspace, options)
		for _, spec := range skipped {
			a.Add(spec)
		}
		return err
	})
}

func (s *suiteRun) awaitAlone(ctx context.Context) error {
	if s.env.Pool.hasNeighbours() {
		progress.Note(ctx, "waiting for the other suites to finish before running the Serial specs")
	}
	err := s.env.Pool.awaitAlone(ctx, s.name)
	if err == nil && !s.wasAlone {
		s.wasAlone = true
		// The suite before may have stopped a controller, with no Expect since.
		s.env.Monitors.ExpectRunning()
	}
	return err
}

func (s *suiteRun) run(ctx context.Context) error {
	options := s.options
	for number := 1; ; number++ {
		err := s.attempt(ctx, number, options)
		if err != nil || ctx.Err() != nil || s.env.Monitors.HasCrashed() || s.env.Pool.Stopped() {
			return err
		}
		results := s.results.merged()
		failed := report.SpecsWhere(results, report.Spec.HasFailed)
		if options.Retries == 0 {
			if number >= options.Repeat || options.FailFast && len(failed) > 0 {
				return nil
			}
			progress.Note(ctx, "run %d of %d; specs that have failed so far: %d", number+1, options.Repeat, len(failed))
			continue
		}
		next := s.next(ctx, failed, report.SpecsWhere(results, report.Spec.WasStopped))
		if len(next) == 0 {
			return nil
		}
		// One spec that fails again must not cost another its retry.
		options.FailFast, options.Focus = s.options.FailFast && len(failed) == 0, nil
		for _, name := range s.withPrerequisites(ctx, next...) {
			options.Focus = append(options.Focus, FocusOn(s.name, name))
		}
		if options.Focus == nil {
			options.Focus = s.options.Focus
		}
	}
}

// next returns the specs to run under --retries, if any. With FailFast, those that failed get all
// their retries before the suite goes on.
func (s *suiteRun) next(ctx context.Context, failed, stopped []report.Spec) []report.Spec {
	switch {
	case len(failed)+len(stopped) == 0:
		return nil
	case s.options.FailFast && len(failed) == 0 && len(stopped) < s.stopped:
		s.retries, s.stopped = 0, len(stopped)
		progress.Note(ctx, "the failed specs passed on a retry; specs still to run: %d", len(stopped))
		return stopped
	case s.retries == s.options.Retries:
		return nil
	}
	s.retries++
	progress.Note(ctx, "retry %d of %d; specs that failed: %d", s.retries, s.options.Retries, len(failed))
	if s.options.FailFast && len(failed) > 0 {
		return failed
	}
	return append(failed, stopped...)
}

// publish completes a spec's final result, and passes it on unless that has been done.
func (s *suiteRun) publish(ctx context.Context, spec report.Spec) report.Spec {
	spec = s.capture.scrub(spec)
	if len(s.options.Invocation) > 0 && (spec.State == report.SpecFailed || spec.State == report.SpecFlaky) {
		spec.Rerun = s.rerun(ctx, spec)
	}
	if !s.reported[spec.ID] && s.options.OnSpec != nil {
		s.options.OnSpec(spec)
	}
	s.reported[spec.ID] = true
	return spec
}

// rerun returns the command that runs a spec alone. In its focus, any text stands for a secret.
func (s *suiteRun) rerun(ctx context.Context, spec report.Spec) string {
	if s.rerunAll == "" {
		var words []string
		for _, word := range s.options.Invocation {
			words = append(words, s.env.Secrets.Scrub(word))
		}
		s.rerunAll = shellescape.QuoteCommand(append(words, s.name))
	}
	command := s.rerunAll
	for _, name := range s.withPrerequisites(ctx, spec) {
		focus := FocusOn(s.name, s.env.Secrets.Scrub(name))
		command += " --focus " + shellescape.Quote(strings.ReplaceAll(focus, regexp.QuoteMeta(diagnose.Omitted), ".*"))
	}
	if len(s.options.Args) > 0 {
		command += " -- " + s.env.Secrets.Scrub(shellescape.QuoteCommand(s.options.Args))
	}
	return command
}

// withPrerequisites names specs, with those before them in their group. It returns nil if that takes
// the whole suite, as for a command's specs and one that stands for the suite.
func (s *suiteRun) withPrerequisites(ctx context.Context, specs ...report.Spec) (names []string) {
	if s.prerequisites == nil {
		// Without the list, the whole suite is the answer.
		groups, _ := s.runner.ListGroups(ctx, s.env.Workspace, Options{Suites: []string{s.name}, Focus: s.options.Focus, LabelFilter: s.options.LabelFilter, Args: s.options.Args})
		s.learnGroups(groups)
	}
	named := map[string]bool{}
	for _, spec := range specs {
		members := s.prerequisites[spec.ID]
		for _, test := range report.EnclosingTests(spec.Name) {
			if members == nil {
				members = s.prerequisites[report.SpecID(s.name, test)]
			}
		}
		if members == nil {
			return nil
		}
		for _, member := range members {
			if !named[member.Name] {
				named[member.Name], names = true, append(names, member.Name)
			}
		}
	}
	return names
}

// learnGroups keeps what it knows already, since a retry lists only a part of the suite.
func (s *suiteRun) learnGroups(groups [][]report.Spec) {
	if s.prerequisites == nil {
		s.prerequisites = map[string][]report.Spec{}
	}
	for _, group := range groups {
		for i, spec := range group {
			if s.prerequisites[spec.ID] == nil {
				s.prerequisites[spec.ID] = group[:i+1]
			}
		}
	}
}

// Package ginkgo runs the Ginkgo suites that are compiled into this program, each in a child process.
package ginkgo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// Driver is the suite.Driver and suite.Lister for compiled suites.
type Driver struct{}

// Handles implements suite.Driver.
func (Driver) Handles(s config.Suite) bool { return s.IsCompiled() }

// outcome is how a child process ended.
type outcome struct {
	// ending is nil if the suite did not report its end.
	ending *ending
	// crash says what went wrong with the process, or is "".
	crash string
	// failed says that Ginkgo exited as it does after a failure.
	failed bool
	// log names its output in the session's folder.
	log string
}

// List implements suite.Lister. With LabelGroups, an outermost Ordered container is one group.
func (Driver) List(ctx context.Context, a *suite.Attempt) ([][]report.Spec, error) {
	specs, err := list(ctx, a, a.LabelGroups)
	return group(specs), err
}

// list returns the specs that the filters select.
func list(ctx context.Context, a *suite.Attempt, labelGroups bool) ([]report.Spec, error) {
	s := *a.Session
	s.DryRun, s.Procs, s.LabelGroups = true, 1, labelGroups
	if labelGroups {
		// A regular expression in the filter could match the groups' labels, so it is applied below.
		s.LabelFilter = ""
	}
	var specs []report.Spec
	out, err := runChild(ctx, &s, "", func() bool { return false }, func(e event) {
		if e.Finished != nil {
			specs = append(specs, *e.Finished)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case out.ending != nil && out.ending.Focused:
		return nil, fault.Usage("suite %s has specs that are focused in its code, so the other specs would not run", s.Suite).
			WithEvidence(strings.Join(report.ListSome(specs, 10, report.Spec.Title), "\n")).WithFix("Change FIt to It, FDescribe to Describe and so on. To run only some specs, use --focus.")
	case out.crash != "":
		return nil, fault.Usage("suite %s cannot list its specs", s.Suite).WithEvidence(out.crash).
			WithFix("Check the suite's params in the config.")
	case out.ending.UnknownParam != "":
		return nil, a.Workspace.Config.UnknownParam(s.Suite, out.ending.UnknownParam, out.ending.Params)
	case out.ending.NoSuchSuite && s.Suite == config.ResilienceSuite:
		return nil, fault.Usage("suite %s has no params", s.Suite).WithFix("Set the suite's params.controller and params.samples in the config.")
	case out.ending.NoSuchSuite:
		return nil, fault.Usage("suite %s has no command, and this program has no such suite", s.Suite).
			WithFix("Give the suite goTest, chainsaw or command in the config, or use a built-in suite: %s.", strings.Join(out.ending.Compiled, ", "))
	case len(specs) < out.ending.Selected:
		return nil, fault.Usage("suite %s cannot list its specs", s.Suite).WithEvidence(strings.Join(out.ending.Problems, "\n"))
	}
	specs = withLabels(specs, a.LabelFilter)
	taken := map[string]bool{suite.SuiteSpec: true}
	for _, spec := range specs {
		if taken[spec.Name] {
			return nil, fault.Usage("suite %s has two specs named %q", s.Suite, spec.Name)
		}
		taken[spec.Name] = true
	}
	return specs, nil
}

// SchedulesSpecs implements suite.Scheduler.
func (Driver) SchedulesSpecs() {}

// Run implements suite.Driver. It accounts for every spec that the filters select.
func (Driver) Run(ctx context.Context, a *suite.Attempt) error {
	listed, err := list(ctx, a, a.Pool != nil)
	if err != nil || len(listed) == 0 {
		return err
	}
	defer a.Order(listed)
	e := &execution{attempt: a, finished: map[string]bool{}}
	if err := e.runAll(ctx, group(listed)); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}

	why := "not run: the suite ended early"
	crashed := slices.ContainsFunc(e.outcomes, func(out outcome) bool { return out.crash != "" })
	if (a.FailFast && report.AnyFailed(a.Specs()) || a.Pool.Stopped()) && !crashed {
		why = suite.FailedFast
	}
	for _, spec := range listed {
		if !e.finished[spec.ID] {
			a.Add(suite.Stop(spec, why))
		}
	}
	var problems []string
	for _, out := range e.outcomes {
		if problem := out.problem(a); problem != "" {
			problems = append(problems, problem)
		}
	}
	if slices.Sort(problems); len(problems) > 0 {
		whole := report.NewSpec(a.Suite, suite.SuiteSpec)
		whole.State, whole.Message, whole.Artifacts = report.SpecFailed, strings.Join(slices.Compact(problems), "\n\n"), a.Folder
		a.Add(whole)
	}
	return nil
}

// problem returns a failure that belongs to the suite as a whole, or "".
func (out outcome) problem(a *suite.Attempt) string {
	stopped := len(report.SpecsWhere(a.Specs(), report.Spec.WasStopped))
	switch {
	case out.crash != "":
		return out.crash
	case len(out.ending.Problems) > 0:
		return cmp.Or(strings.Join(out.ending.Problems, "\n"), "Ginkgo failed the suite")
	case report.AnyFailed(a.Specs()):
	case stopped > 0 && !a.Pool.Stopped():
		return fmt.Sprintf("%d specs did not run", stopped)
	case out.failed:
		return suite.WithExcerpt("Ginkgo failed the suite, though no spec failed", a.Path(out.log), path.Join(a.Folder, out.log))
	}
	return ""
}

// runChild runs a session in a child process, passing on its events as they come. The output goes to the
// named file in the session's folder, or is not kept. Once stopped is true, the child starts no further spec.
func runChild(ctx context.Context, s *session.Session, output string, stopped func() bool, handle func(event)) (outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return outcome{}, err
	}
	dir, err := os.MkdirTemp("", "e2e-specs-")
	if err != nil {
		return outcome{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := s.Save(filepath.Join(dir, sessionFile)); err != nil {
		return outcome{}, err
	}
	events, err := os.Create(filepath.Join(dir, eventsFile))
	if err != nil {
		return outcome{}, err
	}
	defer func() { _ = events.Close() }()
	log, kept := filepath.Join(s.Artifacts, s.Folder, output), path.Join(s.Folder, output)
	if output == "" {
		log, kept = filepath.Join(dir, suite.OutputFile), ""
	}

	cmd := proc.Command(ctx, self)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), childVariable+"="+dir)
	exited := make(chan error, 1)
	go func() { exited <- suite.RunLogged(cmd, log) }()

	out := outcome{log: output}
	var runErr, readErr error
	reader := eventReader{in: bufio.NewReader(events)}
	for running := true; running; {
		select {
		case runErr = <-exited:
			running = false
		case <-time.After(session.PollInterval):
		}
		if stopped() {
			readErr = errors.Join(readErr, os.WriteFile(filepath.Join(dir, stopFile), nil, 0o600))
		}
		readErr = errors.Join(readErr, reader.drain(func(e event) {
			if e.Ended != nil {
				out.ending = e.Ended
			}
			handle(e)
		}))
	}
	if cmd.ProcessState == nil {
		return out, fault.Machine("start suite %s: %w", s.Suite, runErr)
	}
	out.failed = !cmd.ProcessState.Success()
	if out.ending == nil || out.failed && cmd.ProcessState.ExitCode() != 1 {
		out.crash = suite.WithExcerpt(describeEnd(ctx, cmd), log, kept)
	}
	return out, readErr
}

func describeEnd(ctx context.Context, cmd *exec.Cmd) string {
	if ctx.Err() != nil {
		return "the suite was stopped, because it ran longer than timeouts.suite"
	}
	return fmt.Sprintf("the suite's process ended without a full report (%s)", cmd.ProcessState)
}

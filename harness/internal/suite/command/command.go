// Package command runs a suite that is any program, and reads its exit code, output and JUnit report.
package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/monitor"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/sandbox"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

const (
	junitFile        = "junit.xml"
	junitPlaceholder = "$(junit)"
)

// Driver is the suite.Driver for suites that have a command.
type Driver struct{}

// Handles implements suite.Driver.
func (Driver) Handles(s config.Suite) bool { return s.Command != nil }

// Run implements suite.Driver.
func (Driver) Run(ctx context.Context, a *suite.Attempt) error {
	ctx = diagnose.WithGracePeriod(ctx, a.Timeouts.GracePeriod)
	whole := report.NewSpec(a.Suite, suite.CommandSpec)
	if reason, ok := a.WhyUnsupported(whole.Labels); ok {
		whole.State, whole.SkipReason, whole.Message = report.SpecSkipped, report.SkipUnsupported, reason
		a.Add(whole)
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, a.Timeouts.Suite.Duration)
	defer cancel()
	supervised, crashed := a.UntilCrash(limited)
	defer func() { _ = crashed() }()
	view, environ, missing := a, a.Environ, func() error { return nil }
	if len(a.Config().Deploys) > 0 {
		box, err := sandbox.Open(ctx, a)
		if err != nil {
			return err
		}
		defer box.Close()
		view, environ, missing = box.View, box.Environ, box.Missing
	}
	cmd, promisesJUnit, err := prepare(supervised, view, environ)
	if err != nil {
		return err
	}
	if view != a {
		sandbox.Confine(cmd)
	}
	bypassTestCache(cmd)
	aimGinkgoReport(cmd, a.Path(junitFile))
	verbose := !promisesJUnit && makeVerbose(cmd)
	// An earlier run's report must not pass for this one's.
	if err := os.Remove(a.Path(junitFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	start := time.Now()
	runErr := suite.RunLogged(cmd, a.Path(suite.OutputFile))
	whole.Seconds = time.Since(start).Seconds()
	cause := crashed()
	if errors.Is(runErr, exec.ErrNotFound) {
		return fault.Machine("suite %s: %w", a.Suite, runErr).WithFix("Install %s and put it on PATH.", cmd.Args[0])
	}
	if err := missing(); err != nil && runErr != nil {
		return err
	}
	var specs []report.Spec
	var reportErr error
	if promisesJUnit {
		fetchStrayReport(cmd.Dir, a.Path(junitFile))
		specs, reportErr = readJUnit(a)
		explainSkips(a, specs)
	}

	var problems []string
	if cause != nil {
		problems = append(problems, fmt.Sprintf("%s was stopped, since a controller under test is down", cmd.Args[0]))
	} else if limited.Err() != nil {
		problems = append(problems, fmt.Sprintf("%s ran longer than %s", cmd.Args[0], a.TimeLimit()))
	} else if runErr != nil && !report.AnyFailed(specs) {
		problems = append(problems, fmt.Sprintf("%s: %v", cmd.Args[0], runErr))
	} else if !report.AnyFailed(specs) {
		if problem := readTestOutput(suite.LinesOf(a.Path(suite.OutputFile)), verbose).contradiction(promisesJUnit); problem != "" {
			problems = append(problems, problem)
		}
	}
	if reportErr != nil {
		problems = append(problems, reportErr.Error())
	}
	switch {
	case ctx.Err() != nil:
	case len(problems) > 0:
		whole.State, whole.Message = report.SpecFailed, a.WithOutput(strings.Join(problems, "; "))
		specs = slices.Insert(specs, 0, whole)
	case !promisesJUnit:
		whole.State = report.SpecPassed
		specs = append(specs, whole)
	}
	if report.AnyFailed(specs) && ctx.Err() == nil {
		a.Diagnose(ctx, specs, start, cause)
	}
	for _, spec := range specs {
		if !slices.Contains(spec.Labels, a.Suite) {
			spec.Labels = append(spec.Labels, a.Suite)
		}
		if spec.State == report.SpecFailed {
			spec.Artifacts = a.Folder
		}
		a.Add(spec)
	}
	return nil
}

// prepare returns the command to run, and whether it was told where to write a JUnit report.
func prepare(ctx context.Context, a *suite.Attempt, environ func(_ context.Context, own, configured map[string]string) ([]string, error)) (cmd *exec.Cmd, promisesJUnit bool, err error) {
	command := a.Config().Command
	if len(command.Run) == 0 {
		return nil, false, fault.Usage("suite %s needs a program to run", a.Suite)
	}
	dir, err := a.Workspace.Path(ctx, command.Dir)
	if err != nil {
		return nil, false, err
	}
	own := map[string]string{junitPlaceholder: a.Path(junitFile), skipPlaceholder: skipPattern(a)}
	args, err := a.Expand(ctx, own, command.Run...)
	if err != nil {
		return nil, false, err
	}
	env, err := environ(ctx, own, command.Env)
	if err != nil {
		return nil, false, err
	}
	cmd = proc.Command(ctx, args[0], slices.Concat(args[1:], a.Args)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	texts := slices.AppendSeq(slices.Clone(command.Run), maps.Values(command.Env))
	return cmd, slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, junitPlaceholder) }), nil
}

// GivenMonitors returns the address of the run's monitors if this process is a suite's command.
func GivenMonitors() monitor.Address { return monitor.Address(os.Getenv(suite.MonitorsVariable)) }

// GivenKubeconfig returns a cluster's kubeconfig if this process is a suite's command, or else "".
func GivenKubeconfig(cluster string) string { return os.Getenv(suite.KubeconfigVariable(cluster)) }

// GivenImage is GivenKubeconfig for an image's reference.
func GivenImage(name string) string { return os.Getenv(suite.ImageVariable(name)) }

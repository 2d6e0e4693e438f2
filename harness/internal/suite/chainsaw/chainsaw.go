// Package chainsaw runs folders of Kyverno Chainsaw tests, with a result for each test.
package chainsaw

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// Driver is the suite.Driver and suite.Lister for suites that have chainsaw.
type Driver struct{}

// Handles implements suite.Driver.
func (Driver) Handles(s config.Suite) bool { return s.Chainsaw != nil }

// Run implements suite.Driver. It accounts for every test that the filters select.
func (Driver) Run(ctx context.Context, a *suite.Attempt) error {
	s, err := selectTests(ctx, a)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.chosen, func(c chosen) bool { return c.spec.State == "" }) {
		for _, c := range s.chosen {
			a.Add(c.spec)
		}
		return nil
	}
	argv, env, err := commandLine(ctx, a, s)
	if err != nil {
		return err
	}

	ctx = diagnose.WithGracePeriod(ctx, a.Timeouts.GracePeriod)
	limited, cancel := context.WithTimeout(ctx, a.Timeouts.Suite.Duration)
	defer cancel()
	supervised, crashed := a.UntilCrash(limited)
	cmd := proc.Command(supervised, argv[0], argv[1:]...)
	cmd.Dir = a.Workspace.Dir
	cmd.Env = append(cmd.Environ(), env...)
	start := time.Now()
	runErr := suite.RunLogged(cmd, a.Path(suite.OutputFile))
	timedOut, cause := limited.Err() != nil, crashed()
	switch {
	case ctx.Err() != nil:
		return nil
	case cmd.Process == nil && (errors.Is(runErr, exec.ErrNotFound) || errors.Is(runErr, fs.ErrNotExist)):
		return fault.Machine("suite %s: %w", a.Suite, runErr).WithFix("Install Chainsaw, or remove chainsaw.program from the config so that Trainyard compiles it.")
	}

	specs := s.specs(a, readResults(suite.LinesOf(a.Path(suite.OutputFile))))
	var problem string
	switch stopped := report.SpecsWhere(specs, report.Spec.WasStopped); {
	case cause != nil:
		problem = "Chainsaw was stopped, since a controller under test is down"
	case timedOut:
		problem = "Chainsaw ran longer than " + a.TimeLimit()
	case report.AnyFailed(specs):
	case runErr != nil:
		problem = fmt.Sprintf("chainsaw: %v", runErr)
	case len(stopped) > 0:
		problem = fmt.Sprintf("%d tests did not run, starting with %s", len(stopped), stopped[0].Name)
	case hasFailedAsAWhole(suite.LinesOf(a.Path(suite.OutputFile))):
		problem = "Chainsaw failed outside its tests"
	}
	if problem != "" {
		whole := report.NewSpec(a.Suite, suite.SuiteSpec)
		whole.State, whole.Message, whole.Artifacts = report.SpecFailed, a.WithOutput(problem), a.Folder
		specs = append(specs, whole)
	}
	if report.AnyFailed(specs) {
		a.Diagnose(ctx, specs, start, cause)
	}
	for _, spec := range specs {
		a.Add(spec)
	}
	return nil
}

// commandLine returns Chainsaw's, and its further variables. Of two flags of one name, the later counts.
func commandLine(ctx context.Context, a *suite.Attempt, s selection) (argv, env []string, err error) {
	entry := a.Config().Chainsaw
	if env, err = a.Environ(ctx, nil, entry.Env); err != nil {
		return nil, nil, err
	}
	if argv, err = a.Expand(ctx, nil, slices.Concat([]string{entry.Program, "test"}, s.args)...); err != nil {
		return nil, nil, err
	}
	// Naming what must not run, and not what must, keeps in any test that discover has missed.
	argv = append(argv, "--no-color", "--full-name", "--include-test-regex=", "--exclude-test-regex="+exactly(s.unwanted),
		"--report-format=JSON", "--report-name=chainsaw", "--report-path="+a.Path(""))
	if a.Procs > 1 || s.parallel == 0 {
		argv = append(argv, fmt.Sprint("--parallel=", max(a.Procs, 1)))
	}
	if a.FailFast {
		argv = append(argv, "--fail-fast")
	}
	argv = slices.Concat(argv, []string{"--"}, s.folders)
	if argv[0] == "" {
		err = a.Timeouts.Build.Within(ctx, "build", "compiling Chainsaw", func(ctx context.Context) (err error) {
			argv[0], err = pinnedProgram(ctx, a.Workspace.CacheDir)
			return err
		})
	}
	return argv, env, err
}

// specs returns a result for each chosen test, and for any other that has run.
func (s selection) specs(a *suite.Attempt, results map[string]*result) (specs []report.Spec) {
	all := slices.Clone(s.chosen)
	for _, name := range slices.Sorted(maps.Keys(results)) {
		if !slices.ContainsFunc(s.chosen, func(c chosen) bool { return c.goName == name }) {
			all = append(all, chosen{name, report.NewSpec(a.Suite, strings.TrimPrefix(name, topTest+"/"))})
		}
	}
	for _, c := range all {
		spec, r := c.spec, cmp.Or(results[c.goName], &result{})
		switch r.state {
		case "":
			spec = suite.Stop(spec, "no result: Chainsaw ended early")
		case report.SpecSkipped:
			spec = suite.Stop(spec, suite.FailedFast)
		case report.SpecFailed:
			spec.Message, spec.Artifacts = cmp.Or(strings.Join(r.errors, "\n"), "Chainsaw failed the test, and logged no error"), a.Folder
			fallthrough
		default:
			spec.State, spec.SkipReason, spec.Seconds = r.state, "", r.seconds
		}
		specs = append(specs, spec)
	}
	return specs
}

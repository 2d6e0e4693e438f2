package suite_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
)

var commandSuite = suite.Options{Suites: []string{"own"}}

func envWithCommand(t *testing.T, run ...string) suite.Env {
	env := newEnv(t)
	env.Clusters = emptyCluster(t)
	env.Workspace.Config.Suites["own"] = config.Suite{Command: &config.Command{Run: run}}
	return env
}

func TestCommandVerdicts(t *testing.T) {
	t.Parallel()
	const (
		passing = `echo '<testsuite><testcase name="a"/></testsuite>' >"$0"`
		failing = `echo '<testsuite><testcase name="a"><failure message="no"/></testcase></testsuite>' >"$0"`
	)
	for name, test := range map[string]struct {
		script, argument string
		want             states
		message          string
	}{
		"success":                     {"true", "", states{suite.CommandSpec: "passed"}, ""},
		"failure":                     {"echo last words; exit 3", "", states{suite.CommandSpec: "failed"}, "exit status 3\nlast words"},
		"passing report":              {passing, "$(junit)", states{"a": "passed"}, ""},
		"failing report":              {failing + "; exit 1", "$(junit)", states{"a": "failed"}, ""},
		"failing report, with exit 0": {failing, "$(junit)", states{"a": "failed"}, ""},
		"passing report, with exit 1": {passing + "; exit 1", "$(junit)", states{"a": "passed", suite.CommandSpec: "failed"}, "exit status 1"},
		"no report":                   {"true", "$(junit)", states{suite.CommandSpec: "failed"}, "no JUnit report"},
		"empty file":                  {`: >"$0"`, "$(junit)", states{suite.CommandSpec: "failed"}, "JUnit report"},
		"only skips":                  {`echo '<testsuite><testcase name="a"><skipped/></testcase></testsuite>' >"$0"`, "$(junit)", states{suite.CommandSpec: "failed"}, "were skipped"},
		"no case":                     {`echo '<testsuite/>' >"$0"`, "$(junit)", states{suite.CommandSpec: "failed"}, "no test case"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			specs := expectStates(t, mustRun(t, envWithCommand(t, "sh", "-c", test.script, test.argument), commandSuite).Specs, test.want)
			expectText(t, specs[suite.CommandSpec].Message, test.message)
		})
	}
}

func TestAnEarlierReportDoesNotCount(t *testing.T) {
	t.Parallel()
	env := envWithCommand(t, "sh", "-c", `mkdir once && echo '<testsuite><testcase name="a"/></testsuite>' >"$0"; true`, "$(junit)")
	expectStates(t, mustRun(t, env, commandSuite).Specs, states{"a": "passed"})
	expectStates(t, mustRun(t, env, commandSuite).Specs, states{suite.CommandSpec: "failed"})
}

func TestWhatACommandIsGiven(t *testing.T) {
	t.Parallel()
	env := envWithCommand(t, "sh", "-c", `printf '%s\n' "$0" "$1" "$2" "$KUBECONFIG" "$E2E_IMAGE_JAX_MNIST" "$CHOSEN"; pwd -P`,
		"$(image:jax-mnist)", "$(path:a b)", "$(date); $HOME")
	env.Images = map[string]suite.Image{"jax-mnist": {Reference: "example.com/mnist:1"}}
	env.Workspace.Config.Suites["own"].Command.Env = map[string]string{"CHOSEN": "is $(image:jax-mnist)"}
	expectStates(t, mustRun(t, env, commandSuite).Specs, states{suite.CommandSpec: "passed"})

	output, err := os.ReadFile(filepath.Join(env.Artifacts, "suites", "own", suite.OutputFile))
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.EvalSymlinks(env.Workspace.Dir)
	expectText(t, string(output), strings.Join([]string{
		"example.com/mnist:1", filepath.Join(env.Workspace.Dir, "a b"), "$(date); $HOME",
		env.Clusters[config.MainCluster].Kubeconfig, "example.com/mnist:1", "is example.com/mnist:1", dir,
	}, "\n"))
}

func TestEachOfManyFailedCasesIsReportedAndNoTextIsLost(t *testing.T) {
	t.Parallel()
	const cases = 1200
	text := "it broke\n" + strings.Repeat("a frame\n", 100) + "the end"
	junit := filepath.Join(t.TempDir(), "cases.xml")
	if err := os.WriteFile(junit, []byte("<testsuite>"+strings.Repeat(`<testcase name="a"><failure>`+text+"</failure></testcase>", cases)+"</testsuite>"), 0o644); err != nil {
		t.Fatal(err)
	}
	env, heard := envWithCommand(t, "cp", junit, "$(junit)"), 0
	specs := mustRun(t, env, suite.Options{Suites: []string{"own"}, Invocation: []string{"run"}, OnSpec: func(report.Spec) { heard++ }}).Specs
	if len(specs) != cases || slices.ContainsFunc(specs, func(spec report.Spec) bool { return !spec.HasFailed() }) || heard != cases || specs[0].Message != text {
		t.Fatalf("%d specs, %d heard, the first with %q", len(specs), heard, specs[0].Message)
	}
	last := specs[cases-1]
	if len(last.Message) >= len(text) || last.Rerun != "run own" {
		t.Errorf("the last is %+v", last)
	}
	expectText(t, last.Message, "the end\nThe whole text is in the suite's own junit.xml.")
	if saved, err := os.ReadFile(filepath.Join(env.Artifacts, last.Artifacts, "junit.xml")); strings.Count(string(saved), text) != cases {
		t.Errorf("the suite's own report is not whole: %v", err)
	}
}

func TestACommandTimesOut(t *testing.T) {
	t.Parallel()
	env := envWithCommand(t, "sleep", "600")
	env.Workspace.Config.Timeouts.Suite.Duration = 50 * time.Millisecond
	specs := expectStates(t, mustRun(t, env, commandSuite).Specs, states{suite.CommandSpec: "failed"})
	expectText(t, specs[suite.CommandSpec].Message, "timeouts.suite")
}

func TestACommandThatCannotStartIsAnError(t *testing.T) {
	t.Parallel()
	noCluster := envWithCommand(t, "true")
	noCluster.Clusters = nil
	for name, test := range map[string]struct {
		env  suite.Env
		want fault.Blame
	}{
		"no program": {envWithCommand(t, "no-such-program-anywhere"), fault.BlameMachine},
		"no image":   {envWithCommand(t, "echo", "$(image:absent)", "$(junit)"), fault.BlameUsage},
		"no cluster": {noCluster, fault.BlameUsage},
	} {
		if _, err := runner.Run(t.Context(), test.env, commandSuite); err == nil || fault.Explain(err).Blame != test.want {
			t.Errorf("%s: got %v, want exit code %d", name, err, test.want)
		}
	}
}

func TestACommandGetsTheArgumentsAndTheTimeLimitOfItsSuite(t *testing.T) {
	t.Parallel()
	env := envWithCommand(t, "sh", "-c", `printf '<%s>' "$@"; sleep 60`, "sh")
	own := env.Workspace.Config.Suites["own"]
	own.Timeout.Duration = time.Second
	env.Workspace.Config.Suites["own"] = own
	result := mustRun(t, env, suite.Options{Suites: []string{"own"}, Args: []string{"-k", "a $(junit)"}, Invocation: []string{"runner", "run"}})
	whole := expectStates(t, result.Specs, states{suite.CommandSpec: "failed"})[suite.CommandSpec]
	expectText(t, whole.Message, "ran longer than suites.own.timeout (1s)\n<-k><a $(junit)>")
	expectText(t, whole.Rerun, `runner run own -- -k 'a $(junit)'`)
}

package suite_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
)

// envWithOwnTests has the suite "own", of packages in testdata/own. marks is where they leave theirs.
func envWithOwnTests(t *testing.T, mode string, packages ...string) (env suite.Env, tests *config.GoTest, marks string) {
	t.Helper()
	skipIfShort(t)
	env, marks = newEnv(t), t.TempDir()
	env.Clusters = emptyCluster(t)
	env.Workspace.Dir, _ = filepath.Abs("testdata/own")
	env.Workspace.Config.Timeouts.Build.Duration = 10 * time.Minute
	tests = &config.GoTest{Packages: packages, Env: map[string]string{"MODE": mode, "MARKS": marks}, Skip: map[string]string{"needs Volcano": "there is none"}}
	env.Workspace.Config.Suites["own"] = config.Suite{GoTest: tests}
	return env, tests, marks
}

func own(options suite.Options) suite.Options {
	options.Suites = []string{"own"}
	return options
}

func TestEachOfAProjectsSpecsHasAResult(t *testing.T) {
	inSeriesAndParallel(t, func(t *testing.T, procs int) {
		env, _, marks := envWithOwnTests(t, "", "./specs")
		specs := expectStates(t, mustRun(t, env, own(suite.Options{Procs: procs, Invocation: []string{"runner", "run"}})).Specs, states{
			"Queue passes": "passed", "Queue fails": "failed", "Queue skips": "skipped", "Queue waits": "skipped", "Queue insists": "flaky",
			"Queue is a twin": "passed", "Queue is a twin (2)": "failed", "Queue needs Volcano": "skipped",
			"Queue story begins": "passed", "Queue story stumbles": "failed", "Queue story ends": "skipped", "TestBeside": "passed",
		})
		expectText(t, specs["Queue fails"].Message+" "+specs["Queue fails"].Location, "a wrong answer ")
		expectText(t, specs["Queue fails"].Location, "specs_test.go:")
		expectText(t, specs["Queue needs Volcano"].Message, "not run: there is none")
		expectText(t, specs["Queue story stumbles"].Rerun, `own --focus '^own Queue story begins$' --focus '^own Queue story stumbles$'`)
		if !specs["Queue story ends"].WasStopped() {
			t.Error("the spec after a failed one does not count as stopped")
		}
		if _, err := os.Stat(filepath.Join(marks, "processes-"+string(rune('0'+procs)))); err != nil {
			t.Errorf("Ginkgo did not run in %d processes: %v", procs, err)
		}
	})
}

func TestAProjectsTestsUnderEachFlag(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		pkg, mode string
		options   suite.Options
		limit     time.Duration
		want      states
		// message is in that of the suite as a whole.
		message string
	}{
		"labels": {pkg: "specs", options: suite.Options{LabelFilter: "fast"}, want: states{"Queue passes": "passed"}},
		"a focus within the user's own": {pkg: "specs", options: suite.Options{Focus: []string{"passes|begins"}, Args: []string{"-ginkgo.focus=passes|fails"}},
			want: states{"Queue passes": "passed"}},
		"a retry takes the specs before it along": {pkg: "specs", options: suite.Options{Focus: []string{"story"}, Retries: 1},
			want: states{"Queue story begins": "passed", "Queue story stumbles": "flaky", "Queue story ends": "passed"}},
		"fail fast": {pkg: "specs", options: suite.Options{Focus: []string{"fails|begins|Beside"}, FailFast: true},
			want: states{"Queue fails": "failed", "Queue story begins": "skipped", "TestBeside": "skipped"}},
		"a failed set-up": {pkg: "specs", mode: "broken", options: suite.Options{Focus: []string{"passes"}},
			want: states{"Queue passes": "skipped", suite.SuiteSpec: "failed"}, message: "no set-up"},
		"a set-up that skips": {pkg: "specs", mode: "skip", options: suite.Options{Focus: []string{"passes"}}, want: states{"Queue passes": "skipped"}},
		"a dry run": {pkg: "specs", options: suite.Options{Focus: []string{"fails"}, Args: []string{"-ginkgo.dry-run"}},
			want: states{"Queue fails": "skipped", suite.SuiteSpec: "failed"}, message: "dry run"},
		"a spec that exits with 0": {pkg: "specs", mode: "endings", options: suite.Options{Focus: []string{"exits"}},
			want: states{"Queue exits": "skipped", suite.SuiteSpec: "failed"}, message: "wrote no report"},
		"a spec that hangs": {pkg: "specs", mode: "endings", options: suite.Options{Focus: []string{"hangs"}}, limit: 3 * time.Second,
			want: states{"Queue hangs": "failed", suite.SuiteSpec: "failed"}, message: "ran longer than suites.own.timeout (3s)"},

		"test functions": {pkg: "plain", options: suite.Options{Args: []string{"-v", "-image", "example.com/agent:1"}}, want: states{
			"TestPasses": "passed", "TestTable": "failed", "TestTable/good": "passed", "TestTable/unsteady": "failed",
			"TestSkipsAll": "skipped", "TestSkipsAll/one": "skipped", "TestHangs": "skipped", "TestLast": "passed",
		}},
		"a retry of a subtest": {pkg: "plain", options: suite.Options{Focus: []string{"Table|Last"}, Retries: 1},
			want: states{"TestTable": "flaky", "TestTable/good": "passed", "TestTable/unsteady": "flaky", "TestLast": "passed"}},
		"-run and -skip": {pkg: "plain", options: suite.Options{Args: []string{"-run", "Table/good|Last|Passes", "-skip=Passes"}},
			want: states{"TestTable": "passed", "TestTable/good": "passed", "TestLast": "passed"}},
		"a -run that matches nothing": {pkg: "plain", options: suite.Options{Args: []string{"-run=Nothing"}},
			want: states{suite.SuiteSpec: "failed"}, message: "nothing was tested"},
		"a TestMain that runs nothing": {pkg: "plain", mode: "skip", options: suite.Options{Focus: []string{"Last"}},
			want: states{"TestLast": "skipped", suite.SuiteSpec: "failed"}, message: "1 spec did not run"},
		"a TestMain that fails": {pkg: "plain", mode: "broken", options: suite.Options{Focus: []string{"Last"}},
			want: states{"TestLast": "passed", suite.SuiteSpec: "failed"}, message: "exit status 3"},
		"tests that leave the cluster alone": {pkg: "plain", mode: "unit", options: suite.Options{Focus: []string{"Last"}},
			want: states{"TestLast": "passed", suite.SuiteSpec: "failed"}, message: "never connected to the cluster"},
		"a test that hangs": {pkg: "plain", mode: "endings", options: suite.Options{Focus: []string{"Hangs|Last"}}, limit: 3 * time.Second,
			want: states{"TestHangs": "failed", "TestLast": "skipped", suite.SuiteSpec: "failed"}, message: "ran longer than"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, tests, _ := envWithOwnTests(t, test.mode, "./"+test.pkg)
			env.Workspace.Config.Suites["own"] = config.Suite{GoTest: tests, Timeout: config.Duration{Duration: test.limit}}
			specs := expectStates(t, mustRun(t, env, own(test.options)).Specs, test.want)
			expectText(t, specs[suite.SuiteSpec].Message, test.message)
		})
	}
}

func TestAProjectsSpecsAreListedWithNoCluster(t *testing.T) {
	t.Parallel()
	env, _, marks := envWithOwnTests(t, "", "./...")
	groups, err := runner.ListGroups(t.Context(), env.Workspace, own(suite.Options{Focus: []string{"story|passes|Volcano|Last"}}))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, group := range groups {
		got = append(got, strings.Join(report.ListSome(group, 10, func(spec report.Spec) string { return spec.Name + "=" + string(spec.State) }), " "))
	}
	want := []string{
		"plain: TestLast=", "specs: Queue passes=", "specs: Queue needs Volcano=skipped",
		"specs: Queue story begins= specs: Queue story stumbles= specs: Queue story ends=",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if left, _ := os.ReadDir(marks); len(left) > 0 {
		t.Errorf("listing has run %s", left[0].Name())
	}
}

func TestNoSpecFallsBetweenTheShards(t *testing.T) {
	t.Parallel()
	shard := own(suite.Options{Focus: []string{suite.FocusOn("own", "Queue passes")}, Sharded: true})
	env, _, _ := envWithOwnTests(t, "", "./specs")
	expectStates(t, mustRun(t, env, shard).Specs, states{"Queue passes": "passed"})

	env, tests, _ := envWithOwnTests(t, "discovers", "./specs")
	_, err := runner.Run(t.Context(), env, shard)
	if err == nil || fault.Explain(err).Evidence != "Queue is found on the cluster" {
		t.Errorf("got %v, want an error with the spec that no shard has", err)
	}

	tests.Args = []string{"-run=E2E", "-ginkgo.focus=found"}
	if _, err := runner.ListGroups(t.Context(), env.Workspace, own(suite.Options{})); err == nil {
		t.Error("a suite with no spec to deal out would run in no shard")
	}
}

func TestMistakesInAProjectsTests(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		mode  string
		edit  func(*config.GoTest)
		blame fault.Blame
		cause string
	}{
		"no such package":  {"", func(c *config.GoTest) { c.Packages = []string{"./specs", "./e2e"} }, fault.BlameUsage, "./e2e has no Go tests"},
		"a missing tag":    {"", func(c *config.GoTest) { c.Packages = []string{"./tagged/..."} }, fault.BlameUsage, "goTest.tags"},
		"all left out":     {"", func(c *config.GoTest) { c.Exclude = []string{"./..."} }, fault.BlameUsage, "leaves no package"},
		"an unknown flag":  {"", func(c *config.GoTest) { c.Args = []string{"--focus=a"} }, fault.BlameUsage, "no flag -focus"},
		"a focused spec":   {"focused", func(*config.GoTest) {}, fault.BlameChange, "Queue is focused"},
		"does not compile": {"", func(c *config.GoTest) { c.Packages, c.Tags = []string{"./tagged"}, []string{"e2e"} }, fault.BlameChange, "undefined"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, tests, _ := envWithOwnTests(t, test.mode, "./specs")
			test.edit(tests)
			_, err := runner.Run(t.Context(), env, own(suite.Options{}))
			if err == nil || fault.Explain(err).Blame != test.blame {
				t.Fatalf("got %v, want an error that blames %v", err, test.blame)
			}
			expectText(t, err.Error()+fault.Explain(err).Evidence+fault.Explain(err).Fix, test.cause)
		})
	}
}

func TestAPackageWhoseTestFileGoRefusesIsNotPassedOver(t *testing.T) {
	t.Parallel()
	env, _, _ := envWithOwnTests(t, "", "./...")
	env.Workspace.Dir = t.TempDir()
	const code = "package a\n\nimport \"testing\"\n\nfunc TestA(*testing.T) {}\n"
	if err := os.CopyFS(env.Workspace.Dir, fstest.MapFS{
		"go.mod":         {Data: []byte("module example.com/m\n")},
		"good/a_test.go": {Data: []byte(code)},
		"bad/a_test.go":  {Data: []byte("//go:build linux ||\n\n" + code)},
	}); err != nil {
		t.Fatal(err)
	}
	_, err := runner.List(t.Context(), env.Workspace, own(suite.Options{}))
	if err == nil || fault.Explain(err).Blame != fault.BlameChange {
		t.Fatalf("got %v, want an error that blames the change", err)
	}
	expectText(t, err.Error(), "example.com/m/bad do not compile")
}

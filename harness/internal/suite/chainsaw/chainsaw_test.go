package chainsaw

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
)

func TestListingNeedsNoChainsaw(t *testing.T) {
	t.Parallel()
	for name, filter := range filters {
		filter.options.Suites = []string{"s"}
		specs, err := runner.List(t.Context(), newEnv(t, config.Chainsaw{}, project, withConfig(filter.file)).Workspace, filter.options)
		var got []string
		for _, spec := range specs {
			got = append(got, spec.Name)
		}
		slices.Sort(got)
		if diff := cmp.Diff(filter.want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestListingRefusesMistakes(t *testing.T) {
	t.Parallel()
	for want, test := range map[string]struct {
		entry config.Chainsaw
		files map[string]string
		blame fault.Blame
	}{
		"absent is not a folder":        {config.Chainsaw{Dirs: []config.Path{"absent"}}, nil, fault.BlameUsage},
		"has no Chainsaw test in tests": {config.Chainsaw{}, map[string]string{"tests/a/pod.yaml": ""}, fault.BlameUsage},
		"has no Chainsaw test in test2": {config.Chainsaw{Dirs: []config.Path{"test2", "test22"}}, map[string]string{"test2/pod.yaml": "", "test22/01-assert.yaml": ""}, fault.BlameUsage},
		"absent.yaml: no such file":     {config.Chainsaw{Config: "absent.yaml"}, project, fault.BlameUsage},
		"missing closing )":             {config.Chainsaw{Args: []string{"--exclude-test-regex=("}}, project, fault.BlameUsage},
		"other than a Test":             {config.Chainsaw{}, map[string]string{"tests/chainsaw-test.yaml": "kind: Pod"}, fault.BlameChange},
		"holds no test":                 {config.Chainsaw{}, map[string]string{"tests/chainsaw-test.yaml": "# nothing\n"}, fault.BlameChange},
	} {
		_, err := runner.List(t.Context(), newEnv(t, test.entry, test.files).Workspace, suite.Options{Suites: []string{"s"}})
		if err == nil || !strings.Contains(err.Error(), want) || fault.Explain(err).Blame != test.blame {
			t.Errorf("got %v, want %q with blame %d", err, want, test.blame)
		}
	}
}

// replaying has a script in Chainsaw's place.
func replaying(t *testing.T, script string, files ...map[string]string) suite.Env {
	return newEnv(t, config.Chainsaw{Program: "$(path:replay)"}, append(files, map[string]string{"replay": "#!/bin/sh\n" + script})...)
}

func TestResultsAreReadFromChainsawsOutput(t *testing.T) {
	output, err := os.ReadFile("testdata/output.txt")
	if err != nil {
		t.Fatal(err)
	}
	specs := expect(t, replaying(t, "cat output; exit 1", project, map[string]string{"output": string(output)}), suite.Options{}, wholeResult)
	if got, want := specs["bad"].Message, "only | SCRIPT | ERROR |\nexit status 3"; got != want {
		t.Errorf("the message is %q, want %q", got, want)
	}
	if got := specs["binding"].Message; !strings.Contains(got, "$absent") {
		t.Errorf("the message is %q", got)
	}
}

func TestARunThatCannotBeAccountedForFails(t *testing.T) {
	const passes = `echo "    --- PASS: chainsaw/tests[a] (0.1s)"` + "\n"
	for script, test := range map[string]struct {
		a    report.SpecState
		says string
	}{
		"exit 0":          {report.SpecSkipped, "1 tests did not run"},
		passes + "exit 2": {report.SpecPassed, "exit status 2"},
		`echo "--- FAIL: chainsaw (0.1s)";` + passes: {report.SpecPassed, "failed outside its tests"},
		"sleep 60": {report.SpecSkipped, "ran longer than timeouts.suite"},
	} {
		env := replaying(t, script, map[string]string{"tests/chainsaw-test.yaml": scripted("a", "", "", "true")})
		if script == "sleep 60" {
			env.Workspace.Config.Timeouts.Suite.Duration = 100 * time.Millisecond
		}
		if got := expect(t, env, suite.Options{}, states{"a": test.a, suite.SuiteSpec: report.SpecFailed})[suite.SuiteSpec].Message; !strings.Contains(got, test.says) {
			t.Errorf("after %q the message is %q", script, got)
		}
	}
}

func TestATestThatWasNotListedStillCounts(t *testing.T) {
	env := replaying(t, `printf '    --- %s (0.1s)\n' 'PASS: chainsaw/tests[a]' 'FAIL: chainsaw/more[b]'; exit 1`,
		map[string]string{"tests/chainsaw-test.yaml": scripted("a", "", "", "true")})
	expect(t, env, suite.Options{}, states{"a": report.SpecPassed, "more[b]": report.SpecFailed})
}

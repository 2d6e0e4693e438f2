package suite_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
)

// shortLimit is enough for a spec that does nothing, and less than the suite "slow" takes.
const shortLimit = 2 * time.Second

// busy marks a process as using the cluster, from its BeforeSuite to its clean-up.
func busy() {
	BeforeSuite(func() {
		file, err := os.CreateTemp(shared(""), "busy-")
		Expect(err).To(Succeed())
		Expect(file.Close()).To(Succeed())
		DeferCleanup(func() { time.Sleep(100 * time.Millisecond); Expect(os.Remove(file.Name())).To(Succeed()) })
	})
}

func expectAlone() {
	Consistently(func() ([]string, error) { return filepath.Glob(shared("busy-*")) }, 300*time.Millisecond).Should(HaveLen(1))
}

func init() {
	childSuites["east"] = func() {
		busy()
		Describe("east", func() {
			It("is alone", Serial, func() { expectAlone(); mark("east was alone") })
			It("ends last", func() { awaitMark("west"); awaitMark("heavy"); time.Sleep(300 * time.Millisecond) })
			It("meets west", func() { mark("east"); awaitMark("west") })
			It("computes", Label(session.HeavyLabel), func() { mark("heavy"); awaitMark("east") })
		})
	}
	childSuites["west"] = func() {
		busy()
		Describe("west", func() {
			It("meets east", func() { mark("west"); awaitMark("east") })
			Describe("is alone", Serial, Ordered, func() {
				It("after east", func() { expectAlone(); Expect(shared("east was alone")).To(BeAnExistingFile()) })
				It("and stays so", expectAlone)
			})
		})
	}
	childSuites["slow"] = func() {
		It("takes its time", func() { awaitMark("hasty"); time.Sleep(shortLimit + time.Second); mark("slow") })
	}
	childSuites["hasty"] = func() {
		It("starts", func() { mark("hasty") })
		It("waits for its turn", Serial, SpecTimeout(shortLimit), func(SpecContext) { Expect(shared("slow")).To(BeAnExistingFile()) })
	}
	childSuites["overdue"] = func() {
		It("uses most of the time", func() { time.Sleep(shortLimit * 3 / 5) })
		It("wants as much again", Serial, func(ctx SpecContext) {
			select {
			case <-ctx.Done():
			case <-time.After(shortLimit * 3 / 5):
			}
		})
	}
	childSuites["doomed"] = func() { It("fails", func() { awaitMark("begun"); Fail("every time") }) }
	childSuites["bystander"] = func() {
		Describe("it", func() {
			Describe("story", Ordered, func() {
				AfterAll(func() { mark("uninstalled") })
				It("begins", func() { mark("begun"); awaitMark("heard"); time.Sleep(5 * session.PollInterval) })
				It("ends", func() {})
			})
			It("comes too late", Serial, func() {})
		})
	}
	childSuites["queue"] = func() {
		Describe("it", Label(session.HeavyLabel), func() {
			// The suite gets two processes for its heavy specs.
			It("runs", func() { mark("first"); awaitMark("heard"); time.Sleep(5 * session.PollInterval) })
			It("runs too", func() { awaitMark("first"); mark("begun"); awaitMark("heard"); time.Sleep(5 * session.PollInterval) })
			It("is next", func() {})
		})
	}
	childSuites["dying"] = func() {
		It("exits", func() { os.Exit(0) })
		It("is never alone", Serial, func() {})
	}
}

// runTogether runs suites in one pool, as a run does.
func runTogether(t *testing.T, env suite.Env, options suite.Options, names ...string) (specs []report.Spec) {
	t.Helper()
	env.Pool = suite.NewPool(names, 0, 2)
	results := make([]suite.Result, len(names))
	var suites sync.WaitGroup
	for i, name := range names {
		options := options
		options.Suites = []string{name}
		suites.Go(func() {
			defer env.Pool.Leave(name)
			var err error
			if results[i], err = runner.Run(t.Context(), env, options); err != nil {
				t.Error(err)
			}
		})
	}
	suites.Wait()
	for _, result := range results {
		specs = append(specs, result.Specs...)
	}
	return specs
}

func limit(env suite.Env, name string) {
	limited := env.Workspace.Config.Suites[name]
	limited.Timeout.Duration = shortLimit
	env.Workspace.Config.Suites[name] = limited
}

func TestSpecsOfSuitesOverlapButSerialOnesAreAlone(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	env := newEnv(t)
	var got []string
	for _, spec := range runTogether(t, env, suite.Options{}, "east", "west") {
		if got = append(got, spec.Name); spec.State != report.SpecPassed {
			t.Errorf("%s: %s: %s", spec.Name, spec.State, spec.Message)
		}
	}
	want := []string{"east is alone", "east ends last", "east meets west", "east computes", "west meets east", "west is alone after east", "west is alone and stays so"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the results are not in the order of the specs:\n%s", diff)
	}
	for log, text := range map[string]string{"output.log": "meets west", "output-heavy.log": "computes", "output-serial.log": "is alone"} {
		output, _ := os.ReadFile(filepath.Join(env.Artifacts, "suites/east", log))
		expectText(t, string(output), text)
	}
}

func TestTheWaitForATurnCountsAgainstNoLimit(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	env := newEnv(t)
	limit(env, "hasty")
	specs := expectStates(t, runTogether(t, env, suite.Options{}, "hasty", "slow"), states{"starts": "passed", "waits for its turn": "passed", "takes its time": "passed"})
	if took := specs["waits for its turn"].Seconds; took >= shortLimit.Seconds() {
		t.Errorf("the spec is said to have taken %.1f s", took)
	}
}

func TestSerialSpecsGetOnlyWhatIsLeftOfTheSuitesTime(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	env := newEnv(t)
	limit(env, "overdue")
	specs := runTogether(t, env, suite.Options{}, "overdue")
	last := specs[len(specs)-1]
	if last.Name != suite.SuiteSpec || !last.HasFailed() {
		t.Fatalf("the suite has outlasted its limit: %+v", specs)
	}
	expectText(t, last.Message, "Timeout")
}

func TestFailFastStopsTheSuitesBesideAFailure(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for neighbour, want := range map[string]states{
		"queue":     {"it runs": "passed", "it runs too": "passed", "it is next": "skipped"},
		"bystander": {"it story begins": "passed", "it story ends": "passed", "it comes too late": "skipped"},
	} {
		env := newEnv(t)
		heard := func(spec report.Spec) {
			if spec.HasFailed() {
				_ = os.WriteFile(filepath.Join(env.Workspace.Dir, "heard"), nil, 0o600)
			}
		}
		want["fails"] = "failed"
		for _, spec := range expectStates(t, runTogether(t, env, suite.Options{FailFast: true, OnSpec: heard}, "doomed", neighbour), want) {
			if spec.State == report.SpecSkipped && (!spec.WasStopped() || spec.Message != suite.FailedFast) {
				t.Errorf("%s was skipped as %s: %s", spec.Name, spec.SkipReason, spec.Message)
			}
		}
		if neighbour == "bystander" {
			expectMark(t, env, "uninstalled")
		}
	}
}

func TestAProcessThatDiesInAPoolFailsItsSuite(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	expectStates(t, runTogether(t, newEnv(t), suite.Options{}, "dying"), states{"exits": "failed", "is never alone": "skipped", suite.SuiteSpec: "failed"})
}

func TestAPoolChangesNoResult(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	outline := func(specs []report.Spec) (lines []string) {
		for _, spec := range specs {
			lines = append(lines, spec.Suite+" "+spec.Name+": "+string(spec.State))
		}
		return lines
	}
	options := suite.Options{Suites: []string{"mixed", "unsteady", "setup"}, Retries: 1}
	alone := mustRun(t, newEnv(t), options).Specs
	if diff := cmp.Diff(outline(alone), outline(runTogether(t, newEnv(t), options, options.Suites...))); diff != "" {
		t.Errorf("(-one at a time +side by side):\n%s", diff)
	}
}

func TestSerialSpecsWaitForACommandBesideThem(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	env := newEnv(t)
	env.Clusters = emptyCluster(t)
	env.Workspace.Config.Suites["script"] = config.Suite{Command: &config.Command{Run: []string{"sh", "-c", "until [ -e hasty ]; do sleep 0.1; done; sleep 1; touch slow"}}}
	expectStates(t, runTogether(t, env, suite.Options{}, "hasty", "script"), states{"starts": "passed", "waits for its turn": "passed", suite.CommandSpec: "passed"})
}

func TestAPoolLimitsHowManySpecsRunAtOnce(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ procs, cores, all, heavy int }{{0, 2, 12, 4}, {0, 16, 24, 8}, {3, 16, 3, 3}, {5, 1, 5, 4}} {
		for heavy, want := range map[bool]int{false: test.all, true: test.heavy} {
			synctest.Test(t, func(t *testing.T) {
				pool := suite.NewPool([]string{"a"}, test.procs, test.cores)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var running atomic.Int32
				for range 50 {
					go func() {
						_ = pool.Share(ctx, 1, heavy, func() error {
							running.Add(1)
							<-ctx.Done()
							return nil
						})
					}()
				}
				if synctest.Wait(); int(running.Load()) != want {
					t.Errorf("%+v, heavy %t: %d run at once", test, heavy, running.Load())
				}
			})
		}
	}
}

// A part that asked for more than the pool has would wait for ever.
func TestEveryPartFitsItsPool(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for procs := range 8 {
			for cores := 1; cores <= 128; cores *= 2 {
				for suites := 1; suites < 12; suites++ {
					pool := suite.NewPool(slices.Repeat([]string{"a"}, suites), procs, cores)
					heavy, light := pool.Procs(100, 100)
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					err := errors.Join(pool.Share(ctx, heavy, true, ctx.Err), pool.Share(ctx, light, false, ctx.Err))
					if cancel(); err != nil || heavy < 1 || light < 1 {
						t.Fatalf("--procs %d, %d cores, %d suites: %d and %d processes: %v", procs, cores, suites, heavy, light, err)
					}
				}
			}
		}
	})
}

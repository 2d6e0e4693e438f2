package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// twoShards returns the parts of a run that passed: two compiled specs, and a command with two cases.
func twoShards() []Part {
	part := func(index int, assigned []Assignment, specs ...Spec) Part {
		return Part{fmt.Sprintf("%d/report.json", index), &Report{
			Result: Passed, Subject: Subject{Commit: "abc"}, Specs: specs,
			Shard: &Shard{Index: index, Count: 2, Split: "same", Assigned: assigned},
		}}
	}
	passed := func(suite, name string) Spec { return Spec{Suite: suite, Name: name, State: SpecPassed} }
	return []Part{
		part(1, []Assignment{{"s", "a"}, {Suite: "command"}}, passed("s", "a"), passed("command", "x"), passed("command", "y")),
		part(2, []Assignment{{"s", "b"}}, passed("s", "b")),
	}
}

func TestMergeAccountsForEveryShardAndSpec(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(p []Part) []Part
		result Result
		says   string
	}{
		"whole, in any order": {func(p []Part) []Part { return []Part{p[1], p[0]} }, Passed, "PASSED: 4 passed; merged from 2 shards"},
		"nothing":             {func([]Part) []Part { return nil }, Failed, "no report"},
		"missing":             {func(p []Part) []Part { return p[:1] }, Failed, "shard 2 of 2 is missing"},
		"repeated":            {func(p []Part) []Part { return append(p, p[1]) }, Failed, "shard 2 of 2 was given twice"},
		"another split":       {func(p []Part) []Part { p[1].Shard.Split = "other"; return p }, Failed, "split the specs differently"},
		"another count":       {func(p []Part) []Part { p[1].Shard.Count = 3; return p }, Failed, "split the specs differently"},
		"not a shard":         {func(p []Part) []Part { p[1].Shard = nil; return p }, Failed, "split the specs differently"},
		"another subject":     {func(p []Part) []Part { p[1].Subject.Dirty = true; return p }, Failed, "tested different code"},
		"a spec not run":      {func(p []Part) []Part { p[1].Specs = nil; return p }, Failed, "0 times: s: b"},
		"a command not run":   {func(p []Part) []Part { p[0].Specs = p[0].Specs[:1]; return p }, Failed, "0 times: suite command"},
		"a spec run twice":    {func(p []Part) []Part { p[1].Specs = append(p[1].Specs, p[1].Specs...); return p }, Failed, "2 times: s: b"},
		"a spec on both":      {func(p []Part) []Part { p[1].Specs = append(p[1].Specs, p[0].Specs[0]); return p }, Failed, "not assigned to this shard: s: a"},
		"a subtest of its own": {func(p []Part) []Part {
			p[1].Specs = append(p[1].Specs, Spec{Suite: "s", Name: "b/one", State: SpecPassed})
			return p
		}, Passed, "PASSED: 5 passed"},
		"another's subtest": {func(p []Part) []Part {
			p[1].Specs = append(p[1].Specs, Spec{Suite: "s", Name: "a/one", State: SpecPassed})
			return p
		}, Failed, "not assigned to this shard: s: a/one"},
		"a name that holds a secret": {func(p []Part) []Part {
			p[1].Specs[0].ID, p[1].Specs[0].Name = SpecID("s", "b"), "(omitted)"
			return p
		}, Passed, "PASSED: 4 passed"},
		"only skips": {func(p []Part) []Part {
			p[0].Specs, p[0].Shard.Assigned, p[1].Specs[0].State = nil, nil, SpecSkipped
			return p
		}, Failed, "no spec ran"},
		"only gaps": {func(p []Part) []Part {
			p[0].Specs, p[0].Shard.Assigned, p[1].Specs[0].State = nil, nil, SpecKnownGap
			return p
		}, Failed, "no spec passed"},
		"a failed spec in a shard that passed": {func(p []Part) []Part { p[1].Specs[0].State = SpecFailed; return p }, Failed, "1 of 4 specs failed"},
		"another image": {func(p []Part) []Part {
			p[0].Images, p[1].Images = []Image{{Name: "controller", ID: "1"}}, []Image{{Name: "controller", ID: "2"}}
			return p
		}, Failed, "tested a different build of image controller"},
		"two builds from the same": {func(p []Part) []Part {
			p[0].Images, p[1].Images = []Image{{Name: "controller", ID: "1", Inputs: "a"}}, []Image{{Name: "controller", ID: "2", Inputs: "a"}}
			return p
		}, Passed, "PASSED"},
		"builds from other inputs": {func(p []Part) []Part {
			p[0].Images, p[1].Images = []Image{{Name: "controller", ID: "1", Inputs: "a"}}, []Image{{Name: "controller", ID: "2", Inputs: "b"}}
			return p
		}, Failed, "built from inputs b"},
		"another Kubernetes": {func(p []Part) []Part {
			p[0].Kubernetes, p[1].Kubernetes = map[string]string{"main": "v1.34.3"}, map[string]string{"main": "v1.33.4"}
			return p
		}, Failed, "a different version of Kubernetes on cluster main"},
		"images of their own": {func(p []Part) []Part {
			p[0].Images, p[1].Images = []Image{{Name: "controller", ID: "1"}, {Name: "jax", ID: "2"}}, []Image{{Name: "controller", ID: "1"}}
			return p
		}, Passed, "PASSED"},
		"an error before the plan": {func(p []Part) []Part {
			p[0].Report = &Report{Result: Error, Shard: &Shard{Index: 1, Count: 2}, Diagnosis: []Diagnosis{{Cause: "no disk"}}}
			return p
		}, Error, "shard 1 of 2: no disk"},
		"interrupted":            {func(p []Part) []Part { p[1].Result, p[1].Specs = Interrupted, nil; return p }, Interrupted, "shard 2 of 2 was interrupted"},
		"a failure and an error": {func(p []Part) []Part { p[0].Result, p[1].Result = Failed, Error; return p }, Failed, "FAILED"},
	} {
		merged := Merge(test.change(twoShards()))
		if said := fmt.Sprint(merged.Verdict(), merged.Diagnosis); merged.Result != test.result || !strings.Contains(said, test.says) {
			t.Errorf("%s: got %s, want %s and %q", name, said, test.result, test.says)
		}
	}
}

func TestAMergedReportReachesItsLogs(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "téléchargés ici")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, part := range twoShards() {
		dir := filepath.Join(root, "job", filepath.Dir(part.File))
		part.Specs[0].Artifacts = "suites/s"
		check(Write(dir, part.Report))
		check(os.MkdirAll(filepath.Join(dir, "suites/s"), 0o755))
		check(os.WriteFile(filepath.Join(dir, "suites/s/output.log"), []byte(part.Specs[0].Name), 0o644))
	}
	// The second round finds the first one's result above the shards.
	for range 2 {
		parts, err := Find(root)
		check(err)
		check(Gather(parts, root))
		merged := Merge(parts)
		check(Write(root, merged))
		if merged.Result != Passed {
			t.Fatalf("%s: %v", merged.Verdict(), merged.Diagnosis)
		}
		if err := Gather(parts, filepath.Dir(parts[0].File)); err == nil {
			t.Error("a shard's own report would have been replaced")
		}
	}
	out := t.TempDir()
	rendered, err := Render(filepath.Join(root, "report.json"), out)
	check(err)
	for _, spec := range []Spec{rendered.Specs[0], rendered.Specs[3]} {
		if log, err := os.ReadFile(filepath.Join(out, spec.Artifacts, "output.log")); string(log) != spec.Name {
			t.Errorf("the log of %s is %q, %v", spec.Name, log, err)
		}
	}
}

func TestMergeKeepsSpecsWholeAndTellsTheirDiagnosisOnce(t *testing.T) {
	t.Parallel()
	parts, panicked := twoShards(), Diagnosis{Cause: "a panic"}
	for _, part := range parts {
		part.Result, part.Diagnosis = Failed, []Diagnosis{panicked, {Cause: "1 failed"}}
		spec := &part.Specs[0]
		spec.State, spec.Diagnosis, spec.Rerun, spec.Runs, spec.FailedRuns, spec.Curves = SpecFailed, &panicked, "run", 2, 2, []Curve{{"loss", []float64{1}}}
	}
	merged := Merge(parts)
	if diff := cmp.Diff([]Diagnosis{panicked, {Cause: "shard 1 of 2: 1 failed"}, {Cause: "shard 2 of 2: 1 failed"}}, merged.Diagnosis); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(parts[1].Specs[0], merged.Specs[3]); diff != "" {
		t.Error(diff)
	}
}

func TestTuningsAreMergedAndShownOnceInOrder(t *testing.T) {
	t.Parallel()
	parts, probe := twoShards(), Tuning{"operator", "Deployment a/b", "a shorter probe"}
	parts[0].Tunings, parts[1].Tunings = []Tuning{probe}, []Tuning{probe, {"jobset", "Deployment c/d", "no surge"}}
	merged := Merge(parts)
	if diff := cmp.Diff([]Tuning{parts[1].Tunings[1], probe}, merged.Tunings); diff != "" {
		t.Error(diff)
	}
	for _, name := range []string{"summary.md", "report.html"} {
		wantInOrder(t, written(t, parts[1].Report, name), "Tunings", "jobset", "Deployment c/d", "no surge", "operator", "a shorter probe")
	}
}

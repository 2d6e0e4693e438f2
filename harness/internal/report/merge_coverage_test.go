package report

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// measuredShards are two shards that each ran the first block of three, and one of the others.
func measuredShards(t *testing.T) []Part {
	t.Helper()
	dir, parts := t.TempDir(), twoShards()
	writeFiles(t, dir, map[string]string{
		"1/cover/profile": "mode: atomic\nm/a.go:1.1,2.9 2 1\nm/a.go:3.1,4.9 2 5\nm/a.go:5.1,6.9 1 0\nm/a.go:7.1,8.9 3 0\n",
		"2/cover/profile": "mode: atomic\nm/a.go:1.1,2.9 2 2\nm/a.go:3.1,4.9 2 0\nm/a.go:5.1,6.9 1 0\nm/a.go:7.1,8.9 3 1\n",
	})
	for i, notRun := range []Lines{{"a.go", 5, 8}, {"a.go", 3, 6}} {
		parts[i].File = filepath.Join(dir, parts[i].File)
		parts[i].Coverage = &Coverage{Profile: "cover/profile", Statements: 8, Covered: 4 + i, Base: "b", ChangedLines: 8, NotRun: []Lines{notRun}}
	}
	return parts
}

func TestMergedCoverageIsWhatAnyShardRan(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	got, err := MergeCoverage(measuredShards(t), out)
	must(t, err)
	want := &Coverage{Profile: "coverage.out", Statements: 8, Covered: 7, Base: "b", ChangedLines: 8, NotRun: []Lines{{"a.go", 5, 6}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	must(t, Write(out, &Report{Result: Passed, Coverage: got}))
	copied := t.TempDir()
	_, err = Render(filepath.Join(out, "report.json"), copied)
	must(t, err)
	const profile = "mode: atomic\nm/a.go:1.1,2.9 2 3\nm/a.go:3.1,4.9 2 5\nm/a.go:5.1,6.9 1 0\nm/a.go:7.1,8.9 3 1\n"
	if diff := cmp.Diff(profile, contentOf(t, filepath.Join(copied, got.Profile))); diff != "" {
		t.Error(diff)
	}
	if got, err := MergeCoverage(twoShards(), out); got != nil || err != nil {
		t.Errorf("shards that measured nothing give %v, %v", got, err)
	}
}

func TestCoverageThatDoesNotAddUpIsNotMerged(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(p []Part) []Part{
		"one report of each shard":              func(p []Part) []Part { return p[:1] },
		"shard 2 of 2 did not measure coverage": func(p []Part) []Part { p[1].Coverage = nil; return p },
		"measured different code":               func(p []Part) []Part { p[1].Coverage.Base = "other"; return p },
		"the profile of shard 2 of 2":           func(p []Part) []Part { p[1].Coverage.Profile = "../1/cover/profile"; return p },
		"their reports say 9":                   func(p []Part) []Part { p[0].Coverage.Statements, p[1].Coverage.Statements = 9, 9; return p },
	} {
		if got, err := MergeCoverage(change(measuredShards(t)), t.TempDir()); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want %q", got, err, want)
		}
	}
}

package test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"
)

// runReport is report.json as another program would read it.
type runReport struct {
	Result  string
	Offline bool
	Subject struct {
		Profile, Version, Commit string
		Dirty                    bool
	}
	Substitutions []struct{ Wanted, Used string }
	Stages        []stage
	Images        []image
	Specs         []struct{ Suite, Name, State, Message string }
	Diagnosis     []struct{ Cause, Evidence, Fix string }
}

type stage struct {
	Name, Result, Loader string
	BytesSent            int64
}

type image struct {
	Name, Reference, ID, Digest string
	VerifiedRunning             bool
}

// reported runs a command that writes a report, and returns both.
func (u user) reported(t *testing.T, code int, args ...string) (*process, runReport) {
	t.Helper()
	dir := t.TempDir()
	return u.run(t, code, append(args, "--artifacts", dir)...), readReport(t, dir)
}

func readReport(t *testing.T, dir string) (report runReport) {
	t.Helper()
	for _, name := range []string{"junit.xml", "summary.md", "report.html"} {
		if readFile(t, filepath.Join(dir, name)) == "" {
			t.Errorf("%s is empty", name)
		}
	}
	if err := json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "report.json"))), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

// stage returns the first stage of that name, or else the zero stage.
func (r runReport) stage(name string) stage {
	if i := slices.IndexFunc(r.Stages, func(s stage) bool { return s.Name == name }); i >= 0 {
		return r.Stages[i]
	}
	return stage{}
}

func (r runReport) image(name string) image {
	if i := slices.IndexFunc(r.Images, func(i image) bool { return i.Name == name }); i >= 0 {
		return r.Images[i]
	}
	return image{}
}

// hasStages fails the test unless each named stage has the result. "" is for one that never began.
func (r runReport) hasStages(t *testing.T, result string, names ...string) {
	t.Helper()
	for _, name := range names {
		if got := r.stage(name).Result; got != result {
			t.Errorf("stage %s is %q, want %q", name, got, result)
		}
	}
}

func (r runReport) specsIn(state string) (names []string) {
	for _, spec := range r.Specs {
		if spec.State == state {
			names = append(names, spec.Name)
		}
	}
	return names
}

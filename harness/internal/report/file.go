package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// Limits on the files that are read. A report may hold the cases of several JUnit files.
const (
	maxJUnitBytes  = 64 << 20
	maxReportBytes = 512 << 20
)

// Write puts report.json, junit.xml, summary.md and report.html in dir, which it creates. Each
// appears whole or not at all, and one that fails does not stop the others.
func Write(dir string, r *Report) error {
	return write(dir, r, append([]rendering{{jsonFile, renderJSON}}, views(dir)...))
}

// rendering is a file that shows a report.
type rendering struct {
	name   string
	render func(*Report) ([]byte, error)
}

// views are the files that are made from a report whose logs are in dir.
func views(dir string) []rendering {
	page := func(r *Report) ([]byte, error) { return renderHTML(r, dir) }
	return []rendering{{"junit.xml", renderJUnit}, {"summary.md", renderMarkdown}, {"report.html", page}}
}

func write(dir string, r *Report, files []rendering) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fault.Machine("write the report: %w", err)
	}
	var failures []error
	for _, file := range files {
		data, err := file.render(r)
		if err == nil {
			err = replaceFile(filepath.Join(dir, file.name), data)
		}
		if err != nil {
			failures = append(failures, fault.Machine("write %s: %w", file.name, err))
		}
	}
	return errors.Join(failures...)
}

func replaceFile(file string, data []byte) error {
	temporary, err := os.CreateTemp(filepath.Dir(file), "."+filepath.Base(file)+"-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	_, err = temporary.Write(data)
	if err := errors.Join(err, temporary.Chmod(0o644), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), file)
}

func renderJSON(r *Report) ([]byte, error) {
	data, err := json.MarshalIndent(r, "", "  ")
	return append(data, '\n'), err
}

// MarshalJSON writes the current schema version, and lists that are never null.
func (r Report) MarshalJSON() ([]byte, error) {
	type plain Report
	r.SchemaVersion = SchemaVersion
	r.Substitutions, r.Stages, r.Images = orEmpty(r.Substitutions), orEmpty(r.Stages), orEmpty(r.Images)
	r.Specs, r.Diagnosis = orEmpty(r.Specs), orEmpty(r.Diagnosis)
	return json.Marshal(plain(r))
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Read opens a report.json. It ignores fields that it does not know, since a schema version may
// gain some.
func Read(file string) (*Report, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, fault.Usage("read the report: %w", err)
	}
	defer func() { _ = opened.Close() }()
	data, err := readLimited(opened, maxReportBytes)
	if err != nil {
		return nil, fault.Usage("read %s: %w", file, err)
	}
	return parse(file, data)
}

func parse(file string, data []byte) (*Report, error) {
	// A field of the wrong type doesn't stop the rest from being read, and in a newer schema it is
	// the version that explains it.
	var r Report
	err := json.Unmarshal(data, &r)
	switch {
	case r.SchemaVersion > SchemaVersion:
		return nil, fault.Usage("%s has schemaVersion %d, newer than this program, which reads up to %d", file, r.SchemaVersion, SchemaVersion).
			WithFix("Upgrade e2e-runner.")
	case err != nil:
		return nil, fault.Usage("%s is not a report: %w", file, err)
	case r.SchemaVersion < 1:
		return nil, fault.Usage("%s is not a report: it has no schemaVersion", file)
	case !r.shard().IsValid():
		return nil, fault.Usage("%s claims to be %s, which is not a valid shard", file, r.shard())
	case !slices.Contains([]Result{Passed, Failed, Error, Interrupted}, r.Result):
		return nil, fault.Usage("%s has the unknown result %q", file, r.Result)
	}
	for _, spec := range r.Specs {
		if !slices.Contains(worstFirst, spec.State) {
			return nil, fault.Usage("%s: spec %q has the unknown state %q", file, spec.Name, spec.State)
		}
	}
	return &r, nil
}

func readLimited(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return data, err
}

package report

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/tools/cover"
)

// MergeCoverage returns what the shards ran between them, and writes its profile in out. It returns
// nil if none measured coverage. An error says why their figures cannot be joined.
func MergeCoverage(parts []Part, out string) (*Coverage, error) {
	first := slices.IndexFunc(parts, func(p Part) bool { return p.Coverage != nil })
	if first < 0 {
		return nil, nil
	}
	base := parts[first]
	if err := checkMeasuredAlike(parts, base); err != nil {
		return nil, err
	}
	merged := *base.Coverage
	var joined []byte
	for _, part := range parts {
		if part.Coverage == nil {
			continue
		}
		profile, err := readInside(filepath.Dir(part.File), part.Coverage.Profile)
		if err != nil {
			return nil, fmt.Errorf("the profile of %s: %w", part.shard(), err)
		}
		if joined != nil {
			_, profile, _ = bytes.Cut(profile, []byte("\n"))
		}
		joined = fmt.Appendf(joined, "%s\n", bytes.TrimSpace(profile))
		merged.NotRun = overlap(merged.NotRun, part.Coverage.NotRun)
	}
	// The parser adds up the counts of a block that is listed more than once.
	files, err := cover.ParseProfilesFromReader(bytes.NewReader(joined))
	if err != nil {
		return nil, fmt.Errorf("the shards' profiles: %w", err)
	}
	profile, statements, covered := formatProfile(files)
	if statements != merged.Statements {
		return nil, fmt.Errorf("the shards' profiles hold %d statements, and their reports say %d", statements, merged.Statements)
	}
	merged.Profile, merged.Covered = mergedProfile, covered
	if err := replaceFile(filepath.Join(out, mergedProfile), profile); err != nil {
		return nil, err
	}
	return &merged, nil
}

const mergedProfile = "coverage.out"

// checkMeasuredAlike makes sure that a line which no part ran is one that no spec of the run ran.
func checkMeasuredAlike(parts []Part, base Part) error {
	seen := map[int]bool{}
	for _, part := range parts {
		seen[part.shard().Index] = true
		have, want := part.Coverage, base.Coverage
		switch {
		case have == nil && part.isIdle():
		case have == nil:
			return fmt.Errorf("%s did not measure coverage", part.shard())
		case part.Subject != base.Subject || part.shard().Split != base.shard().Split ||
			have.Statements != want.Statements || have.Base != want.Base || have.ChangedLines != want.ChangedLines ||
			!slices.Equal(have.NotMeasured, want.NotMeasured):
			return fmt.Errorf("%s and %s measured different code", base.shard(), part.shard())
		}
	}
	if count := base.shard().Count; len(parts) != count || len(seen) != count {
		return errors.New("exactly one report of each shard is needed")
	}
	return nil
}

// overlap returns the lines that are in both lists.
func overlap(a, b []Lines) (both []Lines) {
	byFile := map[string][]Lines{}
	for _, lines := range b {
		byFile[lines.File] = append(byFile[lines.File], lines)
	}
	for _, one := range a {
		for _, other := range byFile[one.File] {
			if shared := (Lines{one.File, max(one.First, other.First), min(one.Last, other.Last)}); shared.First <= shared.Last {
				both = append(both, shared)
			}
		}
	}
	return both
}

func formatProfile(files []*cover.Profile) (profile []byte, statements, covered int) {
	for i, file := range files {
		if i == 0 {
			profile = fmt.Appendf(profile, "mode: %s\n", file.Mode)
		}
		for _, b := range file.Blocks {
			profile = fmt.Appendf(profile, "%s:%d.%d,%d.%d %d %d\n", file.FileName, b.StartLine, b.StartCol, b.EndLine, b.EndCol, b.NumStmt, b.Count)
			if statements += b.NumStmt; b.Count > 0 {
				covered += b.NumStmt
			}
		}
	}
	return profile, statements, covered
}

// readInside reads a file that a report names, which cannot be outside the report's folder.
func readInside(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if info, err := fs.Lstat(root.FS(), path.Clean(name)); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", name)
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readLimited(file, maxReportBytes)
}

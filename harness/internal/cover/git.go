package cover

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/git"
)

// goFiles are git's patterns for the files that can be part of a program.
var goFiles = []string{"--", ":(glob)**/*.go", ":(glob,exclude)**/*_test.go", ":(glob,exclude)**/vendor/**", ":(glob,exclude)**/testdata/**"}

// repository is the user's, and is only read.
type repository struct {
	// git runs in the repository's root, from which prefix leads to the code under test.
	git    git.Runner
	prefix string
}

func openRepository(ctx context.Context, dir string) (repository, error) {
	r := repository{git: git.In(dir).WithSettings("core.splitIndex=false", "core.ignoreStat=false", "index.sparse=false", "core.quotePath=true")}
	output, err := r.git.Line(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
	if refused(err) {
		return r, fault.Usage("--base needs a git checkout, and git finds none at %s", dir).WithEvidence(fault.Explain(err).Evidence)
	}
	r.git.Dir, r.prefix, _ = strings.Cut(output, "\n")
	return r, err
}

func (r repository) mergeBase(ctx context.Context, ref string) (string, error) {
	commit, err := r.git.Commit(ctx, ref)
	if err == nil && commit == "" {
		return "", fault.Usage("--base %q is not a commit of the repository in %s", ref, r.git.Dir).
			WithFix("Check the name, or fetch it. For a remote branch, include the remote, as in origin/main.")
	}
	if err != nil {
		return "", err
	}
	base, err := r.git.Line(ctx, "merge-base", commit, "HEAD")
	if !refused(err) {
		return base, err
	}
	if shallow, _ := r.git.Line(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		return "", fault.Usage("--base %q has no merge base with HEAD in this shallow clone", ref).
			WithFix("Run git fetch --unshallow, or give actions/checkout fetch-depth: 0.")
	}
	return "", fault.Usage("--base %q has no history in common with HEAD", ref).WithEvidence(fault.Explain(err).Evidence)
}

// addedLines returns the lines that the work tree has and base lacks, by path from the code under test.
//
// Git compares only the files in an index, and git diff refreshes the user's. So a temporary one lists
// the files, untracked ones too, which also shows a move that git was not told of. Its entries have no
// times, so git reads each file and never looks up the entry's object.
func (r repository) addedLines(ctx context.Context, base string) (map[string]map[int]bool, error) {
	listed, err := r.git.Line(ctx, append([]string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}, goFiles...)...)
	if err != nil {
		return nil, err
	}
	var entries strings.Builder
	seesCode := false
	for _, file := range git.SplitNUL(listed) {
		if info, err := os.Lstat(filepath.Join(r.git.Dir, file)); err == nil && info.Mode().IsRegular() {
			fmt.Fprintf(&entries, "100644 %s\t%s\x00", base, file)
			seesCode = seesCode || strings.HasPrefix(file, r.prefix)
		}
	}
	if !seesCode {
		return nil, fault.Usage("--base has nothing to compare: git sees no Go file in %s", filepath.Join(r.git.Dir, r.prefix)).
			WithFix("Check that the repository does not ignore that folder.")
	}
	scratch, err := os.MkdirTemp("", "e2e-index-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	git := r.git.WithEnv("GIT_INDEX_FILE=" + filepath.Join(scratch, "index"))
	if _, err := git.Run(ctx, entries.String(), "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	// With its own marks, no line of a file can pass for a header.
	diff := append([]string{"diff-index", "--patch", "--unified=0", "--text", "--find-renames", "-l0",
		"--output-indicator-new=>", "--output-indicator-old=<", base}, goFiles...)
	patch, err := git.Line(ctx, diff...)
	if refused(err) && git.Partial(ctx) {
		if git, err = git.FetchingInto(ctx, filepath.Join(scratch, "objects")); err == nil {
			patch, err = git.Line(ctx, diff...)
		}
		if refused(err) {
			return nil, fault.Machine("this partial clone lacks files of %.12s, and git cannot fetch them: %w", base, err).
				WithFix("Run git diff %.12s once where the remote can be reached, or clone without --filter.", base)
		}
	}
	return readPatch(patch, "b/"+r.prefix), err
}

var hunkHeader = regexp.MustCompile(`^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// readPatch returns the added lines of the files whose names start with prefix, which it cuts off.
func readPatch(patch, prefix string) map[string]map[int]bool {
	added := map[string]map[int]bool{}
	var lines map[int]bool
	for line := range strings.SplitSeq(patch, "\n") {
		if name, ok := strings.CutPrefix(line, "+++ "); ok {
			// A name with a space ends in a tab, and one with unusual bytes is quoted as in C.
			name = strings.TrimSuffix(name, "\t")
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			lines = map[int]bool{}
			if name, ok := strings.CutPrefix(name, prefix); ok {
				added[name] = lines
			}
		} else if match := hunkHeader.FindStringSubmatch(line); match != nil {
			first, _ := strconv.Atoi(match[1])
			count, _ := strconv.Atoi(cmp.Or(match[2], "1"))
			for i := range count {
				lines[first+i] = true
			}
		}
	}
	return added
}

// refused says that git ran and failed.
func refused(err error) bool { return git.ExitCode(err) != 0 }

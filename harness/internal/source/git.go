package source

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/proc"
)

// gitState returns the commit of the checkout in dir and whether dir differs from it. A folder
// outside git has neither.
func gitState(ctx context.Context, dir string) (commit string, dirty bool) {
	git := func(args ...string) (string, error) {
		// Without the flag, git status rewrites the user's index.
		return proc.Output(proc.Command(ctx, "git", append([]string{"--no-optional-locks", "-C", dir}, args...)...))
	}
	commit, err := git("rev-parse", "--verify", "--quiet", "HEAD")
	if err != nil {
		return "", false
	}
	changes, err := git("status", "--porcelain", "--untracked-files=normal", "--", ".")
	return commit, err != nil || changes != ""
}

// gitIgnored returns those of the absolute paths that the repository around dir ignores.
func gitIgnored(ctx context.Context, dir string, paths []string) map[string]bool {
	cmd := proc.Command(ctx, "git", "-C", dir, "check-ignore", "-z", "--stdin")
	cmd.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
	// It fails when nothing is ignored, as is also the case outside a repository.
	output, _ := proc.Output(cmd)
	ignored := map[string]bool{}
	for path := range strings.SplitSeq(output, "\x00") {
		ignored[path] = true
	}
	return ignored
}

// upToRepositoryRoot lists dir and its parents within its repository; outside one, dir alone.
func upToRepositoryRoot(dir string) []string {
	var dirs []string
	for current := dir; ; current = filepath.Dir(current) {
		dirs = append(dirs, current)
		if _, err := os.Lstat(filepath.Join(current, ".git")); err == nil {
			return dirs
		}
		if current == filepath.Dir(current) {
			return dirs[:1]
		}
	}
}

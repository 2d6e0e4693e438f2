// Package git drives the git program: it reads the user's repository, and makes commits in a scratch
// repository that borrows its objects.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/proc"
)

// runner runs git in one folder.
type runner struct {
	dir string
	env []string
}

// run returns the exact output of a command. No hook runs, and nothing is fetched or tidied.
func (r runner) run(ctx context.Context, stdin string, args ...string) (string, error) {
	settings := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	cmd := proc.Command(ctx, "git", slices.Concat([]string{"-C", r.dir}, settings, args)...)
	cmd.Env = slices.Concat(r.env, []string{"GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C"})
	var stdout bytes.Buffer
	cmd.Stdin, cmd.Stdout = strings.NewReader(stdin), &stdout
	err := proc.Run(cmd)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", fmt.Errorf("%s: %w", args[0], err)
	}
	return stdout.String(), nil
}

// line returns a command's output without the last line end.
func (r runner) line(ctx context.Context, args ...string) (string, error) {
	output, err := r.run(ctx, "", args...)
	return strings.TrimSuffix(output, "\n"), err
}

// lookUp is line for the commands that exit with 1 when they find nothing.
func (r runner) lookUp(ctx context.Context, args ...string) (string, error) {
	output, err := r.line(ctx, args...)
	if exitCode(err) == 1 {
		return "", nil
	}
	return output, err
}

// exitCode returns git's exit code, or 0 if err is not about one.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

// environment is ours without git's variables, but for those that start with one of keep. A hook or
// an alias that starts us has set some to the user's index and work tree.
func environment(keep ...string) []string {
	keep = append(keep, "GIT_EXEC_PATH=")
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") &&
			!slices.ContainsFunc(keep, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

// splitNUL splits the output of a command's -z.
func splitNUL(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

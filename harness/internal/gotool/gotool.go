// Package gotool drives the host's Go toolchain.
package gotool

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/proc"
)

// Program is a main package and where it is built from.
type Program struct {
	// Dir is a folder of the main module.
	Dir     string
	Package string
	Arch    string
	Tags    []string
	LDFlags []string
}

// machineTrouble matches the toolchain's words for failures that the code did not cause.
var machineTrouble = regexp.MustCompile(`no space left on device|signal: killed|cannot allocate memory|` +
	`dial tcp|i/o timeout|connection reset|TLS handshake|reading https?://\S+: (429|5\d\d)|requires go >=`)

// Command returns a go command that runs in dir.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := proc.Command(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = cmd.Environ()
	return cmd
}

// Build compiles a static Linux program. All programs get the same flags, so that they share Go's
// build cache. If output already holds the same build, Go leaves it alone and skips the link.
func Build(ctx context.Context, program Program, output string) error {
	cmd := Command(ctx, program.Dir, "build", "-trimpath", "-buildvcs=false",
		"-tags="+strings.Join(program.Tags, ","),
		"-ldflags="+strings.Join(append([]string{"-s", "-w"}, program.LDFlags...), " "),
		"-o", output, program.Package)
	cmd.Env = append(cmd.Env, "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+program.Arch)
	if os.Getenv("GOGC") == "" {
		// The compiler spends a fifth of its time collecting garbage at the default setting.
		cmd.Env = append(cmd.Env, "GOGC=400")
	}
	err := proc.Run(cmd)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	evidence := withoutDownloads(fault.Explain(err).Evidence)
	if evidence == "" || machineTrouble.MatchString(evidence) {
		return fault.Machine("building %s: %w", program.Package, err).WithEvidence(evidence)
	}
	return fault.Change("%s does not compile", program.Package).WithEvidence(evidence)
}

var downloadLine = regexp.MustCompile(`(?m)^go: downloading .*\n?`)

func withoutDownloads(output string) string {
	return strings.TrimSpace(downloadLine.ReplaceAllString(output, ""))
}

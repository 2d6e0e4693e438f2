package gotool

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

const (
	// afterFirstError is how long a failed build may go on, to report errors in other packages.
	afterFirstError = time.Second
	evidenceBytes   = 8 << 10
)

// Program is a main package and where it is built from.
type Program struct {
	// Dir is a folder of the main module.
	Dir     string
	Package string
	Arch    string
	Tags    []string
	LDFlags []string
	// GCFlags, if set, is the value of -gcflags. All other packages then get Go's defaults, debug information included.
	GCFlags string
	// Pinned says that the module is not the user's, so their go.work, -mod, -tags and -ldflags don't apply.
	Pinned bool
	Cover  Cover
}

// Build compiles a static Linux program and writes nothing in its module. All programs get the same
// flags, so that they share Go's build cache. If output already holds the same build, Go leaves it
// alone and skips the link; otherwise it is replaced whole. The caller guards output, and
// ScratchDir(output), against other builds.
func Build(ctx context.Context, program Program, output string) error {
	scratch := ScratchDir(output)
	if err := os.MkdirAll(scratch, 0o755); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	flags, env, err := buildSettings(ctx, program, scratch)
	if err != nil {
		return explainBuild(ctx, program, err, "")
	}

	// Left alone, Go compiles every package that doesn't import the broken one before it exits.
	running, stop := context.WithCancel(ctx)
	defer stop()
	events := &buildEvents{onFailure: sync.OnceFunc(func() { time.AfterFunc(afterFirstError, stop) })}

	cmd := Command(running, program.Dir, append([]string{"build", "-json", "-o", output}, flags...)...)
	cmd.Stdout, cmd.Env = events, append(cmd.Env, env...)
	if len(program.Cover.Packages) > 0 {
		if err := instrument(ctx, cmd, program.Cover, scratch); err != nil {
			return explainBuild(ctx, program, err, "")
		}
	}
	if _, err := os.Stat(output); err != nil && runtime.GOMAXPROCS(0) == 2 && !strings.Contains(os.Getenv("GOFLAGS"), "-p=") {
		// A first build has packages enough for both, and compilers with one thread each do a tenth less work.
		cmd.Args, cmd.Env = append(cmd.Args, "-p=2"), append(cmd.Env, "GOMAXPROCS=1")
	}
	cmd.Args = append(cmd.Args, program.Package)
	if os.Getenv("GOGC") == "" {
		// The compiler spends a fifth of its time collecting garbage at the default setting.
		cmd.Env = append(cmd.Env, "GOGC=400")
	}
	if err := proc.Run(cmd); err != nil {
		return explainBuild(ctx, program, err, events.output.String())
	}
	return nil
}

// buildSettings returns the flags and variables that decide what goes into a program.
func buildSettings(ctx context.Context, program Program, scratch string) (flags, env []string, err error) {
	user, err := settingsFor(ctx, program)
	if err != nil {
		return nil, nil, err
	}
	flags, env, err = readOnlySettings(program, user, scratch)
	flags = append(flags, "-trimpath", "-buildvcs=false", user.flags.withTags(program.Tags))
	flags = append(flags, user.flags.withCompilerFlags(program)...)
	if !program.Pinned {
		// Go's package index knows a file by its size and time, and can miss a new import or build constraint.
		env = append(env, "GODEBUG="+strings.TrimPrefix(os.Getenv("GODEBUG")+",goindex=0", ","))
	}
	return append(flags, user.flags.withLinkerFlags(program.LDFlags)...),
		append(env, "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+program.Arch, "GOTMPDIR="+scratch), err
}

// ScratchDir is where Build keeps temporary files. Only a killed process leaves it behind.
func ScratchDir(output string) string { return output + ".scratch" }

func explainBuild(ctx context.Context, program Program, err error, compilerOutput string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// The first errors are the ones worth reading.
	compilerOutput = strings.ToValidUTF8(compilerOutput[:min(len(compilerOutput), evidenceBytes)], "")
	evidence := withoutDownloads(compilerOutput + fault.Explain(err).Evidence)
	if evidence == "" || isMachineTrouble(evidence) {
		return fault.Machine("building %s: %w", program.Package, err).WithEvidence(evidence)
	}
	if tooOld := checkVersion(ctx, program.Dir); tooOld != nil {
		return tooOld
	}
	return fault.Change("%s does not compile", program.Package).WithEvidence(evidence)
}

// buildEvents reads the output of go build -json, one event a line.
type buildEvents struct {
	onFailure func()
	output    strings.Builder
	unread    []byte
}

func (b *buildEvents) Write(p []byte) (int, error) {
	b.unread = append(b.unread, p...)
	for {
		line, rest, whole := bytes.Cut(b.unread, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		b.unread = rest
		var event struct{ Action, Output string }
		if json.Unmarshal(line, &event) != nil {
			event.Output = string(line) + "\n"
		}
		b.output.WriteString(event.Output)
		if event.Action == "build-fail" {
			b.onFailure()
		}
	}
}

package chainsaw

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/gotool"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// These pin Chainsaw. Its dependencies are raised to those of the offline cert-manager, with which it
// then shares most of its compiled packages.
var (
	//go:embed chainsaw.mod
	moduleFile []byte
	//go:embed chainsaw.sum
	sumFile []byte
)

// pinnedProgram returns the path of our Chainsaw, which it compiles for this machine the first time.
func pinnedProgram(ctx context.Context, cache string) (string, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "program %s/%s %s", runtime.GOOS, runtime.GOARCH, moduleFile))
	dir := filepath.Join(cache, "modules", fmt.Sprintf("%x", key[:12]))
	return filepath.Join(dir, "chainsaw"), cachedir.Ensure(ctx, dir, func(draft string) error {
		for name, content := range map[string][]byte{"go.mod": moduleFile, "go.sum": sumFile} {
			if err := os.WriteFile(filepath.Join(draft, name), content, 0o644); err != nil {
				return err
			}
		}
		progress.Note(ctx, "compiling Chainsaw, which takes minutes the first time")
		cmd := gotool.Command(ctx, draft, "build", "-mod=readonly", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", "chainsaw")
		cmd.Args = append(append(cmd.Args, gotool.QuickCompile...), "github.com/kyverno/chainsaw")
		cmd.Env = append(cmd.Env, "GOWORK=off", "CGO_ENABLED=0", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
		if err := proc.Run(cmd); err != nil {
			return fault.Machine("compiling Chainsaw: %w", err).WithFix("To use an installed Chainsaw, set the suite's chainsaw.program.")
		}
		return nil
	})
}

package gotool

import (
	"context"
	"go/version"
	"regexp"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// oldestGo is the first release with go build -json and go get -tool.
const oldestGo = "go1.24"

// machineTrouble matches the toolchain's words for failures that the code did not cause.
var machineTrouble = regexp.MustCompile(strings.Join([]string{
	// The host.
	`no space left on device|disk quota exceeded|read-only file system|permission denied|input/output error`,
	`signal: killed|cannot allocate memory|out of memory|too many open files|resource temporarily unavailable`,
	// A request that got no whole answer, or one that says nothing of the module.
	`\b(Get|read) "https?://[^"]*": |reading https?://\S+: (40[1378]|429|5\d\d)|zip: not a valid zip file`,
	`dial tcp|i/o timeout|connection reset|TLS handshake|stream error|disabled by GOPROXY=off`,
	// Git, for a module that no proxy serves.
	`fatal: unable to access|Could not resolve host|Could not read from remote repository|terminal prompts disabled|early EOF`,
	// The toolchain.
	`requires go >=|toolchain not available|go: download go1|cannot find "go1[^"]*" in PATH|does not match go tool version|cannot find GOROOT`,
}, "|"))

var (
	packageHeader = regexp.MustCompile(`(?m)^# \S`)
	diagnostic    = regexp.MustCompile(`(?m)^.*\.go:\d+(:\d+)?: .*(\n\t.*)*`)
)

// isMachineTrouble passes over the compiler's diagnostics, which quote the code. Go gives a failed
// download a position too, but then compiles no package.
func isMachineTrouble(output string) bool {
	if packageHeader.MatchString(output) {
		output = diagnostic.ReplaceAllString(output, "")
	}
	return machineTrouble.MatchString(output)
}

// checkVersion fails if the toolchain that Go chooses in dir is too old for our commands.
func checkVersion(ctx context.Context, dir string) *fault.Error {
	settings, _ := goEnv(ctx, dir, nil, "GOVERSION")
	have, _, _ := strings.Cut(settings["GOVERSION"], " ")
	if !version.IsValid(have) || version.Compare(have, oldestGo) >= 0 {
		return nil
	}
	return fault.Machine("%s is too old: Trainyard needs %s or later", have, oldestGo).
		WithFix("Put a newer Go on PATH, or name one in GOTOOLCHAIN.")
}

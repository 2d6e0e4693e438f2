package build

import (
	"context"
	"regexp"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// runPodman is runBuildx for an engine with no BuildKit. podman build takes the same flags.
func (b *Builder) runPodman(ctx context.Context, build *dockerBuild, flags []string) error {
	// Podman's default format drops SHELL and HEALTHCHECK.
	args := append([]string{"build", "--format=docker", "--layers"}, flags...)
	progress.Note(ctx, "building %s with Podman", build.title)
	return retry.While(ctx, b.backoff, isDownloadFailure, func() error {
		return explainPodman(build.title, proc.Run(proc.Command(ctx, "podman", args...)))
	})
}

// podmanMachineWords say that a step was killed, or that the runtime could not start it.
var podmanMachineWords = regexp.MustCompile(`exit status 137|error running container: |did not get container start message`)

// explainPodman says who is to blame for a failed build.
func explainPodman(title string, err error) error {
	if err == nil {
		return nil
	}
	output := fault.Explain(err).Evidence
	verdict := output[strings.LastIndex(output, "\nError: ")+1:]
	switch {
	case machineWords.MatchString(output) || podmanMachineWords.MatchString(output):
		return fault.Machine("building %s: %w", title, err)
	case strings.Contains(verdict, "while running runtime: exit status"):
		if outageWords.MatchString(output) {
			return fault.Machine("building %s: %w", title, errDownload).WithEvidence(output)
		}
	case registryWords.MatchString(verdict):
		return fault.Machine("building %s: %w", title, errDownload).WithEvidence(output)
	case !strings.Contains(verdict, "building at STEP"):
		return fault.Machine("building %s: %w", title, err).WithFix("Check that podman build works.")
	}
	return fault.Change("%s does not build", title).WithEvidence(output)
}

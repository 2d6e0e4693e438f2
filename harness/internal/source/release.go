package source

import (
	"context"

	"golang.org/x/mod/semver"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// Earlier returns the workspace of a release that the code under test can be an upgrade of, with
// the same config. Call it before Narrow.
func (w *Workspace) Earlier(ctx context.Context, release string) (*Workspace, error) {
	version := canonicalVersion(release)
	switch {
	case w.Config.Subject.Module == "":
		return nil, fault.Usage("--upgrade-from needs subject.module in the config, to find the releases of %s", w.Config.Name)
	case version == "":
		return nil, fault.Usage("--upgrade-from %q is not a version such as v1.2.3", release)
	case w.Released && semver.Compare(version, w.Subject.Version) >= 0:
		return nil, fault.Usage("--upgrade-from %s is not earlier than %s, the release under test", version, w.Subject.Version)
	}
	earlier := *w
	earlier.Released, earlier.Subject = true, report.Subject{Profile: w.Subject.Profile}
	return &earlier, earlier.useRelease(ctx, version)
}

package app

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/lastrun"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
)

// rememberTimeout limits the wait for another run's record, which takes milliseconds to write.
const rememberTimeout = 2 * time.Second

// LastFailed returns, by suite, the specs that failed when they last ran in the options' folder.
func LastFailed(o Options) map[string][]string {
	return lastrun.Of(o.Source.CacheDir, o.Source.Origin()).Failed
}

// remember notes a run for --failed and report. The plan may be nil if no spec ran.
func (o Options) remember(ctx context.Context, p *plan.Plan, outcome run.Outcome) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rememberTimeout)
	defer cancel()
	return lastrun.Save(ctx, o.Source.CacheDir, o.Source.Origin(), outcome.Artifacts, outcome.Report, p.RunsWhole)
}

// LastReport returns the report of the folder's last run, or the one in Artifacts, and the path of its page.
func LastReport(o Options) (*report.Report, string, error) {
	dir := o.Artifacts
	if dir == "" {
		last, found := lastrun.Latest(o.Source.CacheDir, o.Source.Claims())
		if !found {
			return nil, "", fault.Usage("there is no report for this folder").WithFix("Run e2e-runner run first, or name the folder with --source.")
		}
		dir = last.Artifacts
	}
	page, err := filepath.Abs(filepath.Join(dir, "report.html"))
	if err == nil {
		_, err = os.Stat(page)
	}
	if err != nil {
		return nil, "", fault.Usage("cannot find the last run's report: %w", err)
	}
	read, err := report.Read(filepath.Join(dir, "report.json"))
	return read, page, err
}

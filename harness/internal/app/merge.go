package app

import (
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
)

// MergeReports joins the reports of shards that are under paths, and writes the result with their logs.
func MergeReports(paths []string, artifacts string, warn func(format string, args ...any)) (outcome run.Outcome, err error) {
	parts, err := report.Find(paths...)
	if err != nil {
		return outcome, err
	}
	cacheDir, err := cachedir.Root()
	if err != nil {
		return outcome, err
	}
	out, err := PrepareArtifacts(artifacts, cacheDir)
	if err != nil {
		return outcome, err
	}
	if err := report.Gather(parts, out); err != nil {
		return outcome, err
	}
	outcome = run.Outcome{Report: report.Merge(parts), Artifacts: out, Blame: fault.BlameChange}
	if outcome.Report.Result == report.Error {
		outcome.Blame = fault.BlameMachine
	}
	if outcome.Report.Coverage, err = report.MergeCoverage(parts, out); err != nil {
		warn("the merged report has no coverage: %v", err)
	}
	return outcome, report.Write(out, outcome.Report)
}

package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/cover"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func (p *planning) chooseCoverage(ctx context.Context) error {
	if p.Request.Cover && p.Request.AsWritten && slices.ContainsFunc(p.Clusters, func(c Cluster) bool { return len(c.Components) > 0 }) {
		return fault.Usage("cannot use --cover with --as-written: coverage adds a volume to the pods under test")
	}
	return p.instrument(ctx, p.InstalledImages())
}

// instrument chooses, for --cover, the programs under test that the named images hold.
func (p *planning) instrument(ctx context.Context, images []string) (err error) {
	if !p.Request.Cover {
		return nil
	}
	var origins []string
	for _, planned := range p.Images {
		if !slices.Contains(images, planned.Name) {
			continue
		}
		if name, ok := build.ProgramUnderTest(ctx, p.BuildOptions(), planned.Name); ok {
			p.Instrumented = append(p.Instrumented, name)
		}
		origins = append(origins, strings.TrimSuffix(planned.Name+": "+planned.From, ": "))
	}
	p.Instrumented = slices.Compact(slices.Sorted(slices.Values(p.Instrumented)))
	switch {
	case len(p.Instrumented) == 0:
		fix := "Give the controller's image a go recipe, and choose a suite that installs it."
		if p.Request.Builder == build.DockerfileBuilder {
			fix = "Leave out --builder dockerfile: only a go recipe can be instrumented."
		} else if len(p.Request.Images) > 0 {
			fix = "Leave out --image for the controller: only a go recipe can be instrumented."
		}
		return fault.Usage("--cover has nothing to measure: no image of this run is built from the code under test by a go recipe").
			WithEvidence(report.ShortList(origins)).WithFix("%s", fix)
	case p.Request.Base == "":
		return nil
	case p.Workspace.Released:
		return fault.Usage("--base needs a checkout, and the code under test is the release %s", p.Source).
			WithFix("Run in a checkout, or name one with --source.")
	}
	p.Change, err = cover.ChangeSince(ctx, p.Workspace.Dir, p.Request.Base)
	return err
}

package plan

import (
	"context"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
)

// chooseDebugged chooses, for --debug, the programs under test that components run.
func (p *planning) chooseDebugged(ctx context.Context) error {
	if !p.Request.Debug {
		return nil
	}
	for _, image := range p.ImagesAmong(p.InstalledImages()) {
		if name, ok := build.ProgramUnderTest(ctx, p.BuildOptions(), image); ok && !slices.Contains(p.Debugged, name) {
			p.Debugged = append(p.Debugged, name)
		}
	}
	if len(p.Debugged) == 0 {
		return fault.Usage("--debug has nothing to debug: no component's image is built from the code under test by a go recipe").
			WithFix("Give the controller's image a go recipe, and leave out --builder dockerfile and --image for it.")
	}
	return nil
}

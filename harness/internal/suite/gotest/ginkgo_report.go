package gotest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/ginkgo"
)

// ginkgoReport is a package's JSON report.
type ginkgoReport struct {
	types.Report
	prefix string
	// specs are in the order of their run, and have no state.
	specs []ginkgoSpec
}

type ginkgoSpec struct {
	report.Spec
	from types.SpecReport
}

func (t *tests) readGinkgo(p *testPackage, file string) (*ginkgoReport, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var reports []types.Report
	if err := json.Unmarshal(data, &reports); err != nil {
		return nil, err
	}
	if len(reports) != 1 {
		return nil, errors.New("the Ginkgo report does not hold exactly one suite")
	}
	whole := &ginkgoReport{Report: reports[0], prefix: p.prefix}
	for _, from := range whole.SpecReports.WithLeafNodeType(types.NodeTypeIt) {
		whole.specs = append(whole.specs, ginkgoSpec{from: from})
	}
	// Specs that share a text are numbered by their place in the code, which no seed changes.
	byPlace := make([]*ginkgoSpec, len(whole.specs))
	for i := range whole.specs {
		byPlace[i] = &whole.specs[i]
	}
	slices.SortStableFunc(byPlace, func(a, b *ginkgoSpec) int {
		return cmp.Or(cmp.Compare(a.from.FileName(), b.from.FileName()), cmp.Compare(a.from.LineNumber(), b.from.LineNumber()))
	})
	taken := map[string]bool{suite.SuiteSpec: true}
	for _, test := range p.tests {
		taken[p.prefix+test] = true
	}
	for _, spec := range byPlace {
		name := p.prefix + spec.from.FullText()
		for number := 2; taken[name]; number++ {
			name = fmt.Sprintf("%s%s (%d)", p.prefix, spec.from.FullText(), number)
		}
		taken[name], spec.Spec = true, report.NewSpec(t.Suite, name)
		for _, label := range slices.Concat(whole.SuiteLabels, spec.from.Labels()) {
			if !slices.Contains(spec.Labels, label) {
				spec.Labels = append(spec.Labels, label)
			}
		}
	}
	return whole, nil
}

// groupOf returns a key that the specs of an Ordered container share. The report does not say which
// container that is, so it is taken to be the outermost that holds only ordered specs.
func (r *ginkgoReport) groupOf(spec ginkgoSpec) string {
	container := func(of ginkgoSpec, depth int) string {
		depth = min(depth, len(of.from.ContainerHierarchyTexts), len(of.from.ContainerHierarchyLocations))
		return fmt.Sprintf("%q %q", of.from.ContainerHierarchyTexts[:depth], of.from.ContainerHierarchyLocations[:depth])
	}
	for depth := 1; spec.from.IsInOrderedContainer && depth <= len(spec.from.ContainerHierarchyTexts); depth++ {
		key := container(spec, depth)
		if !slices.ContainsFunc(r.specs, func(other ginkgoSpec) bool {
			return !other.from.IsInOrderedContainer && len(other.from.ContainerHierarchyTexts) >= depth &&
				other.from.ContainerHierarchyTexts[depth-1] == spec.from.ContainerHierarchyTexts[depth-1] && container(other, depth) == key
		}) {
			return key
		}
	}
	return spec.ID
}

// outcome returns the results of the specs that were to run. runs has all that the dry run had, and
// any other counts too, as its name may hold a random part.
func (r *ginkgoReport) outcome(runs map[string]bool) (out outcome) {
	for _, node := range r.SpecReports {
		switch {
		case node.LeafNodeType == types.NodeTypeIt:
		case node.Failed() && !isStoppedByOthers(node):
			out.problems = append(out.problems, fmt.Sprintf("%s%s, at %s: %s", r.prefix, node.LeafNodeType, node.Failure.Location, ginkgo.Failures(node)))
		case node.State == types.SpecStateSkipped && !node.Failure.IsZero():
			out.skipped = cmp.Or(node.Failure.Message, "skipped in "+node.LeafNodeType.String())
		}
	}
	if r.SuiteConfig.DryRun {
		return outcome{problems: []string{r.prefix + "this was a dry run, in which every spec passes"}}
	}
	for _, spec := range r.specs {
		result := spec.result()
		if isRun, isListed := runs[spec.ID]; result.State != "" && (isRun || result.HasFailed() || !isListed && result.State != report.SpecSkipped) {
			out.specs = append(out.specs, result)
		}
	}
	return out
}

func isStoppedByOthers(from types.SpecReport) bool {
	return from.State == types.SpecStateInterrupted && strings.Contains(from.Failure.Message, "Other Ginkgo Process")
}

// result has no state for a spec that Ginkgo never came to.
func (s ginkgoSpec) result() report.Spec {
	spec, from := s.Spec, s.from
	spec.Seconds = from.RunTime.Seconds()
	switch {
	case from.State == types.SpecStatePending:
		spec.State, spec.SkipReason, spec.Message = report.SpecSkipped, report.SkipPending, "pending, at "+from.LeafNodeLocation.String()
	case from.State == types.SpecStatePassed && from.NumAttempts > 1 && from.MaxMustPassRepeatedly <= 1:
		ginkgo.MarkFlaky(&spec, from)
	case from.State == types.SpecStatePassed:
		spec.State = report.SpecPassed
	case from.State == types.SpecStateInterrupted, from.State == types.SpecStateSkipped && from.Failure.IsZero():
	case ginkgo.SkippedForFailure(from):
		spec.State, spec.SkipReason, spec.Message = report.SpecSkipped, report.SkipStopped, from.Failure.Message
	case from.State == types.SpecStateSkipped && len(from.AdditionalFailures) == 0:
		spec.State, spec.Message = report.SpecSkipped, from.Failure.Message
	default:
		spec.State, spec.Message, spec.Location = report.SpecFailed, ginkgo.Failures(from), from.Failure.Location.String()
	}
	return spec
}

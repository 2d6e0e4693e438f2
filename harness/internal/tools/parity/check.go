package parity

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

// Request says what to compare.
type Request struct {
	Workspace *source.Workspace
	Offline   bool
	// Values are the user's, for the chart.
	Values helm.Overrides
}

// Check renders the config's components both ways and compares them. It needs no cluster or engine.
func Check(ctx context.Context, request Request) (Result, error) {
	c := request.Workspace.Config
	components := c.ParityComponents()
	if len(components) == 0 {
		return Result{}, fault.Usage("%s has nothing to compare: no component has both a chart and a kustomization", c.Name).
			WithFix("Set both helm and kustomize on a component in the config.")
	}
	var found []Difference
	substitutions := []report.Substitution{}
	for _, component := range components {
		chart, overlay, err := request.render(ctx, component, component)
		if err != nil {
			return Result{}, err
		}
		ours, theirs := slices.Concat(chart.Objects, chart.Hooks), overlay.Objects
		progress.Note(ctx, "%s: %d objects from the chart, %d from the overlay", component, len(ours), len(theirs))
		if request.Offline {
			for _, name := range maskStandIns(c.Images, slices.Concat(ours, theirs)) {
				progress.Note(ctx, "offline, the reference and pull policy of image %s are not compared", name)
			}
		}
		differences, err := Compare(ours, theirs)
		if err != nil {
			return Result{}, fmt.Errorf("component %s: %w", component, err)
		}
		found = appendNew(found, slices.Concat(compareVersions(chart.Substitutions, overlay.Substitutions), differences))
		substitutions = appendNew(substitutions, slices.Concat(chart.Substitutions, overlay.Substitutions))
		for _, name := range c.ComponentsInChart(component) {
			differences, standIns, err := request.compareInChart(ctx, name, theirs)
			if err != nil {
				return Result{}, err
			}
			found, substitutions = appendNew(found, differences), appendNew(substitutions, standIns)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Components)) {
		if in := c.Components[name].InChart; in != nil && (!slices.Contains(components, in.Component) || c.Components[name].Kustomize == nil) {
			progress.Note(ctx, "%s: not compared; it needs kustomize in the config, and %s must be compared too", name, in.Component)
		}
	}
	result := judge(found, c.Parity.Accepted)
	result.Substitutions = substitutions
	return result, nil
}

func (r Request) render(ctx context.Context, chartOf, overlayOf string) (chart, overlay *manifest.Set, err error) {
	group, ctx := errgroup.WithContext(ctx)
	render := func(into **manifest.Set, component, method string) {
		group.Go(func() (err error) {
			*into, err = manifest.Render(ctx, manifest.Request{
				Workspace: r.Workspace, Component: component, Offline: r.Offline, Install: method, Values: r.Values, AsShipped: true,
			})
			if err == nil && (*into).Unsettled != nil {
				err = fmt.Errorf("component %s, with no cluster for its chart to read: %w", component, (*into).Unsettled)
			}
			return err
		})
	}
	render(&chart, chartOf, manifest.Helm)
	render(&overlay, overlayOf, manifest.Kustomize)
	err = group.Wait()
	return chart, overlay, err
}

func appendNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Result is the outcome of a comparison.
type Result struct {
	// Drift holds the differences that the config does not accept.
	Drift    []Difference `json:"drift"`
	Accepted []Entry      `json:"accepted"`
	// Unmatched holds the entries that match no difference.
	Unmatched     []Entry               `json:"unmatched"`
	Substitutions []report.Substitution `json:"substitutions"`
}

// Entry is an accepted difference, with its name in the config.
type Entry struct {
	Name string `json:"name"`
	config.AcceptedDifference
}

func judge(found []Difference, accepted map[string]config.AcceptedDifference) Result {
	result := Result{Drift: append([]Difference{}, found...), Accepted: []Entry{}, Unmatched: []Entry{}}
	for _, name := range slices.Sorted(maps.Keys(accepted)) {
		entry := Entry{name, accepted[name]}
		if i := slices.Index(result.Drift, Difference{entry.Object, entry.Field, entry.Chart, entry.Overlay}); i >= 0 {
			result.Drift, result.Accepted = slices.Delete(result.Drift, i, i+1), append(result.Accepted, entry)
		} else {
			result.Unmatched = append(result.Unmatched, entry)
		}
	}
	return result
}

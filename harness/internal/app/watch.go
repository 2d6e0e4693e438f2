package app

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/inputs"
)

// Watcher waits for edits to a run's inputs.
type Watcher struct {
	*source.Watcher
	// inputs is nil while the config makes no plan, and any edit may be the one that mends it.
	inputs *inputs.Set
}

// WatchSource starts to watch the checkout under test and its config for edits.
func WatchSource(ctx context.Context, o Options) (*Watcher, error) {
	plan, err := Planner.ForSource(ctx, o.Request)
	if err != nil {
		return nil, err
	}
	if plan.Workspace.Released {
		return nil, fault.Usage("there is no checkout to watch").WithFix("Run watch in the operator's repository, or pass --source DIR.")
	}
	ignored := []string{o.Source.CacheDir}
	if o.Artifacts != "" {
		artifacts, err := filepath.Abs(o.Artifacts)
		if err != nil {
			return nil, err
		}
		ignored = append(ignored, artifacts)
	}
	edits, err := source.Watch(ctx, plan.Workspace.Dir, plan.Workspace.ConfigFile, ignored)
	return &Watcher{Watcher: edits}, err
}

// Follow takes the inputs from the plan of a whole run, or forgets them if there is none.
func (w *Watcher) Follow(ctx context.Context, p *plan.Plan) error {
	if w.inputs = nil; p == nil {
		return nil
	}
	use := inputs.Use{Images: map[string]bool{}, Components: p.InstalledBySuites(p.Workspace), Suites: p.Suites}
	for _, image := range p.Images {
		if _, overridden := p.Request.Images[image.Name]; !overridden {
			use.Images[image.Name] = image.InPlaceOf != ""
		}
	}
	for _, cluster := range p.Clusters {
		use.Components = append(use.Components, cluster.Components...)
	}
	for _, file := range p.Request.ValueFiles {
		absolute, err := filepath.Abs(file)
		if err != nil {
			return err
		}
		use.Files = append(use.Files, absolute)
	}
	w.inputs = inputs.Of(p.Workspace, use)
	return w.Add(ctx, w.inputs.Outside()...)
}

// Next waits for edits, and returns the inputs among them and the others.
func (w *Watcher) Next(ctx context.Context) (changed, others []string, err error) {
	if changed, err = w.Watcher.Next(ctx); err != nil || w.inputs == nil {
		return changed, nil, err
	}
	among := w.inputs.Among(changed)
	return among, slices.DeleteFunc(changed, func(path string) bool { return slices.Contains(among, path) }), nil
}

// FailuresFirst returns the plan of the whole run, and options for a run of only the last failures. Those
// are nil if that would take their whole suites, since the whole run begins with these anyway.
func FailuresFirst(ctx context.Context, o Options) (whole *plan.Plan, partial *Options) {
	if len(o.Failed) == 0 || o.Shard != nil {
		return nil, nil
	}
	whole, err := Planner.ForTests(ctx, o.Request)
	if err != nil {
		return nil, nil
	}
	o.Suites, o.OnlyFailed = whole.Suites, true
	if p, err := Planner.ForTests(ctx, o.Request); err != nil || len(p.Rerun) == 0 {
		return nil, nil
	}
	return whole, &o
}

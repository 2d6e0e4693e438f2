// Package helm loads charts with their dependencies, and renders them. It never
// writes beside a chart.
package helm

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/download"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

// Chart is a chart with all that it depends on. It is safe for concurrent use.
type Chart struct {
	Name string
	// Substitutions lists the remote charts that something stood in for.
	Substitutions []report.Substitution

	files []*archive.BufferedFile
	// fetched holds the dependencies that are not among the files, by their place in Chart.yaml.
	fetched map[int]*Chart
	// drifted names the bundled charts that are used though Chart.yaml asks for another version.
	drifted      []string
	readsCluster bool
}

// Load reads a chart and gets its dependencies. Offline, it reaches no repository.
func Load(ctx context.Context, workspace *source.Workspace, location config.Path, offline bool) (*Chart, error) {
	f := &finder{workspace: workspace, offline: offline}
	var path string
	var err error
	if strings.Contains(string(location), "://") {
		path, err = f.locate(ctx, string(location))
	} else {
		path, err = workspace.Path(ctx, location)
	}
	if err != nil {
		return nil, err
	}
	loaded, err := f.load(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	opened, err := loaded.Open()
	if err != nil {
		return nil, err
	}
	loaded.Substitutions, loaded.readsCluster = f.substitutions, hasAction(opened, clusterUse)
	return loaded, nil
}

// finder turns the charts that one chart needs into paths on disk.
type finder struct {
	workspace     *source.Workspace
	offline       bool
	substitutions []report.Substitution
}

func (f *finder) load(ctx context.Context, path string, parents []string) (*Chart, error) {
	if slices.Contains(parents, path) {
		return nil, fault.Change("the chart at %s depends on itself", path)
	}
	read, err := loader.Load(path)
	if err != nil {
		return nil, fault.Change("cannot load the chart at %s: %w", path, err)
	}
	if read.Metadata.Type == "library" && len(parents) == 0 {
		return nil, fault.Change("chart %s is a library, which cannot be installed", read.Name())
	}
	loaded := &Chart{Name: read.Name(), fetched: map[int]*Chart{}}
	for _, file := range read.Raw {
		loaded.files = append(loaded.files, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	for i, wanted := range read.Metadata.Dependencies {
		if slices.ContainsFunc(read.Dependencies(), func(bundled *chart.Chart) bool { return satisfies(bundled, wanted) }) {
			continue
		}
		// Helm asks only for the name. With nowhere to get another version from, this one is meant.
		if hasNoOtherSource(path, wanted) && slices.ContainsFunc(read.Dependencies(), func(bundled *chart.Chart) bool { return bundled.Name() == wanted.Name }) {
			loaded.drifted = append(loaded.drifted, wanted.Name)
			continue
		}
		at, err := f.locateDependency(ctx, path, locked(read, *wanted))
		if err == nil {
			loaded.fetched[i], err = f.load(ctx, at, append(slices.Clip(parents), path))
		}
		if err == nil && loaded.fetched[i].Name != wanted.Name {
			err = fault.Change("the chart at %s is called %s", at, loaded.fetched[i].Name)
		}
		if err != nil {
			return nil, fmt.Errorf("dependency %s of chart %s: %w", wanted.Name, read.Name(), err)
		}
	}
	return loaded, nil
}

func satisfies(have *chart.Chart, wanted *chart.Dependency) bool {
	return have.Name() == wanted.Name && (wanted.Version == "" || chartutil.IsCompatibleRange(wanted.Version, have.Metadata.Version))
}

// hasNoOtherSource says that a dependency's repository is not a URL, or leads into the charts folder.
func hasNoOtherSource(parent string, wanted *chart.Dependency) bool {
	scheme, rest, isURL := strings.Cut(wanted.Repository, "://")
	return !isURL || scheme == "file" && filepath.Dir(filepath.Join(parent, rest)) == filepath.Join(parent, chartutil.ChartsDir)
}

// locked narrows a dependency to the version in Chart.lock, unless that is out of date.
func locked(parent *chart.Chart, wanted chart.Dependency) chart.Dependency {
	if parent.Lock != nil {
		for _, entry := range parent.Lock.Dependencies {
			if entry.Name == wanted.Name && chartutil.IsCompatibleRange(wanted.Version, entry.Version) {
				wanted.Version = entry.Version
			}
		}
	}
	return wanted
}

func (f *finder) locateDependency(ctx context.Context, parent string, wanted chart.Dependency) (string, error) {
	scheme, rest, _ := strings.Cut(wanted.Repository, "://")
	switch {
	case scheme == "file" && filepath.IsAbs(rest):
		return filepath.Clean(rest), nil
	case scheme == "file":
		return filepath.Join(parent, rest), nil
	case scheme == "oci", scheme == "http", scheme == "https":
		return f.locate(ctx, fmt.Sprintf("%s/%s:%s", strings.TrimSuffix(wanted.Repository, "/"), wanted.Name, wanted.Version))
	}
	return "", fault.Change("version %q is not in the charts folder, and its repository %q is not a URL", wanted.Version, wanted.Repository)
}

// locate takes a URL of the form REPOSITORY/NAME:VERSION.
func (f *finder) locate(ctx context.Context, url string) (string, error) {
	if !f.offline && download.IsSkipping(ctx) {
		return "", download.Skipped{URL: url}
	}
	if !f.offline {
		return fetch(ctx, url, f.workspace.CacheDir, f.workspace.Config.Timeouts.Download.Duration)
	}
	standIn, ok := f.workspace.Config.StandIn(url)
	if !ok {
		return "", fault.Usage("an offline run cannot download the chart %s", url).
			WithFix("Map it to a folder or a Go module under remotes in the config, or run with --offline=false.")
	}
	f.substitutions = append(f.substitutions, report.Substitution{Wanted: url, Used: f.workspace.Describe(standIn)})
	return f.workspace.Path(ctx, standIn)
}

// Open returns a copy in Helm's own form, which Helm changes as it uses it.
func (c *Chart) Open() (*chart.Chart, error) {
	opened, err := loader.LoadFiles(c.files)
	if err != nil {
		return nil, fault.Change("cannot load chart %s: %w", c.Name, err)
	}
	wanted := opened.Metadata.Dependencies
	// A bundled chart of a version that Chart.yaml no longer asks for would be installed as well.
	opened.SetDependencies(slices.DeleteFunc(opened.Dependencies(), func(bundled *chart.Chart) bool {
		return slices.ContainsFunc(wanted, func(d *chart.Dependency) bool { return d.Name == bundled.Name() }) && !slices.Contains(c.drifted, bundled.Name()) &&
			!slices.ContainsFunc(wanted, func(d *chart.Dependency) bool { return satisfies(bundled, d) })
	})...)
	for i, dependency := range wanted {
		if c.fetched[i] == nil {
			continue
		}
		sub, err := c.fetched[i].Open()
		if err != nil {
			return nil, err
		}
		// A stand-in may state another version, and Helm would then not take it for the dependency.
		dependency.Version = sub.Metadata.Version
		opened.AddDependency(sub)
	}
	return opened, nil
}

// historyUse matches a template's action that asks what kind of change this is, or reads the cluster.
var historyUse = regexp.MustCompile(`\{\{[^}]*(\.Release\.(IsInstall|IsUpgrade|Revision)|\blookup)\b`)

// ReadsHistory says that the chart, or one of its dependencies, may render otherwise in an upgrade
// than in an install.
func (c *Chart) ReadsHistory() (bool, error) {
	opened, err := c.Open()
	return err == nil && hasAction(opened, historyUse), err
}

// hasAction searches the templates of a chart and its dependencies, and the values and files that tpl
// can make templates of.
func hasAction(opened *chart.Chart, action *regexp.Regexp) bool {
	matches := func(file *common.File) bool {
		return file.Name != "templates/NOTES.txt" && filepath.Ext(file.Name) != ".md" && action.Match(file.Data)
	}
	return slices.ContainsFunc(slices.Concat(opened.Templates, opened.Files), matches) || action.MatchString(fmt.Sprint(opened.Values)) ||
		slices.ContainsFunc(opened.Dependencies(), func(sub *chart.Chart) bool { return hasAction(sub, action) })
}

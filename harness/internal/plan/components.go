package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

// chooseEarlier finds the release that --upgrade-from names. The config must not be narrowed yet.
func (p *planning) chooseEarlier(ctx context.Context) (err error) {
	if p.Request.UpgradeFrom == "" {
		return nil
	}
	if len(p.InstalledBySuites(p.Workspace)) == 0 {
		return fault.Usage("--upgrade-from has no effect: none of the chosen suites installs a component itself").
			WithFix("Choose a suite that has the key installs in the config.")
	}
	if p.Earlier, err = p.Workspace.Earlier(ctx, p.Request.UpgradeFrom); err != nil {
		return err
	}
	p.Earlier.Narrow(p.Suites)
	p.UpgradeFrom = p.Earlier.Subject.Version
	return nil
}

// chooseMethod reads the user's values, and refuses flags about charts that no chart would see.
func (p *planning) chooseMethod(context.Context) (err error) {
	c := p.Workspace.Config
	if p.Values, err = helm.ReadOverrides(p.Request.ValueFiles, p.Request.Set, p.Request.SetString); err != nil {
		return err
	}
	charts := slices.DeleteFunc(p.InstalledBySuites(p.Workspace), func(name string) bool { return c.Components[name].Helm == nil })
	for _, cluster := range p.Clusters {
		for _, name := range cluster.Components {
			if manifest.UsesHelm(c.Components[name], p.Install) && !c.Components[name].Addon && !slices.Contains(charts, name) {
				charts = append(charts, name)
			}
		}
	}
	if p.Install == manifest.Helm && len(charts) == 0 {
		return fault.Usage("--install helm has no effect: this run of %s installs no component that has a chart", c.Name).
			WithFix("Add the chart under components.NAME.helm in the config.")
	}
	own := slices.DeleteFunc(charts, func(name string) bool { return !manifest.TakesUserValues(c.Components[name]) })
	switch {
	case len(p.Request.ValueFiles)+len(p.Request.Set)+len(p.Request.SetString) == 0 || len(own) == 1:
		return nil
	case len(own) == 0:
		return fault.Usage("--set, --set-string and --values have no effect: this run installs no chart of the code under test").WithFix("Add --install helm.")
	}
	return fault.Usage("--set, --set-string and --values need exactly one chart, but this run installs the charts of %s", strings.Join(own, ", ")).
		WithFix("Put the values under each component's helm.values in the config.")
}

// InstalledBySuites returns the components that the chosen suites install themselves.
func (p *Plan) InstalledBySuites(workspace *source.Workspace) []string {
	var names []string
	for _, suite := range p.Suites {
		names = append(names, workspace.Config.Suites[suite].Installs...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// installOrder returns the components and all that they need, each after its needs.
func installOrder(c *config.Config, components []string) []string {
	ordered := []string{}
	var visit func(name string)
	visit = func(name string) {
		if slices.Contains(ordered, name) {
			return
		}
		for _, need := range c.Components[name].Needs {
			visit(need)
		}
		ordered = append(ordered, name)
	}
	for _, name := range components {
		visit(name)
	}
	return ordered
}

// SuitesInstallingOn returns the chosen suites that install components themselves and use the cluster.
func (p *Plan) SuitesInstallingOn(key string) []string {
	return slices.DeleteFunc(slices.Clone(p.Suites), func(name string) bool {
		return !p.Uses(name, key) || len(p.Workspace.Config.Suites[name].Installs) == 0
	})
}

// DraftRequest describes a Variant of a component, with placeholders for the images that are yet to be
// built. A chart sees the Kubernetes version.
func (p *Plan) DraftRequest(name, method, variant, version string) manifest.Request {
	request := manifest.Request{
		Workspace: p.Workspace, Component: name, Offline: p.Offline, Install: method, Values: p.Values, Images: Placeholders(p.ComponentImages(name, method)),
		Preloaded: p.Registry == "",
	}
	if !p.suitesAsOne {
		request.Workspace, request.Spare = p.Workspace.ForSuite(variant), p.spareImages(name, method, variant)
	}
	if manifest.UsesHelm(p.Workspace.Config.Components[name], method) {
		request.Values.Kubernetes = map[string]string{name: version}
	}
	return request
}

// Placeholders returns stand-ins for images that are yet to be built.
func Placeholders(names []string) map[string]manifest.Image {
	images := map[string]manifest.Image{}
	for _, name := range names {
		images[name] = manifest.Image{Reference: "trainyard.local/" + name + ":unbuilt"}
	}
	return images
}

package plan

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// chooseSuites settles which suites run, leaving out those in which no spec would.
func (p *planning) chooseSuites(ctx context.Context) error {
	names, err := p.namedSuites(p.Request.Suites)
	if err != nil {
		return err
	}
	if len(p.Request.Args) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !p.Workspace.Config.Suites[name].IsCompiled() }) {
		return fault.Usage("the arguments after -- have no effect: none of the chosen suites has a test program to pass them to").
			WithFix("Put suite names before the --. To filter a built-in suite, use --focus or --label-filter.")
	}
	listed, err := p.ListSpecs(ctx, p.Workspace, names, p.Request.Filter)
	if err != nil {
		return err
	}
	if err := p.checkFilters(names, listed); err != nil {
		return err
	}
	p.Suites = []string{}
	for _, name := range names {
		specs := slices.DeleteFunc(slices.Clone(listed), func(spec report.Spec) bool { return spec.Suite != name })
		switch {
		case p.Workspace.Config.Suites[name].Command != nil,
			slices.ContainsFunc(specs, func(spec report.Spec) bool { return spec.State != report.SpecSkipped }):
			p.Suites = append(p.Suites, name)
		case len(specs) == 0 && !p.Request.isSet():
			return fault.Usage("suite %s has no spec to run", name).WithFix("Check its params in the config.")
		default:
			p.Skipped = append(p.Skipped, specs...)
		}
	}
	switch {
	case len(p.Suites) > 0 || p.setUpOnly && len(names) == 0:
		return nil
	case len(p.Skipped) > 0:
		reasons := map[string]bool{}
		for _, spec := range p.Skipped {
			reasons[spec.Message] = true
		}
		return fault.Usage("%s %s can run none of the chosen specs", p.Subject.Profile, p.Subject.Version).WithEvidence(report.ShortList(slices.Sorted(maps.Keys(reasons))))
	}
	return fault.Usage("%s has no suite to run", p.Subject.Profile).WithFix("Add a suite under \"suites\" in the config.")
}

// checkFilters refuses a filter that selects nothing, and one that leaves nothing of a suite that the
// command line names. A command suite, which no filter applies to, makes up for neither.
func (p *planning) checkFilters(names []string, listed []report.Spec) error {
	if len(names) == 0 || !p.Request.isSet() {
		return nil
	}
	isCommand := func(name string) bool { return p.Workspace.Config.Suites[name].Command != nil }
	if len(listed) == 0 {
		refusal := fault.Usage("--focus and --label-filter match no spec of %s", strings.Join(names, ", "))
		if slices.ContainsFunc(names, isCommand) {
			refusal = refusal.WithFix("These flags do not apply to a command suite. Pass the command's own filter after --.")
		}
		return refusal
	}
	for _, focus := range p.Request.Focus {
		pattern := regexp.MustCompile(focus) // Listing has found it valid.
		if !slices.ContainsFunc(listed, func(spec report.Spec) bool { return pattern.MatchString(spec.Suite + " " + spec.Name) }) {
			return fault.Usage("--focus %q matches no chosen spec of %s", focus, strings.Join(names, ", "))
		}
	}
	for _, name := range names {
		if slices.Contains(p.Request.Suites, name) && !isCommand(name) && !slices.ContainsFunc(listed, func(spec report.Spec) bool { return spec.Suite == name }) {
			return fault.Usage("--focus and --label-filter match no spec of %s", name).WithFix("Widen the filters, or leave that suite out.")
		}
	}
	return nil
}

// RequiredSuites returns those of the plan's suites that were asked for by name, or whose specs were.
// The others are there because "all" takes whatever can run. A project's own Go tests are always
// required, as a command is.
func (p *Plan) RequiredSuites() []string {
	asked := p.Request.Suites
	if len(asked) == 0 {
		asked = p.Workspace.Config.DefaultSuites
	}
	planned := slices.Clone(p.Suites)
	for _, spec := range p.Skipped {
		planned = append(planned, spec.Suite)
	}
	slices.Sort(planned)
	return slices.DeleteFunc(slices.Compact(planned), func(name string) bool {
		return len(p.Request.Focus) == 0 && !slices.Contains(asked, name) && (p.Workspace.Config.Suites[name].GoTest == nil || !slices.Contains(p.Suites, name))
	})
}

// namedSuites expands the command line's suites.
func (p *planning) namedSuites(asked []string) ([]string, error) {
	c := p.Workspace.Config
	every := slices.Concat(c.DefaultSuites, slices.Sorted(maps.Keys(c.Suites)))
	if len(asked) == 0 {
		if asked = c.DefaultSuites; len(asked) == 0 {
			asked = []string{config.AllSuites}
			// It takes minutes, so it must be asked for.
			if name := config.ResilienceSuite; len(c.Suites) > 1 && c.Suites[name].IsResilience(name) {
				every = slices.DeleteFunc(every, func(other string) bool { return other == name })
			}
		}
	}
	var names []string
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range asked {
		if name != config.AllSuites {
			if _, ok := c.Suites[name]; !ok {
				return nil, fault.Usage("%s has no suite %q", c.Name, name).
					WithFix("Its suites are %s.", strings.Join(slices.Sorted(maps.Keys(c.Suites)), ", "))
			}
			if reason := p.whyUnavailable(name); reason != "" {
				return nil, fault.Usage("suite %s cannot run: %s", name, reason)
			}
			add(name)
			continue
		}
		p.LeftOut = map[string]string{}
		for _, name := range every {
			if reason := p.whyUnavailable(name); reason != "" {
				p.LeftOut[name] = reason
			} else {
				add(name)
			}
		}
	}
	return names, nil
}

func (p *planning) whyUnavailable(name string) string {
	switch suite := p.Workspace.Config.Suites[name]; {
	case p.Registry != "" && whyNotOnExisting(suite) != "":
		return whyNotOnExisting(suite)
	case p.Registry != "" && suite.IsResilience(name):
		return "it injects API errors and kills the controller, which --kubeconfig does not allow"
	case suite.NeedsCheckout && p.Workspace.Released:
		return "it needs a checkout (--source)"
	case suite.NeedsRegistry && p.Offline:
		return "it needs the internet, and this run is offline"
	default:
		return suite.Unavailable
	}
}

// whyNotOnExisting returns what keeps a suite off a cluster that other people use, or "".
func whyNotOnExisting(suite config.Suite) string {
	switch {
	case len(suite.Installs) > 0:
		return "it installs and removes components, which --kubeconfig does not allow"
	case len(suite.Deploys) > 0:
		return "its tests deploy the operator by themselves, which --kubeconfig does not allow"
	case len(ComponentsByCluster(suite)) > 1:
		return "it needs several clusters, and --kubeconfig gives only one"
	}
	return ""
}

// takeSuites takes the named suites for what they need. In a config that has none, it makes
// one of every component and image.
func (p *planning) takeSuites(context.Context) error {
	names, err := p.namedSuites(p.Request.Suites)
	if err != nil {
		return err
	}
	c := p.Workspace.Config
	if len(c.Suites) == 0 {
		names = []string{config.AllSuites}
		c.Suites = map[string]config.Suite{config.AllSuites: {
			Components: slices.Sorted(maps.Keys(c.Components)), Images: slices.Sorted(maps.Keys(c.Images)),
		}}
	}
	if !slices.ContainsFunc(names, func(name string) bool { return p.Uses(name, config.MainCluster) }) {
		return fault.Usage("none of the chosen suites of %s can run on the cluster %s", c.Name, config.MainCluster)
	}
	// A caller that names no suite has not asked for the feature gates of any.
	p.Suites, p.suitesAsOne = names, len(p.Request.Suites) > 0
	return nil
}

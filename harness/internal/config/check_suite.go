package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// kinds returns the keys that say what runs the suite. A compiled suite has none.
func (s Suite) kinds() (keys []string) {
	if s.Command != nil {
		keys = append(keys, "command")
	}
	if s.GoTest != nil {
		keys = append(keys, "goTest")
	}
	if s.Chainsaw != nil {
		keys = append(keys, "chainsaw")
	}
	return keys
}

// IsCompiled reports whether the suite is one of the runner's own.
func (s Suite) IsCompiled() bool { return len(s.kinds()) == 0 }

// IsParallel reports whether the suite may run beside others, given what the compiled suite of its name
// says. One that changes what runs on the cluster never does.
func (s Suite) IsParallel(compiled bool) bool {
	if len(s.Disrupts)+len(s.Deploys)+len(s.Installs) > 0 {
		return false
	}
	if s.Parallel != nil {
		return *s.Parallel
	}
	return compiled && s.IsCompiled()
}

// ResilienceSuite is the name of the built-in suite that disturbs a controller.
const ResilienceSuite = "resilience"

// IsResilience says that the suite of this name is the built-in one. Without its params, it is left to be a program's own.
func (s Suite) IsResilience(name string) bool {
	_, hasController := s.Params["controller"]
	_, hasSamples := s.Params["samples"]
	return name == ResilienceSuite && s.IsCompiled() && (hasController || hasSamples)
}

func (v *validator) checkKind(suite Suite, at setting) {
	if kinds := suite.kinds(); len(kinds) > 1 {
		v.refuse(at.key(kinds[1]), "Split the suite in two. To remove an inherited key, set it to null.", "cannot be combined with %s", kinds[0])
	}
	if suite.GoTest != nil && len(suite.Params) > 0 {
		v.refuse(at.key("params"), "Use goTest.args or goTest.env instead.", "only a suite that is compiled into e2e-runner reads params")
	}
	if suite.Chainsaw != nil && len(suite.Params) > 0 {
		v.refuse(at.key("params"), "Use chainsaw.args or chainsaw.env instead.", "only a suite that is compiled into e2e-runner reads params")
	}
	if len(suite.Deploys) > 0 && suite.Command == nil && suite.GoTest == nil {
		v.refuse(at.key("deploys"), "Add goTest or command to the suite, or remove deploys.", "applies only to a goTest or command suite")
	}
	if suite.Parallel != nil && *suite.Parallel && !suite.IsParallel(true) {
		v.refuse(at.key("parallel"), "Remove parallel, or move the disruptive tests to another suite.", "cannot be combined with disrupts, deploys or installs, which would disturb other suites")
	}
	referAll(v, at.key("deploys"), suite.Deploys, "images", v.config.Images)
	for i, name := range suite.Components {
		for _, image := range v.config.Components[name].Images {
			if slices.Contains(suite.Deploys, image) {
				v.refuse(at.key("components").index(i), fmt.Sprintf("List only what %s needs, such as cert-manager.", name),
					"%s runs image %s, which the tests deploy by themselves", name, image)
			}
		}
	}
}

func (v *validator) checkGoTest(test GoTest, at setting) {
	for key, patterns := range [][]string{test.Packages, test.Exclude} {
		for i, pattern := range patterns {
			if pattern == "" || strings.HasPrefix(pattern, "-") || strings.HasSuffix(pattern, ".go") {
				v.refuse(at.key([]string{"packages", "exclude"}[key]).index(i), "Write a package such as ./test/e2e/... Flags go under args or tags.", "%.80q is not a package", pattern)
			}
		}
	}
	v.checkSkips(test.Skip, at.key("skip"))
	v.checkSkips(test.SkipOffline, at.key("skipOffline"))
}

func (v *validator) checkSkips(reasons map[string]string, at setting) {
	for _, pattern := range names(reasons) {
		here := at.key(pattern)
		if compiled, err := regexp.Compile(pattern); err != nil {
			v.refuse(here, "Write a Go regular expression, in single quotes.", "%.200q", err)
		} else if compiled.MatchString("") {
			v.refuse(here, "Write a part of the test's name.", "matches an empty name")
		}
		if reasons[pattern] == "" {
			v.refuse(here, "As the value, write why the test is skipped, such as what it needs.", "has no reason")
		}
	}
}

package config

import (
	"fmt"
	"regexp"
	"strings"

	constraints "github.com/Masterminds/semver/v3"
	"golang.org/x/mod/module"
)

var (
	kubernetesVersion = regexp.MustCompile(`^v?\d+\.\d+(\.\d+)?$`)
	imagePlaceholder  = regexp.MustCompile(`\$\(image:([^)]*)\)`)
	// pathPrefix leaves out URLs, whose scheme is followed by // or by another colon.
	pathPrefix   = regexp.MustCompile(`(?s)^([a-z]+):(/?(?:[^/:].*)?)$`)
	pathPrefixes = []string{"builtin", "config", "module", "profile"}
)

// check applies the rules of one value's type.
func (v *validator) check(value any, at setting) {
	c := v.config
	switch value := value.(type) {
	case string:
		for _, found := range imagePlaceholder.FindAllStringSubmatch(value, -1) {
			refer(v, at, found[1], "images", c.Images)
		}
	case Path:
		v.checkPath(value, at)
	case Config:
		referAll(v, "defaultSuites", value.DefaultSuites, "suites", c.Suites)
	case Subject:
		if value.Module != "" {
			refer(v, at.key("module"), value.Module, "modules", c.Modules)
		}
		for i, match := range value.Version {
			v.checkCaptures(match, at.key("version").index(i))
		}
	case FileMatch:
		if _, err := regexp.Compile(value.Pattern); err != nil {
			v.refuse(at.key("pattern"), "Write a Go regular expression, in single quotes.", "%.200q", err)
		}
	case Condition:
		if value.Suite != "" {
			refer(v, at.key("suite"), value.Suite, "suites", c.Suites)
		}
	case Module:
		v.checkModule(value, at)
	case Cluster:
		v.checkCluster(value, at)
	case Image:
		v.checkImage(value, at)
	case Component:
		v.referComponents(at.key("needs"), value.Needs)
		referAll(v, at.key("images"), value.Images, "images", c.Images)
		referAll(v, at.key("optionalImages"), value.OptionalImages, "images", c.Images)
	case Helm:
		v.checkHelm(value, at)
	case Suite:
		v.checkSuite(value, at)
	case InChart:
		if value.Component != "" {
			refer(v, at.key("component"), value.Component, "components", c.Components)
		}
		if value.When != nil && value.When.Suite != "" {
			v.refuse(at.key("when").key("suite"), "Remove it.", "can never match, because parity runs no suite")
		}
	case Command:
		v.checkSkips(value.SkipOffline, at.key("skipOffline"))
	case GoTest:
		v.checkGoTest(value, at)
	case Parity:
		v.checkParity(value, at)
	case KnownGap:
		v.checkSpecMatch(value.SpecMatch, at)
	case Unsupported:
		v.checkSpecMatch(value.SpecMatch, at)
	}
}

func (v *validator) checkPath(p Path, at setting) {
	found := pathPrefix.FindStringSubmatch(string(p))
	if found == nil {
		return
	}
	switch prefix := found[1]; prefix {
	case "builtin", "config", "profile":
	case "module":
		name, _, _ := strings.Cut(found[2], "/")
		refer(v, at, name, "modules", v.config.Modules)
	default:
		v.refuse(at, suggest(prefix, pathPrefixes)+" Start a plain path with ./ if it has a colon.", "%.80q is not a path prefix", prefix)
	}
}

func (v *validator) checkCaptures(match FileMatch, at setting) {
	if pattern, err := regexp.Compile(match.Pattern); err == nil && pattern.NumSubexp() == 0 {
		v.refuse(at.key("pattern"), `Put the version in parentheses, as in 'v(\d+\.\d+\.\d+)'.`, "has no capture group for the version")
	}
}

func (v *validator) checkModule(m Module, at setting) {
	if m.Follows != nil {
		v.checkCaptures(*m.Follows, at.key("follows"))
	}
	if m.Path == "" || m.Version == "" {
		return
	}
	if err := module.CheckPath(m.Path); err != nil {
		v.refuse(at.key("path"), "Write the path from the module's go.mod.", "%v", err)
		return
	}
	checkVersion := func(version string, at setting) {
		if module.Check(m.Path, version) != nil {
			v.refuse(at, "Write it as go.mod does, such as v1.2.3. From v2 on, the path ends in the major version.",
				"%.80q is not a version of %s", version, m.Path)
		}
	}
	checkVersion(m.Version, at.key("version"))
	for i, version := range m.Served {
		checkVersion(version, at.key("served").index(i))
	}
}

func (v *validator) checkCluster(cluster Cluster, at setting) {
	if cluster.Kubernetes != "" && !kubernetesVersion.MatchString(cluster.Kubernetes) {
		v.refuse(at.key("kubernetes"), "Write a version such as 1.34 or v1.34.3.", "%.80q is not a Kubernetes version", cluster.Kubernetes)
	}
	if cluster.Workers != nil && *cluster.Workers < 0 {
		v.refuse(at.key("workers"), "For a cluster with only a control plane, write 0.", "is negative")
	}
	v.checkReference(cluster.NodeImage, at.key("nodeImage"))
}

func (v *validator) checkSuite(suite Suite, at setting) {
	c := v.config
	referAll(v, at.key("images"), suite.Images, "images", c.Images)
	v.referComponents(at.key("components"), suite.Components)
	for i, image := range suite.Preload {
		v.checkReference(image, at.key("preload").index(i))
	}
	referAll(v, at.key("installs"), suite.Installs, "components", c.Components)
	v.checkKind(suite, at)
	referAll(v, at.key("disrupts"), suite.Disrupts, "components", c.Components)
	for _, cluster := range names(suite.Clusters) {
		here := at.key("clusters").key(cluster)
		if cluster == MainCluster {
			v.refuse(here, fmt.Sprintf("List the main cluster's components in %s.", at.key("components")), "only additional clusters go here")
		}
		refer(v, here, cluster, "clusters", c.Clusters)
		referAll(v, here, suite.Clusters[cluster], "components", c.Components)
	}
}

func (v *validator) checkSpecMatch(match SpecMatch, at setting) {
	readsSource := func(c *Condition) bool { return c != nil && c.Source != nil }
	switch _, err := constraints.NewConstraint(match.Versions); {
	case match.Versions != "" && err != nil:
		v.refuse(at.key("versions"), `Write a constraint such as ">=2.0 <2.3", in quotes.`, "%.80q is not a version constraint", match.Versions)
	case match.Unless != nil && *match.Unless == Condition{}:
		v.refuse(at.key("unless"), "Set unless.source, or remove unless.", "is empty, so the entry would never apply")
	case match.Versions == "" && !readsSource(match.When) && !readsSource(match.Unless):
		v.refuse(at, "Set versions, when.source or unless.source.", "does not say which versions of the operator it applies to")
	}
}

// AllSuites is the argument that chooses every suite, so no suite has that name.
const AllSuites = "all"

// nameRule says what a name may be, given where it ends up.
type nameRule struct {
	pattern  *regexp.Regexp
	alphabet string
	longest  int
}

var (
	imageName = nameRule{regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`), "lower-case letters and digits, joined by single . _ or -", 63}
	// A cluster's name is a small part of its nodes' host names, which have 63 characters at most.
	clusterName = nameRule{regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`), "lower-case letters and digits, joined by single -", 16}
	// Other names appear in paths, labels and label filters.
	plainName = nameRule{regexp.MustCompile(`^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$`), "letters and digits, joined by single . _ or -", 63}
)

func (v *validator) checkNames() {
	c := v.config
	v.checkName(c.Name, "name", imageName)
	for _, section := range []struct {
		at    setting
		names []string
		rule  nameRule
	}{
		{"clusters", names(c.Clusters), clusterName},
		{"images", names(c.Images), imageName},
		{"modules", names(c.Modules), plainName},
		{"components", names(c.Components), plainName},
		{"suites", names(c.Suites), plainName},
		{"gangSchedulers", names(c.GangSchedulers), plainName},
	} {
		for _, name := range section.names {
			v.checkName(name, section.at.key(name), section.rule)
		}
	}
	if _, taken := c.Suites[AllSuites]; taken {
		v.refuse(setting("suites").key(AllSuites), "Rename the suite.", "%q is reserved: it means every suite", AllSuites)
	}
	if _, taken := c.GangSchedulers[noGangScheduler]; taken {
		v.refuse(setting("gangSchedulers").key(noGangScheduler), "Put these settings at the top level.", "%q is reserved: it means no gang scheduler", noGangScheduler)
	}
}

func (v *validator) checkName(name string, at setting, rule nameRule) {
	if len(name) > rule.longest || !rule.pattern.MatchString(name) {
		v.refuse(at, fmt.Sprintf("Use up to %d characters: %s.", rule.longest, rule.alphabet), "%.80q cannot be used as a name", name)
	}
}

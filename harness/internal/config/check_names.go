package config

import (
	"fmt"
	"regexp"
)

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
		v.refuse(setting("suites").key(AllSuites), "Rename the suite.", "%q stands for every suite", AllSuites)
	}
	if _, taken := c.GangSchedulers[noGangScheduler]; taken {
		v.refuse(setting("gangSchedulers").key(noGangScheduler), "Put these settings at the top level.", "%q stands for no gang scheduler", noGangScheduler)
	}
}

func (v *validator) checkName(name string, at setting, rule nameRule) {
	if len(name) > rule.longest || !rule.pattern.MatchString(name) {
		v.refuse(at, fmt.Sprintf("Use up to %d characters: %s.", rule.longest, rule.alphabet), "%.80q cannot be used as a name", name)
	}
}

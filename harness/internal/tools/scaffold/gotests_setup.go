package scaffold

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/image/shipped"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/script"
)

// takeFilters copies what the Makefile selects, and how long it allows.
func (s *suite) takeFilters(run goTestRun) {
	known := func(names ...string) []string {
		return where(run.flags.All(names...), func(value string) bool { return value != "" && script.Known(value) })
	}
	for _, pattern := range known("skip", "ginkgo.skip") {
		if s.GoTest.Skip == nil {
			s.GoTest.Skip = map[string]string{}
		}
		s.GoTest.Skip[pattern] = "the Makefile skips it"
	}
	for _, flag := range []string{"focus", "label-filter"} {
		for _, value := range known(flag, "ginkgo."+flag) {
			s.GoTest.Args = append(s.GoTest.Args, "-ginkgo."+flag+"="+value)
		}
	}
	for _, value := range known("run") {
		s.GoTest.Args = append(s.GoTest.Args, "-test.run="+value)
	}
	limit, _ := time.ParseDuration(cmp.Or(run.flags.Last("timeout"), map[bool]string{true: "1h"}[run.isGinkgo]))
	if limit > config.DefaultTimeouts().Suite.Duration {
		s.Timeout = strings.TrimSuffix(limit.String(), "0s")
		if strings.HasSuffix(s.Timeout, "h0m") {
			s.Timeout = strings.TrimSuffix(s.Timeout, "0m")
		}
	}
}

var (
	// runnersOwn matches the variables that the runner sets, or that only make sense with the project's own cluster.
	runnersOwn = regexp.MustCompile(`^(KUBECONFIG|PATH|HOME|KIND.*|.*_KIND_.*|ARTIFACTS?(_DIR)?|GO[A-Z0-9]*|KUBEBUILDER_ASSETS)$`)
	// useOurs matches the switches by which tests take a cluster and an operator as they find them.
	useOurs = regexp.MustCompile(`"((?:\w+_)?(?:USE_EXISTING_(?:CLUSTER|OPERATOR|CONTROLLER)|SKIP_(?:CLUSTER_CREAT(?:E|ION)|OPERATOR_INSTALL)))"`)
)

func switchesIn(text string) (names []string) {
	for line := range strings.Lines(text) {
		if mentions(line, "USE_EXISTING_", "SKIP_") && useOurs.MatchString(line) {
			names = add(names, useOurs.FindStringSubmatch(line)[1])
		}
	}
	return names
}

// testEnv keeps the variables that the project's own command sets and that the tests read.
func (p *project) testEnv(s *suite, set map[string]string, sources string) map[string]string {
	env := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if !runnersOwn.MatchString(name) && mentions(sources, `"`+name+`"`, "$"+name, "${"+name, "'"+name+"'") {
			if value := p.inRun(s, set[name]); value != "" {
				env[name] = value
			}
		}
	}
	for _, name := range switchesIn(sources) {
		env[name] = "true"
	}
	return env
}

var flagDefinition = regexp.MustCompile(`flag\.(\w+)\(\s*(?:&[\w.]+,\s*)?"([\w.-]+)"`)

// takeOwnFlags keeps the flags of the project's own command that the tests define.
func (p *project) takeOwnFlags(s *suite, run goTestRun, sources string) {
	var defined, valued []string
	for _, found := range flagDefinition.FindAllStringSubmatch(sources, -1) {
		if defined = add(defined, found[2]); !strings.HasPrefix(found[1], "Bool") {
			valued = append(valued, found[2])
		}
	}
	flags, _ := script.ParseFlags(run.Args, valued...)
	for _, name := range where(defined, func(name string) bool { return flags[name] != nil }) {
		if value := p.inRun(s, flags.Last(name)); value != "" && name != "kubeconfig" {
			s.GoTest.Args = append(s.GoTest.Args, "-"+name+"="+value)
		} else {
			p.leaveToUser("The Makefile gives the tests in %s the flag -%s, but its value could not be worked out. If the tests need the flag, add it to the suite's args.", s.dirs[0], name)
		}
	}
}

// inRun turns a value of the project's own set-up into one for a suite, or into "" if it has none there.
func (p *project) inRun(s *suite, value string) string {
	inside, isPath := shipped.Inside(value)
	switch own := p.imageTagged(taggedRepository(value)); {
	case own != nil && strings.ContainsAny(value, "/:"):
		s.Images = add(s.Images, own.Name)
		return own.placeholder()
	case isPath && p.has(inside):
		return "$(path:" + inside + ")"
	case isPath, !script.Known(value), strings.HasSuffix(value, ":"), p.isTagged(taggedRepository(value)):
		return ""
	}
	return value
}

// imageTagged returns the config's image that the Makefile tags with a repository, or nil.
func (p *project) imageTagged(repository string) *image {
	return cmp.Or(where(p.Images, func(i *image) bool {
		return repository != "" && (slices.Contains(i.Replaces, repository) || i.Dockerfile != nil && slices.Contains(i.Dockerfile.repositories, repository))
	})...)
}

func (p *project) isTagged(repository string) bool {
	return repository != "" && slices.ContainsFunc(p.builds, func(b *dockerBuild) bool { return slices.Contains(b.repositories, repository) })
}

var (
	// deploysByMake matches tests that build, load and deploy the operator as kubebuilder's do.
	deploysByMake  = regexp.MustCompile(`"make",\s*"(docker-build|deploy)`)
	makesCluster   = regexp.MustCompile(`envfuncs\.Create(Kind)?Cluster|kind\.New(Cluster|Provider)\(|"create",\s*"cluster"`)
	installsItself = regexp.MustCompile(`(?i)func (install|deploy)(Via\w+|Operator|Controller)\(`)
	usesPrometheus = regexp.MustCompile(`InstallPrometheusOperator\(`)
)

// findOwnSetUp looks at how much the tests do for themselves.
func (p *project) findOwnSetUp(s *suite, text string) {
	switches := strings.Join(switchesIn(text), " ")
	switch {
	case makesCluster.MatchString(text) && !strings.Contains(switches, "CLUSTER"):
		s.Unavailable = "its tests create a cluster of their own"
	case deploysByMake.MatchString(text):
		s.Deploys, s.Components = []string{p.Images[0].Name}, where(p.Needs, func(name string) bool { return name != "crds" })
		if strings.Contains(text, "InstallCertManager(") {
			s.Components = add(s.Components, config.CertManager)
		}
		if usesPrometheus.MatchString(text) {
			s.Components = add(s.Components, config.PrometheusCRDs)
		}
	case installsItself.MatchString(text) && switches == "":
		s.Unavailable = "its tests install the operator by themselves, with an image that the run cannot replace"
	}
}

package scaffold

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/image/publicimage"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/script"
)

// maxSuites bounds the suites beside smoke. A project with more has a set-up for each that only it knows.
const maxSuites = 10

// suite is an entry of the config's suites, for the project's own tests.
type suite struct {
	Name, Comment, Timeout, Unavailable  string
	Components, Images, Deploys, Preload []string
	GoTest                               *config.GoTest
	Chainsaw                             *config.Chainsaw

	dirs      []string
	isDefault bool
	// remedy says what would make an unavailable suite run.
	remedy string
}

// DefaultSuites is empty if that would be all of them.
func (p *project) DefaultSuites() []string {
	names := []string{"smoke"}
	for _, s := range where(p.Suites, func(s *suite) bool { return s.isDefault }) {
		names = append(names, s.Name)
	}
	if len(names) > len(where(p.Suites, func(s *suite) bool { return s.Unavailable == "" })) {
		return nil
	}
	return names
}

// findSuites makes suites of what the Makefile runs, and then of the tests that it has no word on.
func (p *project) findSuites() {
	packages, folders := p.testPackages(), p.chainsawFolders()
	// settled holds the folders that have a suite, and apart those that the Makefile runs only after another set-up.
	var settled, apart []string
	isNew := func(dir string) bool { return !slices.Contains(settled, dir) }
	for _, t := range p.tests {
		for _, run := range slices.Concat(p.goRunsOf(t, packages), p.chainsawRunsOf(t)) {
			switch {
			case !slices.ContainsFunc(run.dirs, isNew):
			case len(p.Suites) > 0 && t != p.tests[0] && (p.setsUpMore(t) || needsMore.MatchString(run.dirs[0])), len(p.Suites) == maxSuites:
				apart = add(apart, run.dirs...)
			default:
				s := run.suite()
				s.Comment = "Runs the tests as " + t.String() + " does."
				settled = append(settled, s.dirs...)
				p.addSuite(s, t)
			}
		}
	}
	isUnsaid := func(dir string) bool { return isNew(dir) && !slices.Contains(apart, dir) }
	if usual := usualPackages(where(packages, isUnsaid)); len(p.Suites) == 0 && len(usual) > 0 {
		p.addSuite(p.goSuite(usual, packages, goTestRun{}), &target{})
		settled = append(settled, usual...)
		if own := where(p.tracer().Targets(p.makeDir()), usualTarget.MatchString); len(own) > 0 {
			p.leaveToUser("No test command was found in make %s, so the suite %s has none of that target's settings. Compare the suite with the Makefile.", own[0], p.Suites[0].Name)
		}
	}
	if usual := where(folders, isUnsaid); len(usual) > 0 && !slices.ContainsFunc(p.Suites, func(s *suite) bool { return s.Chainsaw != nil }) {
		p.addSuite(p.chainsawSuite(usual[:1], call{}), &target{})
		settled = append(settled, usual[0])
	}
	left := where(slices.Concat(packages, folders), func(dir string) bool {
		return isNew(dir) && !slices.ContainsFunc(p.Suites, func(s *suite) bool { return s.Chainsaw != nil && within(dir, s.dirs[0]) })
	})
	if len(left) > 0 {
		p.leaveToUser("No suite runs the tests in %s, since the Makefile runs them with a different set-up, or not at all. To run them, add a goTest or chainsaw suite.", some(left))
	}
	if usual := path.Join(p.home, "test/e2e"); p.isProgram(usual) {
		p.leaveToUser("%s is a program, not a package of tests. Add a suite whose command runs it.", usual)
	} else if len(p.Suites) == 0 && len(left) == 0 {
		p.explainNoSuite()
	}
}

var usualTestsDir = regexp.MustCompile(`^tests?/(e2e/)?`)

var needsMore = regexp.MustCompile(`upgrade|openshift|perf|scale$|load$|chaos|multi-?cluster`)

// usualPackages returns the first of the packages, by their names, and those below it.
func usualPackages(packages []string) []string {
	packages = where(packages, func(dir string) bool { return !needsMore.MatchString(dir) })
	rank(packages, func(dir string) int { return points(2, path.Base(dir) == "e2e") + points(1, e2eName.MatchString(dir)) })
	// Among many with no telling name, any choice would be a random one.
	if len(packages) == 0 || len(packages) > 1 && !e2eName.MatchString(packages[0]) {
		return nil
	}
	top := packages[0]
	for path.Base(top) != "e2e" && slices.Contains(strings.Split(top, "/"), "e2e") {
		top = path.Dir(top)
	}
	return where(packages, func(dir string) bool { return within(dir, top) })
}

// testRun is a command of the Makefile that runs the tests in some folders.
type testRun struct {
	dirs  []string
	suite func() *suite
}

func (p *project) goRunsOf(t *target, packages []string) (runs []testRun) {
	for _, run := range t.goTests() {
		dirs := where(packages, func(dir string) bool { named, skipped := run.selects(dir); return named && !skipped })
		if len(dirs) > 0 {
			runs = append(runs, testRun{dirs, func() *suite { return p.goSuite(dirs, packages, run) }})
		}
	}
	return runs
}

// addSuite completes a suite. The first is the main one.
func (p *project) addSuite(s *suite, t *target) {
	taken := []string{"smoke", config.ResilienceSuite, "all"}
	for _, other := range p.Suites {
		taken = append(taken, other.Name)
	}
	below := strings.TrimPrefix(relative(s.dirs[0], p.home), "./")
	s.Name = unusedName(cmp.Or(asName(usualTestsDir.ReplaceAllString(below, "")), "tests"), taken...)
	if len(p.Suites) == 0 && e2eName.MatchString(t.name+below) {
		s.Name = "e2e"
	}
	if len(s.Deploys) == 0 {
		s.Components = []string{"operator"}
		p.giveOperands(s)
	}
	p.Suites = append(p.Suites, s)
	p.found("suite %s: %s", s.Name, some(s.dirs))
	if s.Unavailable != "" {
		p.leaveToUser("The suite %s is marked unavailable, since %s. %s, then remove the key unavailable.",
			s.Name, s.Unavailable, cmp.Or(s.remedy, "Make the tests use the cluster in KUBECONFIG as it is"))
		return
	}
	p.findPublicImages(s)
	lacking := p.lackingSetUp(s, t)
	if s.isDefault = (len(p.Suites) == 1 || t == p.mainTests()) && len(lacking) == 0; len(lacking) > 0 {
		p.leaveToUser("The suite %s runs only when it is named, since %s also installs or builds %s. Add whichever of those the tests need, try e2e-runner run %s, and then list the suite in defaultSuites.",
			s.Name, t, some(lacking), s.Name)
	}
}

// giveOperands has a suite load the published images that the controller is passed, unless they are a whole catalogue.
func (p *project) giveOperands(s *suite) {
	const most = 4
	operands := p.PublishedOperands()
	if len(operands) > most {
		p.leaveToUser("The controller is given the names of %d published images, which the nodes pull when they need them. To load an image in advance, list it under a suite's images.", len(operands))
		return
	}
	s.Images = add(s.Images, operands...)
}

var meantToFail = regexp.MustCompile(`(?i)no[nt]-?exist|invalid|fake|dummy|bogus|wrong|missing|\bbad\b`)

// findPublicImages preloads what the tests name. Where those are many, most are for cases that never start a pod.
func (p *project) findPublicImages(s *suite) {
	const most = 8
	// Without them the nodes pull, so a file that cannot be read is no reason to stop.
	refs, _ := publicimage.Find(p.dir, s.dirs...)
	s.Preload = where(refs, func(ref string) bool {
		isOwn := p.imageTagged(repositoryOf(ref)) != nil || sameName(ref, p.Controller().Image)
		return !isOwn && !meantToFail.MatchString(ref)
	})
	if len(s.Preload) > most {
		s.Preload = where(s.Preload, func(ref string) bool { _, usual := publicimage.StandInFor(ref); return usual })
	}
}

// setUp lists what a target installs, in words.
func (t *target) setUp() (steps []string) {
	paths, urls := t.applied()
	for _, r := range t.releases() {
		steps = add(steps, r.chart)
	}
	if len(t.clusters()) > 1 {
		steps = append(steps, "several clusters")
	}
	return add(steps, where(slices.Concat(paths, urls, t.clusters()), func(step string) bool { return step != "" })...)
}

// setsUpMore reports whether a target installs something that the main one does not.
func (p *project) setsUpMore(t *target) bool {
	main := p.mainTests().setUp()
	return len(p.target("prepare-"+t.name).commands) > 0 || len(add(slices.Clone(main), t.setUp()...)) > len(main)
}

var specialCluster = regexp.MustCompile(`ipFamily|disableDefaultCNI|image:|extraMounts|extraPortMappings|containerdConfigPatches|\$`)

// addonInstalledBy returns the add-on that takes the place of a URL or a chart, or "".
func addonInstalledBy(step string) string {
	switch {
	case strings.Contains(step, "cert-manager"):
		return config.CertManager
	case mentions(step, "monitoring.coreos.com_", "prometheus-operator-crds"):
		return config.PrometheusCRDs
	}
	return ""
}

// lackingSetUp returns what a target installs or builds and the config does not, after adding what it can.
func (p *project) lackingSetUp(s *suite, t *target) (lacking []string) {
	for _, step := range t.setUp() {
		isOurs := func(i *installation) bool {
			return i != nil && slices.ContainsFunc(i.Resources, func(name string) bool { return within(name, step) })
		}
		switch addon := addonInstalledBy(step); {
		case isOurs(p.Overlay), isOurs(p.Chart), isOurs(p.CRDs), step == path.Join(p.home, "config/crd"), step == path.Join(p.home, defaultOverlay):
		case addon != "":
			if len(s.Deploys) > 0 || !slices.Contains(p.Needs, addon) {
				s.Components = add(s.Components, addon)
			}
		case !slices.Contains(t.clusters(), step):
			lacking = append(lacking, strings.ReplaceAll(step, script.Unknown, "..."))
		case p.has(step) && len(p.Suites) == 1 && !specialCluster.MatchString(p.read(step)):
			p.KindConfig = step
			p.found("cluster: %s, which %s uses", step, t)
		case p.has(step):
			p.leaveToUser("%s makes its cluster from %s, which may have machine-specific settings. If the tests need that file, set clusters.main.kindConfig to it.", t, step)
		}
	}
	for _, b := range t.builds() {
		if p.has(b.File) && !slices.ContainsFunc(p.Images, func(i *image) bool { return i.Dockerfile != nil && i.Dockerfile.File == b.File }) {
			lacking = add(lacking, b.File)
		}
	}
	return lacking
}

var kuttlFile = regexp.MustCompile(`^kuttl-test.*\.ya?ml$`)

func (p *project) explainNoSuite() {
	dirs := where([]string{"test/e2e", "tests/e2e", "e2e"}, func(dir string) bool { return p.has(path.Join(p.home, dir)) })
	switch kuttl := p.named(kuttlFile); {
	case len(kuttl) > 0:
		p.leaveToUser("%s is for KUTTL. Add a suite whose command runs kubectl kuttl test.", kuttl[0])
	case len(dirs) == 0:
		p.leaveToUser("No end-to-end tests were found, and the smoke suite cannot tell whether the operator does its job. Add a suite that runs tests of your own.")
	default:
		p.leaveToUser("%s has no Go or Chainsaw tests that use a cluster. Add a suite whose command runs the tests there.", path.Join(p.home, dirs[0]))
	}
}

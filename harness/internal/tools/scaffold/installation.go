package scaffold

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/kustomize"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

const defaultOverlay = "config/default"

// installation is a way to install the operator, rendered as a run will, so that names and images are the final ones.
type installation struct {
	// Resources are kustomizations and manifests, or else one chart.
	Resources []string
	Release   helm.Release
	// Keys are the chart's values that take each image.
	Keys map[string]config.ImageKeys

	objects       []*unstructured.Unstructured
	substitutions []report.Substitution
	// containers are those of its workloads, the likeliest to be the controller first.
	containers []*container
}

func (i *installation) String() string { return strings.Join(i.Resources, ", ") }

func (i *installation) hasCRDs() bool {
	return slices.ContainsFunc(i.objects, func(object *unstructured.Unstructured) bool { return resource.KindOf(object) == resource.CRD })
}

// installed is the installation that a run uses unless it is told otherwise.
func (p *project) installed() *installation { return cmp.Or(p.Overlay, p.Chart) }

func (p *project) installations() []*installation {
	return where([]*installation{p.Overlay, p.Chart}, func(i *installation) bool { return i != nil })
}

var (
	kustomizationFile = regexp.MustCompile(`^[kK]ustomization(\.ya?ml)?$`)
	manifestFile      = regexp.MustCompile(`\.ya?ml$`)
	deploymentLine    = regexp.MustCompile(`(?m)^kind: "?Deployment"?\s*$`)
	crdLine           = regexp.MustCompile(`(?m)^kind: "?CustomResourceDefinition"?\s*$`)
	deployTarget      = regexp.MustCompile(`^(deploy|install)([-_](operator|controller|kind|local))?$`)
)

// search is the state of the look for an installation.
type search struct {
	*project
	// failure is the first error of a rendering, and seen says what else was looked at in vain.
	failure error
	seen    []string
}

// findInstallation prefers what the project itself deploys, for its tests or otherwise, to a guess by names.
func (p *project) findInstallation(ctx context.Context) error {
	s := &search{project: p}
	deploying := p.targetsLike(deployTarget)
	rank(deploying, func(t *target) int { return points(1, t.name == "deploy") })
	deploying = slices.Insert(deploying, 0, p.mainTests())
	s.findOverlay(ctx, deploying)
	var releases []release
	for _, t := range deploying {
		releases = append(releases, where(t.releases(), func(r release) bool { return r.local && p.has(path.Join(r.chart, "Chart.yaml")) })...)
	}
	if p.Overlay == nil && len(releases) == 0 {
		s.guess(ctx, s.kustomizations())
	}
	if s.findChart(ctx, releases); p.installed() == nil {
		s.guess(ctx, s.plainManifests())
	}
	return s.conclude()
}

// findOverlay takes the first that a target applies, unless that is a part and the usual one is whole.
func (s *search) findOverlay(ctx context.Context, deploying []*target) {
	var why string
	for _, t := range deploying {
		if paths, _ := t.applied(); s.Overlay == nil {
			s.Overlay, why = s.renderApplied(ctx, where(paths, s.has)), ", which "+t.String()+" applies"
		}
	}
	if dir := path.Join(s.home, defaultOverlay); s.isKustomization(dir) && (s.Overlay == nil || !s.Overlay.hasCRDs()) {
		if usual := s.render(ctx, dir); usual != nil && (s.Overlay == nil || usual.hasCRDs()) {
			s.Overlay, why = usual, ""
		}
	}
	if s.Overlay != nil {
		s.found("manifests: %s%s", some(s.Overlay.Resources), why)
	}
}

func (s *search) conclude() error {
	switch {
	case s.installed() != nil && s.failure != nil:
		s.leaveToUser("Another chart or kustomization may install the operator, but it does not render. To test it, put it under components.operator. The error: %v %.200s",
			s.failure, fault.Explain(s.failure).Evidence)
	case s.failure != nil:
		if explained := fault.Explain(s.failure); explained.Blame == fault.BlameChange {
			return explained.WithFix("If the manifests are generated, generate them first, as with make manifests.")
		}
		return s.failure
	case s.installed() == nil && len(s.seen) > 0:
		return s.notUnderstood("%s has no Deployment", some(s.seen))
	case s.installed() == nil:
		return s.notUnderstood("it has no kustomization, chart or manifest with a Deployment")
	}
	s.checkController()
	return nil
}

func (r *repository) isKustomization(dir string) bool {
	return len(r.filesIn(dir, kustomizationFile)) > 0
}

// renderResources takes a folder with no kustomization for the manifests in it, as kubectl apply does.
func (p *project) renderResources(ctx context.Context, resources ...string) (*installation, error) {
	next := &installation{}
	var spec config.Kustomize
	for _, name := range resources {
		if files := p.filesIn(name, manifestFile); len(files) > 0 && !p.isKustomization(name) {
			next.Resources = add(next.Resources, files...)
		} else {
			next.Resources = add(next.Resources, name)
		}
	}
	for _, name := range next.Resources {
		spec.Resources = append(spec.Resources, asPath(name))
	}
	rendered, err := kustomize.Render(ctx, p.workspace, spec, p.offline)
	if err != nil {
		return nil, err
	}
	next.substitutions = rendered.Substitutions
	return next, p.take(next, rendered.Objects)
}

// render returns nil unless the resources render and have a Deployment.
func (s *search) render(ctx context.Context, resources ...string) *installation {
	next, err := s.renderResources(ctx, resources...)
	return s.judge(next, err)
}

func (s *search) judge(next *installation, err error) *installation {
	switch {
	case err != nil:
		s.failure = cmp.Or(s.failure, err)
	case next.controller() == nil:
		s.seen = add(s.seen, next.String())
	default:
		return next
	}
	return nil
}

// renderApplied picks the operator among the things that a target applies, and adds those that only prepare for it.
func (s *search) renderApplied(ctx context.Context, paths []string) (best *installation) {
	var preparing []string
	for _, name := range paths {
		next, err := s.renderResources(ctx, name)
		switch {
		case err == nil && len(next.containers) == 0 && !aside.MatchString(name) && best == nil:
			preparing = append(preparing, name)
		// A test's own manifests hold the operator only if they hold its CRDs.
		case err == nil && aside.MatchString(name) && !next.hasCRDs(), err != nil && aside.MatchString(name):
		case s.judge(next, err) != nil && (best == nil || s.likelihood(next.controller()) > s.likelihood(best.controller())):
			best = next
		}
	}
	if best == nil {
		return nil
	}
	for _, name := range slices.Backward(preparing) {
		// Kustomize refuses an object that is there twice.
		if more, err := s.renderResources(ctx, slices.Concat([]string{name}, best.Resources)...); err == nil {
			best = more
		}
	}
	return best
}

// guess takes the first of the candidates that has a Deployment and CRDs, or else the first with a Deployment.
func (s *search) guess(ctx context.Context, candidates [][]string) {
	const tried = 12
	var fit []*installation
	quiet := &search{project: s.project}
	for _, resources := range candidates[:min(tried, len(candidates))] {
		if next := quiet.render(ctx, resources...); next != nil {
			fit = append(fit, next)
		}
	}
	rank(fit, func(i *installation) int { return points(1, i.hasCRDs()) })
	// What did not render matters only if nothing whole did.
	if len(fit) == 0 || !fit[0].hasCRDs() {
		s.failure = cmp.Or(s.failure, quiet.failure)
	}
	if s.seen = add(s.seen, quiet.seen...); len(fit) == 0 {
		return
	}
	s.Overlay = fit[0]
	s.found("manifests: %s", some(s.Overlay.Resources))
	var others []string
	for _, other := range fit[1:] {
		if other.hasCRDs() == s.Overlay.hasCRDs() {
			others = append(others, other.Resources[0])
		}
	}
	if len(others) > 0 {
		s.leaveToUser("The config installs %s, which was chosen by its name. The operator is also in %s. Check components.operator.kustomize.resources.", some(s.Overlay.Resources), some(others))
	}
}

var (
	plainVariant   = regexp.MustCompile(`default|standalone|install|release`)
	specialVariant = regexp.MustCompile(`openshift|dev|debug|ha$|namespace|webhook|rbac|crd|prometheus|monitor|cert`)
)

func (s *search) byName(name string) int {
	base := path.Base(name)
	return points(100, within(name, s.home)) + points(40, plainVariant.MatchString(base)) + points(10, plainVariant.MatchString(path.Dir(name))) +
		points(10, operatorWord.MatchString(base)) - points(30, specialVariant.MatchString(base)) - 2*strings.Count(name, "/") - len(base)/4
}

func (s *search) kustomizations() (candidates [][]string) {
	dirs := where(s.dirsWith(kustomizationFile), func(dir string) bool { return !aside.MatchString(dir) && !s.isInChart(dir) })
	rank(dirs, s.byName)
	for _, dir := range dirs {
		candidates = append(candidates, []string{dir})
	}
	return candidates
}

// plainManifests returns each file that has both a Deployment and CRDs, and the folder of any other with a Deployment.
func (s *search) plainManifests() (candidates [][]string) {
	files := where(s.named(manifestFile), func(name string) bool {
		return !aside.MatchString(name) && !s.isInChart(name) && !s.isKustomization(path.Dir(name)) && deploymentLine.MatchString(s.read(name))
	})
	rank(files, s.byName)
	for _, name := range files {
		if dir := path.Dir(name); dir != "." && !crdLine.MatchString(s.read(name)) {
			candidates = append(candidates, []string{dir})
		}
		candidates = append(candidates, []string{name})
	}
	return candidates
}

// findCRDs looks for the definitions that some projects install in a step of their own.
func (p *project) findCRDs(ctx context.Context) {
	if p.installed().hasCRDs() {
		return
	}
	dirs := where(p.dirsWith(manifestFile), func(dir string) bool {
		return strings.Contains(strings.ToLower(dir), "crd") && !aside.MatchString(dir) && !strings.Contains(dir, "templates") &&
			(p.isKustomization(dir) || crdLine.MatchString(p.textOf(dir, manifestFile)))
	})
	rank(dirs, func(dir string) int { return points(1, within(dir, p.home)) })
	for _, dir := range dirs {
		if next, err := p.renderResources(ctx, dir); err == nil && next.hasCRDs() && len(next.containers) == 0 {
			p.CRDs, p.Needs = next, append(p.Needs, "crds")
			p.leaveToUser("%s has no CRDs, so those in %s are installed first. Remove the component crds if the operator installs its own.", p.installed(), dir)
			return
		}
	}
}

// asPath keeps a file whose name has a colon from being read as one with a prefix.
func asPath(name string) config.Path {
	if strings.Contains(name, ":") {
		name = "./" + name
	}
	return config.Path(name)
}

package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/script"
)

var chartFile = regexp.MustCompile(`^Chart\.yaml$`)

// isInChart reports whether a path is below a chart's folder.
func (r *repository) isInChart(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if r.has(path.Join(dir, "Chart.yaml")) {
			return true
		}
	}
	return false
}

// findChart picks the operator's chart: one that the project installs, or else the likeliest by its name and image.
func (s *search) findChart(ctx context.Context, installed []release) {
	const tried = 10
	dirs := where(s.dirsWith(chartFile), func(dir string) bool { return !aside.MatchString(dir) && !s.isInChart(dir) })
	releaseOf := map[string]release{}
	for _, r := range slices.Backward(installed) {
		dirs, releaseOf[r.chart] = add(dirs, r.chart), r
	}
	byName := func(dir string) int {
		return points(8, releaseOf[dir].local) + points(3, path.Base(dir) == s.Name) + points(2, operatorWord.MatchString(path.Base(dir))) +
			points(1, strings.Contains(path.Base(dir), s.Name)) - points(4, strings.Contains(path.Base(dir), "crd"))
	}
	rank(dirs, byName)
	var charts []*installation
	for i, dir := range dirs[:min(tried, len(dirs))] {
		// Only the likeliest is worth a word if it does not render.
		if next, err := s.renderChart(ctx, dir, releaseOf[dir]); (err == nil || i == 0) && s.judge(next, err) != nil {
			charts = append(charts, next)
		}
	}
	scores := rank(charts, func(chart *installation) int {
		return byName(chart.String()) + points(6, s.Overlay != nil && sameName(chart.controller().Image, s.Overlay.controller().Image))
	})
	if len(charts) == 0 || s.Overlay != nil && scores[charts[0]] <= 0 && len(dirs) > 1 {
		return
	}
	s.Chart = charts[0]
	if len(charts) > 1 && scores[charts[1]] == scores[s.Chart] {
		s.leaveToUser("The operator's chart is assumed to be %s, but it could be %s. Check components.operator.helm.", s.Chart, charts[1])
	}
}

// sameName reports whether two references differ at most in their registry, owner and tag.
func sameName(a, b string) bool {
	return repositoryOf(a) != "" && path.Base(repositoryOf(a)) == path.Base(repositoryOf(b))
}

// renderChart names the release so that the controller is where the overlay has it, if any name does that.
func (p *project) renderChart(ctx context.Context, dir string, installed release) (first *installation, err error) {
	chart, err := helm.Load(ctx, p.workspace, asPath(dir), p.offline)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	names, namespace := []string{chart.Name, p.Name}, p.Name+"-system"
	if installed.local && script.Known(installed.name+installed.namespace) {
		names, namespace = slices.Insert(names, 0, installed.name), cmp.Or(installed.namespace, namespace)
	}
	if p.Overlay != nil {
		owner := p.Overlay.controller().owner
		names, namespace = append(names, strings.TrimSuffix(owner.Name, "-controller-manager")), cmp.Or(owner.Namespace, "default")
	}
	for _, name := range add(nil, names...) {
		next := &installation{Resources: []string{dir}, substitutions: chart.Substitutions, Release: helm.Release{
			Chart: chart, Name: asName(fmt.Sprintf("%.53s", name)), Namespace: namespace, Kubernetes: config.DefaultKubernetes,
		}}
		if err := p.expandChart(ctx, next, nil); err != nil {
			if next.Release.Values = missingTags(chart); p.expandChart(ctx, next, nil) != nil {
				return nil, fmt.Errorf("%s: %w", dir, err)
			}
		}
		if p.Overlay == nil || next.controller() == nil || next.controller().Workload() == p.Overlay.controller().Workload() {
			return next, nil
		}
		first = cmp.Or(first, next)
	}
	return first, nil
}

// missingTags returns values for the tags that a chart leaves to its user. A run gives its own.
func missingTags(chart *helm.Chart) (values map[string]any) {
	defaults, _ := chart.Defaults()
	for _, keys := range candidateKeys(defaults) {
		if value, declared := defaults[keys.Tag]; declared && (value == "" || value == nil) {
			values = helm.Merge(values, valueAt(keys.Tag, "latest"))
		}
	}
	return values
}

func valueAt(key, value string) map[string]any {
	return helm.Setting{Path: strings.Split(key, "."), Value: value}.Values()
}

func (p *project) expandChart(ctx context.Context, chart *installation, values map[string]any) error {
	release := chart.Release
	release.Values = helm.Merge(release.Values, values)
	objects, _, err := release.Render(ctx)
	if err != nil {
		return err
	}
	return p.take(chart, objects)
}

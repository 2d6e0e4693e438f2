package scaffold

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

func (c *container) place() string { return c.owner.ID() + " " + c.Name }

// places maps each place where a workload runs or is passed an image to the reference there.
func (i *installation) places() map[string]string {
	places := map[string]string{}
	for _, c := range i.containers {
		places[c.place()] = c.Image
		for _, passed := range resource.PassedImages(c.Container) {
			places[c.place()+" "+passed.Name] = passed.Reference
		}
	}
	return places
}

// fitChart finds the values that take the run's images. Beside an overlay, it drops a chart that cannot take them all.
func (p *project) fitChart(ctx context.Context) {
	chart := p.Chart
	if chart == nil {
		return
	}
	reach, places := p.probeValues(ctx), chart.places()
	rank(reach, func(r *keysReach) int { return points(1, slices.Contains(r.places, chart.controller().place())) })
	own := where(p.Images, func(i *image) bool { return i.Reference == "" })
	keys := map[*image][]config.ImageKeys{}
	var unreached []string
	for _, image := range own {
		if keys[image] = covering(reach, p.placesOf(image, places)); keys[image] == nil {
			unreached = append(unreached, image.Name)
		}
	}
	switch {
	case p.Overlay == nil:
		for _, operand := range where(p.Images, func(i *image) bool { return i.Reference != "" }) {
			p.leaveToUser("The chart gives the controller the image %s, which the nodes will pull. To load it in advance, or to run offline, add it to a suite's preload.", operand.Reference)
		}
		if p.Images = own; len(unreached) > 0 {
			p.leaveToUser("In the chart %s, no values were found that replace every use of the image %s. List the keys under components.operator.helm.images.", chart, some(unreached))
		}
	case len(unreached) > 0:
		p.Chart = nil
		p.leaveToUser("The chart %s is left out, because no values were found that replace every use of the image %s. To test it, add components.operator.helm.", chart, some(unreached))
		return
	case chart.controller().Workload() != p.Controller().Workload():
		p.leaveToUser("With --install helm the controller is %s. To test the chart, set the smoke suite's params.controller to that.", chart.controller().Workload())
	}
	p.found("chart: %s", chart)
	chart.Keys = map[string]config.ImageKeys{}
	for _, image := range own {
		for _, place := range p.placesOf(image, places) {
			image.Replaces = where(add(image.Replaces, repositoryOf(places[place])), func(name string) bool { return name != "" })
		}
		for n, set := range keys[image] {
			if n > 0 {
				image = p.addTwin(image, cmp.Or(set.Repository, set.Reference))
			}
			chart.Keys[image.Name] = set
		}
	}
}

// addTwin repeats an image for a further set of a chart's values, since each image has one.
func (p *project) addTwin(original *image, key string) *image {
	part, _, _ := strings.Cut(key, ".")
	twin := p.addImage(part, "")
	twin.Go, twin.OfflineGo, twin.Dockerfile, twin.InComponent = original.Go, original.OfflineGo, original.Dockerfile, false
	twin.Comment = "The same image again, for the chart's " + key + "."
	return twin
}

// placesOf returns where the chart uses one of the project's images, which it may have in another registry.
func (p *project) placesOf(i *image, places map[string]string) []string {
	return where(slices.Sorted(maps.Keys(places)), func(place string) bool {
		ref := places[place]
		isController := i == p.Images[0] && repositoryOf(ref) == repositoryOf(p.Chart.controller().Image)
		return isController || slices.ContainsFunc(i.Replaces, func(name string) bool { return sameName(name, ref) })
	})
}

// covering returns sets of keys that between them reach all the places and no other, or nil.
func covering(reach []*keysReach, places []string) (keys []config.ImageKeys) {
	left := places
	for _, r := range reach {
		rest := where(left, func(place string) bool { return !slices.Contains(r.places, place) })
		if len(rest) < len(left) && len(add(slices.Clone(places), r.places...)) == len(places) {
			keys, left = append(keys, r.keys), rest
		}
	}
	if len(left) > 0 {
		return nil
	}
	return keys
}

// keysReach is a set of a chart's values, and the places that take an image from them.
type keysReach struct {
	keys   config.ImageKeys
	places []string
}

// probeValues renders the chart with a made-up image in each set of keys that might take one.
func (p *project) probeValues(ctx context.Context) (reach []*keysReach) {
	const registry, repository, tag = "registry.invalid", "probe/image", "t1"
	const whole, tried = registry + "/" + repository + ":" + tag, 60
	defaults, _ := p.Chart.Release.Chart.Defaults()
	candidates := candidateKeys(defaults)
	for _, keys := range candidates[:min(tried, len(candidates))] {
		settings := map[string]string{keys.Reference: whole, keys.Repository: registry + "/" + repository, keys.Tag: tag}
		if keys.Registry != "" {
			settings[keys.Registry], settings[keys.Repository] = registry, repository
		}
		delete(settings, "")
		var values map[string]any
		for key, value := range settings {
			values = helm.Merge(values, valueAt(key, value))
		}
		probed := &installation{Release: p.Chart.Release}
		if p.expandChart(ctx, probed, values) != nil {
			continue
		}
		places := probed.places()
		maps.DeleteFunc(places, func(_, ref string) bool { return ref != whole })
		reach = append(reach, &keysReach{keys, slices.Collect(maps.Keys(places))})
	}
	return reach
}

var repositoryKey = regexp.MustCompile(`(?i)(image[^.]*\.(name|repo)|repository|image(name|repo)?)$`)

// candidateKeys returns the usual ways to spell an image in values, for the keys that the chart has.
func candidateKeys(defaults map[string]any) (all []config.ImageKeys) {
	declared := func(keys ...string) string {
		return cmp.Or(where(keys, func(key string) bool { _, ok := defaults[key]; return ok })...)
	}
	names := where(slices.Sorted(maps.Keys(defaults)), repositoryKey.MatchString)
	rank(names, func(key string) int { return points(2, operatorWord.MatchString(key)) - strings.Count(key, ".") })
	for _, key := range names {
		if _, isText := defaults[key].(string); !isText {
			continue
		}
		parent := key[:strings.LastIndexByte(key, '.')+1]
		policy := declared(parent+"pullPolicy", parent+"imagePullPolicy")
		split := config.ImageKeys{
			Repository: key, Tag: cmp.Or(declared(parent+"tag", key+"Tag", parent+"imageTag", parent+"version"), parent+"tag"), PullPolicy: policy,
		}
		if registry := declared(parent+"registry", parent+"defaultRegistry", parent+"imageRegistry", "imageRegistry", "global.imageRegistry", "global.image.registry"); registry != "" {
			all = append(all, config.ImageKeys{Registry: registry, Repository: key, Tag: split.Tag, PullPolicy: policy})
		}
		all = append(all, split, config.ImageKeys{Reference: key, PullPolicy: policy})
	}
	return all
}

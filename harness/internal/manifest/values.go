package manifest

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// imageKey matches the keys of values that are about an image.
var imageKey = regexp.MustCompile(`(?i:image|(^|\.)(img|tag|repo|repository|registry|digest|pullPolicy)($|\.))|[a-z](Tag|Repository|Registry)$`)

// TakesUserValues says that a component's chart is in the code under test.
func TakesUserValues(component config.Component) bool {
	return component.Helm != nil && !strings.Contains(string(component.Helm.Chart), ":")
}

// userValues returns the user's values over base, if they are for the request's chart.
func userValues(request Request, base map[string]any) (map[string]any, error) {
	if !TakesUserValues(request.Workspace.Config.Components[request.Component]) {
		return base, nil
	}
	return request.Values.Over(base)
}

// ConfigValues returns a chart's values as the config alone gives them.
func ConfigValues(spec *config.Helm) map[string]any {
	layers := []map[string]any{spec.Values}
	for _, more := range spec.MoreValues {
		layers = append(layers, more.Values)
	}
	return helm.Merge(layers...)
}

// chartValues returns the config's values, then the user's, then the run's images. With asWritten,
// it leaves the chart its own pull policies.
func chartValues(request Request, asWritten bool) (map[string]any, error) {
	spec := request.Workspace.Config.Components[request.Component].Helm
	values := ConfigValues(spec)
	for name, image := range request.Images {
		fillIn(values, name, image)
		if key := spec.Images[name].PullPolicy; key != "" && !asWritten {
			values = helm.Merge(values, valueAt(key, image.pullPolicy()))
		}
	}
	if match := placeholder.FindStringSubmatch(fmt.Sprint(values)); match != nil {
		return nil, fault.Usage("its Helm values refer to %s, an image that this run does not use", match[0]).
			WithFix("Add it to the component's images, or set it through helm.images.")
	}
	values, err := userValues(request, values)
	if err != nil {
		return nil, err
	}
	for name, image := range request.Images {
		for key, value := range imageValues(spec.Images[name], image) {
			values = helm.Merge(values, valueAt(key, value))
		}
	}
	return values, nil
}

func valueAt(key, value string) map[string]any {
	return helm.Setting{Path: strings.Split(key, "."), Value: value}.Values()
}

// imageValues returns the parts of an image's reference, by the keys that take them.
func imageValues(keys config.ImageKeys, image Image) map[string]string {
	values := map[string]string{keys.Reference: image.Reference}
	if named, err := reference.ParseDockerRef(image.Reference); err == nil {
		values[keys.Repository] = named.Name()
		if keys.Registry != "" {
			values[keys.Registry], values[keys.Repository] = reference.Domain(named), reference.Path(named)
		}
		values[keys.Tag] = strings.TrimPrefix(named.String(), named.Name()+":")
	}
	delete(values, "")
	return values
}

// checkUserValues refuses a setting about an image that would have no effect, and notes any other
// that the chart neither declares nor reads.
func checkUserValues(ctx context.Context, request Request, release helm.Release) error {
	user, err := userValues(request, nil)
	if err != nil || len(user) == 0 {
		return err
	}
	defaults, err := release.Chart.Defaults()
	if err != nil {
		return err
	}
	keys := request.Workspace.Config.Components[request.Component].Helm.Images
	var doubtful []helm.Setting
	for _, setting := range helm.Settings(user) {
		// A values file often starts as a copy of the chart's own.
		if setting.IsDefault(defaults) {
			continue
		}
		for name, image := range request.Images {
			for key := range imageValues(keys[name], image) {
				if strings.HasPrefix(key+".", setting.Key()+".") {
					return fault.Usage("the value %s would have no effect: Trainyard sets that key to this run's image %s", setting.Key(), name).
						WithFix("To test another image, use --image %s=REF.", name)
				}
			}
		}
		if _, declared := defaults[setting.Key()]; !declared || imageKey.MatchString(setting.Key()) {
			doubtful = append(doubtful, setting)
		}
	}
	ignored, err := release.Ignored(ctx, doubtful)
	for _, setting := range ignored {
		if !imageKey.MatchString(setting.Key()) {
			if !release.AwaitsCluster {
				progress.Note(ctx, "the value %s has no effect on chart %s", setting.Key(), release.Chart.Name)
			}
			continue
		}
		known := slices.DeleteFunc(slices.Sorted(maps.Keys(defaults)), func(key string) bool { return !imageKey.MatchString(key) })
		return release.Doubt(fault.Usage("the value %s has no effect on chart %s, so it would not change any pod's image", setting.Key(), release.Chart.Name).
			WithEvidence("The chart's keys for images:\n" + strings.Join(known, "\n")).
			WithFix("Correct the key, or turn on the part of the chart that reads it."))
	}
	return err
}

// ReleaseAsWritten returns the release without the pull policies that the run puts into its values.
func (m *Set) ReleaseAsWritten() (_ helm.Release, err error) {
	release := *m.Release
	release.Values, err = chartValues(m.Request, true)
	return release, err
}

package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strings"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

const (
	samplesDir = "config/samples"
	// maxSamples keeps the smoke suite short: it takes them one after another, some seconds each.
	maxSamples = 12
)

// sample is a file of objects, the first of the operator's own being of this kind.
type sample struct {
	file string
	kind schema.GroupVersionKind
}

// findSamples lists the samples that can be created as they are.
func (p *project) findSamples() {
	dir := path.Join(p.home, samplesDir)
	isSample := func(file string) bool { return within(file, dir) && !kustomizationFile.MatchString(path.Base(file)) }
	files := where(p.filesIn(dir, manifestFile), isSample)
	if len(files) == 0 {
		files = where(p.named(manifestFile), isSample)
	}
	var usable []sample
	var unusable []string
	for _, file := range files {
		if next, ok := p.readSample(file); ok {
			usable = append(usable, next)
		} else {
			unusable = append(unusable, path.Base(file))
		}
	}
	if len(usable) > maxSamples {
		p.leaveToUser("Of the %d samples in %s, the smoke suite uses only the simplest of each kind. To use them all, set its params.samples to %q.", len(files), dir, dir+"/*.yaml")
		usable = plainestOfEachKind(usable)
	} else if len(unusable) > 0 {
		p.leaveToUser("The smoke suite leaves out samples that have an empty spec, need other kinds or the operator's namespace, or cannot be read: %s. Add them to its samples once they can be created.", some(unusable))
	}
	for _, next := range usable {
		p.Samples = append(p.Samples, literalPattern.Replace(next.file))
	}
	switch {
	case len(usable) == 0:
		p.leaveToUser("No usable sample was found in %s, so the smoke suite tests only that the controller starts. Under its params.samples, list manifests of your custom resources%s.",
			dir, p.suggestExample())
	case len(usable) > 1 && len(usable) == len(files) && !slices.ContainsFunc(files, func(file string) bool { return path.Ext(file) != ".yaml" || path.Dir(file) != dir }):
		p.Samples = []string{literalPattern.Replace(dir) + "/*.yaml"}
	}
}

var examplesDir = regexp.MustCompile(`(^|/)(examples?|samples)/`)

// suggestExample names one of the examples. They are not taken unasked, since many need more than the operator.
func (p *project) suggestExample() string {
	const tried = 40
	files := where(p.named(manifestFile), examplesDir.MatchString)
	rank(files, func(file string) int {
		return points(100, plainSample.MatchString(examplesDir.ReplaceAllString(file, ""))) - len(file)
	})
	for _, file := range files[:min(tried, len(files))] {
		if _, usable := p.readSample(file); usable {
			return ", such as " + file
		}
	}
	return ""
}

// literalPattern makes a glob that matches only the text itself.
var literalPattern = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`)

var plainSample = regexp.MustCompile(`sample|simple|basic|minimal|default`)

func plainestOfEachKind(samples []sample) (chosen []sample) {
	rank(samples, func(s sample) int { return points(100, plainSample.MatchString(path.Base(s.file))) - len(s.file) })
	for _, next := range samples {
		if !slices.ContainsFunc(chosen, func(other sample) bool { return other.kind == next.kind }) {
			chosen = append(chosen, next)
		}
	}
	slices.SortFunc(chosen, func(a, b sample) int { return strings.Compare(a.file, b.file) })
	return chosen
}

// readSample accepts a file that has an object of the operator's, and none that the cluster would not know.
func (p *project) readSample(file string) (_ sample, usable bool) {
	next := sample{file: file}
	objects, err := ssautils.ReadObjects(strings.NewReader(p.read(file)))
	for _, object := range slices.Backward(objects) {
		// Kubebuilder's sample has a spec that holds only a comment.
		spec, written := object.Object["spec"]
		switch kind := object.GroupVersionKind(); {
		case written && spec == nil, !isBuiltIn(kind.Group) && !p.serves(kind):
			return next, false
		// The smoke suite would move it to a namespace of its own, where the operator may refuse it.
		case object.GetNamespace() == p.Controller().owner.Namespace && !slices.Contains([]string{"", "default"}, object.GetNamespace()):
			return next, false
		case !isBuiltIn(kind.Group):
			next.kind = kind
		}
	}
	return next, err == nil && !next.kind.Empty()
}

func (p *project) serves(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(p.definitions(), func(crd *unstructured.Unstructured) bool {
		stored, _ := resource.StoredKind(crd)
		return stored.GroupKind() == kind.GroupKind() && slices.ContainsFunc(resource.MapsIn(resource.MapAt(crd.Object, "spec")["versions"]),
			func(version map[string]any) bool {
				return version["name"] == kind.Version && version["served"] != false
			})
	})
}

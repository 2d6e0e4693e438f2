package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// patch is a JSON patch that gives a container one image. A run that lacks the image leaves it out.
type patch struct {
	Target     resource.Ref
	Operations []operation
}

type operation struct {
	Op, Path string
	Value    any
}

// patch adds operations whose paths start at a container. A chart takes images through its values instead.
func (p *project) patch(c *container, operations ...operation) {
	if p.Overlay == nil {
		return
	}
	pod := "/spec/template/spec"
	switch c.owner.Kind {
	case "CronJob":
		pod = "/spec/jobTemplate" + pod
	case "Pod":
		pod = "/spec"
	}
	for i := range operations {
		operations[i].Path = fmt.Sprintf("%s/%s/%d%s", pod, c.list, c.index, operations[i].Path)
	}
	p.Patches = append(p.Patches, patch{c.owner, operations})
}

// findOperands looks for the images that the controller is told to start.
func (p *project) findOperands() {
	for _, c := range p.installed().containers {
		if p.imageFor(repositoryOf(c.Image)) == nil && c != p.Controller() {
			continue
		}
		for _, passed := range resource.PassedImages(c.Container) {
			operand := p.operand(passed.Reference)
			p.found("operand %s: %s, in %s of %s", operand.Name, passed.Reference, passed, c.owner.Name)
			p.patch(c, replacing(c, passed, operand)...)
		}
	}
	p.findOperandsOfTests()
	p.findOperandsInConfigMaps()
}

// operand returns the config's image for a reference, after adding it if need be.
func (p *project) operand(ref string) *image {
	repository := repositoryOf(ref)
	if known := cmp.Or(append(where(p.Images, func(i *image) bool { return i.Reference == ref }), p.imageFor(repository))...); known != nil {
		return known
	}
	build := p.buildOf(p.builds, repository)
	switch build {
	case nil:
		next := p.addImage(path.Base(repository), "")
		next.Reference, next.InComponent = ref, false
		return next
	case p.Images[0].Dockerfile:
		p.Images[0].Replaces = add(p.Images[0].Replaces, repository)
		return p.Images[0]
	}
	next := p.addImage(path.Base(repository), repository)
	p.chooseRecipe(next, build, &container{})
	return next
}

// replacing tests the place first. So a change to the manifests fails the run, and is not patched over.
func replacing(c *container, passed resource.PassedImage, operand *image) []operation {
	at := fmt.Sprintf("/%s/%d", passed.Field, passed.Index)
	if passed.Field == "env" {
		operations := []operation{{"test", at + "/name", passed.Name}, {"replace", at + "/value", operand.placeholder()}}
		if operand.Reference != "" {
			return slices.Insert(operations, 1, operation{"test", at + "/value", passed.Reference})
		}
		return operations
	}
	word := map[string][]string{"args": c.Args, "command": c.Command}[passed.Field][passed.Index]
	return []operation{{"test", at, word}, {"replace", at, strings.TrimSuffix(word, passed.Reference) + operand.placeholder()}}
}

var imageFlag = regexp.MustCompile(`(--[\w-]*image[\w-]*)=([^\s"',\]]+)`)

// findOperandsOfTests looks for flags by which the project's own set-up gives the controller an image that it has built.
func (p *project) findOperandsOfTests() {
	c := p.Controller()
	seen := slices.Concat(c.Command, c.Args)
	for _, command := range p.mainTests().commands {
		if tool, _ := command.Tool(); !slices.Contains([]string{"make", "kustomize", "kubectl", "yq", "sed"}, tool) || p.Overlay == nil {
			continue
		}
		for _, found := range imageFlag.FindAllStringSubmatch(strings.Join(command.Args, " "), -1) {
			flag, repository := found[1], taggedRepository(found[2])
			isSet := slices.ContainsFunc(seen, func(word string) bool { return strings.HasPrefix(word, flag) })
			if build := p.buildOf(p.builds, repository); isSet || build == nil || build == p.Images[0].Dockerfile || len(c.Args) == 0 {
				continue
			}
			operand := p.operand(repository)
			seen = append(seen, flag)
			p.found("operand %s: in the argument %s, which the set-up of %s adds", operand.Name, flag, p.mainTests())
			p.patch(c, operation{"add", "/args/-", flag + "=" + operand.placeholder()})
		}
	}
}

var fullReference = regexp.MustCompile(`\b[a-z0-9.-]+(/[a-z0-9._-]+)+:\w[\w.-]*`)

// findOperandsInConfigMaps patches a key whose whole value is one of the project's images. Of those
// inside a longer text it only tells, since a patch would have to repeat all of that.
func (p *project) findOperandsInConfigMaps() {
	owner := path.Dir(repositoryOf(p.Controller().Image))
	isOwn := func(name string) bool {
		return name != "" && (p.imageFor(name) != nil || p.buildOf(p.builds, name) != nil)
	}
	for _, object := range where(p.installed().objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "ConfigMap" }) {
		data, _, _ := unstructured.NestedStringMap(object.Object, "data")
		var inText []string
		for _, key := range slices.Sorted(maps.Keys(data)) {
			passed := resource.PassedImages(corev1.Container{Image: p.Controller().Image, Env: []corev1.EnvVar{{Name: key, Value: data[key]}}})
			if len(passed) > 0 && isOwn(repositoryOf(data[key])) && p.Overlay != nil {
				operand, target := p.operand(data[key]), resource.RefTo(object)
				target.Name = generatedName.ReplaceAllString(target.Name, "-.*")
				p.found("operand %s: %s, in the key %s of ConfigMap %s", operand.Name, data[key], key, object.GetName())
				p.Patches = append(p.Patches, patch{target, []operation{{"test", "/data/" + key, data[key]}, {"replace", "/data/" + key, operand.placeholder()}}})
				continue
			}
			for _, ref := range fullReference.FindAllString(data[key], -1) {
				// A chart may have put the run's own image there.
				if name := repositoryOf(ref); (isOwn(name) || name != "" && path.Dir(name) == owner) && (p.Overlay != nil || p.imageFor(name) == nil) {
					inText = add(inText, name)
				}
			}
		}
		if len(inText) > 0 {
			p.leaveToUser("ConfigMap %s names the project's images %s. Pods will pull the published versions, so a change to them is not tested. "+
				"To test one, add it to images and write $(image:NAME) in a patch of the ConfigMap.", object.GetName(), some(inText))
		}
	}
}

// generatedName matches the hash of its content that kustomize adds to a ConfigMap's name.
var generatedName = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

package scaffold

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// maxWorkers is the most that init chooses.
const maxWorkers = 3

// container is one container of a workload in the manifests.
type container struct {
	corev1.Container
	owner resource.Ref
	// list is "containers" or "initContainers", and index its place there.
	list  string
	index int
	// replicas is 1 for a workload that does not say.
	replicas int64
}

// Workload is NAMESPACE/NAME.
func (c *container) Workload() string {
	return cmp.Or(c.owner.Namespace, "default") + "/" + c.owner.Name
}

// take gives an installation its objects.
func (p *project) take(i *installation, objects []*unstructured.Unstructured) error {
	i.objects = objects
	for _, object := range where(objects, resource.IsWorkload) {
		var pod corev1.PodSpec
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(resource.PodSpecOf(object), &pod); err != nil {
			return fault.Change("%s in %s: %w", resource.RefTo(object), i, err)
		}
		replicas, found, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		if !found {
			replicas = 1
		}
		for n, spec := range pod.Containers {
			i.containers = append(i.containers, &container{spec, resource.RefTo(object), "containers", n, replicas})
		}
		for n, spec := range pod.InitContainers {
			i.containers = append(i.containers, &container{spec, resource.RefTo(object), "initContainers", n, replicas})
		}
	}
	rank(i.containers, p.likelihood)
	return nil
}

var helperWord = regexp.MustCompile(`webhook|proxy|admission|metrics|\bui\b|dashboard|\bdb\b|api-?server|agent|exporter|cainjector|cert-?(gen|controller)`)

// likelihood goes by what a container, its program and its workload are called.
func (p *project) likelihood(c *container) int {
	if c.owner.Kind != "Deployment" || c.list != "containers" {
		return -100
	}
	role := strings.TrimPrefix(c.owner.Name, p.Name) + " " + c.Name
	return points(2, c.Name == "manager") + points(2, len(c.Command) > 0 && path.Base(c.Command[0]) == "manager") +
		points(2, strings.HasSuffix(c.owner.Name, "controller-manager")) + points(2, operatorWord.MatchString(role)) +
		points(1, c.owner.Name == p.Name || path.Base(repositoryOf(c.Image)) == p.Name) - points(3, helperWord.MatchString(role))
}

// controller returns nil if the installation has no Deployment.
func (i *installation) controller() *container {
	if len(i.containers) == 0 || i.containers[0].owner.Kind != "Deployment" {
		return nil
	}
	return i.containers[0]
}

// Controller is the container that the smoke suite watches.
func (p *project) Controller() *container { return p.installed().controller() }

// Workers is how many the operator's CPU requests need on a machine with two cores. Every node
// offers all of the machine's, and Kubernetes itself requests about one on the control plane.
func (p *project) Workers() int64 {
	var milliCPU int64
	for _, c := range where(p.installed().containers, func(c *container) bool { return c.list == "containers" }) {
		// With no request, the limit stands for it.
		milliCPU += c.replicas * cmp.Or(c.Resources.Requests.Cpu().MilliValue(), c.Resources.Limits.Cpu().MilliValue())
	}
	return min(maxWorkers, (milliCPU+999)/2000)
}

func (p *project) checkController() {
	all := p.installed().containers
	p.found("controller: container %s of Deployment %s", all[0].Name, all[0].Workload())
	if len(all) > 1 && p.likelihood(all[1]) == p.likelihood(all[0]) {
		p.leaveToUser("Container %s of %s is assumed to be the controller, but it could be %s of %s. Check images.controller and the smoke suite's params.controller.",
			all[0].Name, all[0].Workload(), all[1].Name, all[1].Workload())
	}
}

// repositoryOf returns an image's name as manifests write it, or "" if the text is no reference.
func repositoryOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return reference.FamiliarName(named)
}

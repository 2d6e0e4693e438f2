package monitor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// Image is an image that is on the nodes.
type Image struct {
	Reference, ID string
	// Pushed is the digest of its manifest, if the nodes pull it from a registry.
	Pushed string
}

// Images say what pods may run.
type Images struct {
	// Provided are keyed by their names in the config.
	Provided map[string]Image
	// Replaced maps each published repository that no pod may run to the image that replaces it.
	Replaced map[string]string
	// Own maps each repository that runs build into to the image's name.
	Own map[string]string
	// Installed names the images of components. An earlier run's pod may not run an older build of one.
	Installed []string
	// Owns says that every pod in a namespace is the run's.
	Owns func(namespace string) bool
}

// Expect makes the images those that the tests from now on must use. Controllers that an earlier
// disruption has stopped must run again, and any other workload that runs one of the images must
// stay up too, if it was there before the first tests or has come with a rollout since the last.
func (m *Monitor) Expect(ctx context.Context, images Images) error {
	if err := m.sync(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.images
	isFirst := before == nil
	if m.images = newVerifier(m.name, images, m.earlier); !isFirst {
		m.images.wrong = before.wrong
	}
	clear(m.stopped)
	var others []*corev1.Pod
	for _, pod := range m.pods {
		if pod.DeletionTimestamp != nil || resource.HasEnded(pod) {
			m.images.over[pod.UID] = true
		}
		m.images.check(pod)
		_, watched := m.controllers[workloadOf(pod)]
		isOperand := isFirst || m.beforeRollout != nil && !m.beforeRollout[pod.UID]
		if isOperand && !watched && resource.IsReady(pod) && len(pod.OwnerReferences) > 0 && m.images.runsOne(pod) &&
			images.Owns(pod.Namespace) && !strings.HasPrefix(pod.Namespace, kube.SpecNamespacePrefix) {
			others = append(others, pod)
		}
	}
	m.add("", others)
	m.beforeRollout = nil
	// These are not replaced as a component's are, so their logs may hold what earlier tests provoked.
	for _, pod := range others {
		for _, status := range resource.ContainerStatuses(pod) {
			if m.earlier[pod.UID] {
				m.container(pod, status.Name).panickedAt = time.Now()
			}
		}
	}
	return nil
}

// verifier checks that pods run our images, and neither published copies nor older builds of them.
// A nil one checks nothing.
type verifier struct {
	Images
	cluster string
	// earlier holds the pods from before the run, and over those that had ended before these tests.
	earlier, over map[types.UID]bool
	verified      map[string]bool
	// aliases maps further references to the names of the images that they stand for.
	aliases map[string]string
	// passed says where a pod is passed each image, as a controller is its operand's.
	passed map[string]string
	// wrong holds the problems, each true until it has been reported.
	wrong map[wrongImage]bool
}

type wrongImage struct{ namespace, problem string }

func newVerifier(cluster string, images Images, earlier map[types.UID]bool) *verifier {
	spelledOut := func(repositories map[string]string) map[string]string {
		full := map[string]string{}
		for short, name := range repositories {
			repository, _ := normalize(short)
			full[repository] = name
		}
		return full
	}
	images.Replaced, images.Own = spelledOut(images.Replaced), spelledOut(images.Own)
	return &verifier{
		Images: images, cluster: cluster, earlier: earlier, over: map[types.UID]bool{},
		verified: map[string]bool{}, aliases: map[string]string{}, passed: map[string]string{}, wrong: map[wrongImage]bool{},
	}
}

func (v *verifier) check(pod *corev1.Pod) {
	if v == nil || v.over[pod.UID] {
		return
	}
	running := map[string]string{}
	for _, status := range resource.ContainerStatuses(pod) {
		running[status.Name] = status.ImageID
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, passed := range resource.PassedImages(container) {
			if _, known := v.passed[passed.Reference]; !known && passed.Reference != container.Image {
				v.passed[passed.Reference] = fmt.Sprintf("pod %s/%s gets that name from %s", pod.Namespace, pod.Name, passed)
			}
		}
		if problem := v.checkContainer(pod, container.Image, running[container.Name]); problem != "" {
			v.wrong[wrongImage{pod.Namespace, fmt.Sprintf("pod %s/%s on cluster %s: container %s %s", pod.Namespace, pod.Name, v.cluster, container.Name, problem)}] = true
		}
	}
}

// checkContainer returns what is wrong with a container, whose ID is "" until it has started. It
// judges a pod that may be other people's only where that names one of this run's images.
func (v *verifier) checkContainer(pod *corev1.Pod, image, id string) (problem string) {
	repository, full := normalize(image)
	ours := false
	for name, candidate := range v.Provided {
		if !v.names(full, name) {
			continue
		}
		ours = true
		identity := resource.ImageIdentity{ID: candidate.ID, Digest: candidate.Pushed}
		if candidate.Pushed != "" {
			identity.PulledFrom = repository
		}
		switch same, different := identity.Match(id); {
		case same:
			v.verified[name] = true
		case different && strings.Contains(id, "@"):
			return fmt.Sprintf("runs %s, but image %q was pushed as %s", id, name, candidate.Pushed)
		case different:
			return fmt.Sprintf("runs %s with image ID %s, but image %q has ID %s", image, id, name, candidate.ID)
		}
	}
	if ours || !v.Owns(pod.Namespace) {
		return ""
	}
	if name, replaced := v.Replaced[repository]; replaced {
		problem = fmt.Sprintf("uses the published %s in place of this run's image %q", image, name)
		if where, isOperand := v.passed[image]; isOperand {
			problem += fmt.Sprintf("; %s, so patch that to $(image:%s)", where, name)
		}
		return problem
	}
	name, own := v.Own[repository]
	current, built := v.Provided[name]
	switch {
	case !own, current.Pushed != "" && strings.HasSuffix(full, "@"+current.Pushed):
		return ""
	// What earlier tests have left does no harm, but an old controller could do the new one's work.
	case v.earlier[pod.UID] && (!isServer(pod) || !slices.Contains(v.Installed, name)):
		return ""
	case built:
		return fmt.Sprintf("uses %s, a different build of image %q from this run's %s", image, name, current.Reference)
	}
	return fmt.Sprintf("uses %s, but this run has not built image %q", image, name)
}

// names says that a reference, spelled out, stands for one of the images.
func (v *verifier) names(full, image string) bool {
	_, own := normalize(v.Provided[image].Reference)
	return full == own || v.aliases[full] == image
}

func (v *verifier) runsOne(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(v.Provided)), func(image Image) bool { return image.Reference == c.Image })
	})
}

func (v *verifier) findings(skips func(namespace string) bool) Findings {
	if v == nil {
		return Findings{}
	}
	var problems []string
	for wrong := range v.wrong {
		if skips == nil || !skips(wrong.namespace) {
			v.wrong[wrong], problems = false, append(problems, wrong.problem)
		}
	}
	slices.Sort(problems)
	return Findings{WrongImages: problems, Verified: slices.Sorted(maps.Keys(v.verified))}
}

// normalize spells out an image's repository and whole reference, as a node would.
func normalize(image string) (repository, full string) {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return image, image
	}
	return named.Name(), named.String()
}

package testenv

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega/format"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/specrun/session"
)

func init() {
	format.RegisterCustomFormatter(func(value any) (string, bool) {
		object, ok := value.(k8s.Object)
		if !ok || reflect.ValueOf(object).IsZero() {
			return "", false
		}
		return "\n" + asYAML(object), true
	})
}

// asYAML prints an object for a failure message, which must never hold a Secret's data.
func asYAML(object k8s.Object) string {
	if kindOf(object) == "Secret" {
		return nameOf(object)
	}
	shown := object.DeepCopyObject().(k8s.Object)
	shown.SetManagedFields(nil)
	text, err := yaml.Marshal(shown)
	if err != nil {
		return nameOf(object)
	}
	return string(text)
}

func nameOf(object k8s.Object) string {
	return kindOf(object) + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}

func kindOf(object k8s.Object) string {
	if kind := object.GetObjectKind().GroupVersionKind().Kind; kind != "" {
		return kind
	}
	return reflect.TypeOf(object).Elem().Name()
}

func explain(err error) string {
	explained := fault.Explain(err)
	return strings.TrimSpace(fmt.Sprintf("%v\n%s\n%s", explained, explained.Evidence, explained.Fix))
}

// evidenceDir returns where a failed spec's evidence about a cluster goes, or "" if none is wanted.
func (c *Cluster) evidenceDir() string {
	spec := ginkgo.CurrentSpecReport()
	if _, excused := session.Current().Excuse(spec); excused || spec.State == types.SpecStateInterrupted {
		return ""
	}
	return filepath.Join(session.Current().ArtifactDir(), c.Name)
}

// saveEvidence looks for the cause of a failure, and dumps the namespace, with the controllers'
// unless this failure has done so already.
func (n *Namespace) saveEvidence(ctx context.Context) {
	dir := n.Cluster.evidenceDir()
	if dir == "" {
		return
	}
	if spec := ginkgo.CurrentSpecReport(); !session.IsDiagnosed(spec) {
		session.Diagnose(n.Cluster.scene(ctx, n.created, n.Name).Explain(patient(ctx), spec.Failure.Message))
	}
	namespaces, captured := []string{n.Name}, filepath.Join(session.Current().Captured, n.Cluster.Name)
	var err error
	if n.Cluster.dumpedTo != dir {
		n.Cluster.dumpedTo = dir
		var controllers []string
		controllers, err = n.Cluster.controllerNamespaces(ctx, func(corev1.Container) bool { return true })
		namespaces = append(namespaces, controllers...)
	}
	if err := errors.Join(err, session.Dump(ctx, n.Cluster.kube, namespaces, captured, dir)); err != nil {
		ginkgo.GinkgoWriter.Printf("The logs and objects of %s are incomplete: %v\n", n.Name, err)
	}
}

// controllerNamespaces returns the namespaces, other than the system's and specs', that hold a
// Deployment, StatefulSet or DaemonSet with a container that matches.
func (c *Cluster) controllerNamespaces(ctx context.Context, matches func(corev1.Container) bool) ([]string, error) {
	var deployments appsv1.DeploymentList
	var statefulSets appsv1.StatefulSetList
	var daemonSets appsv1.DaemonSetList
	err := errors.Join(c.kube.List(ctx, &deployments), c.kube.List(ctx, &statefulSets), c.kube.List(ctx, &daemonSets))
	var namespaces []string
	add := func(name string, pods corev1.PodTemplateSpec) {
		if c.described.IsEvidence(name) && !isSpecNamespace(name) && !slices.Contains(namespaces, name) && slices.ContainsFunc(pods.Spec.Containers, matches) {
			namespaces = append(namespaces, name)
		}
	}
	for _, workload := range deployments.Items {
		add(workload.Namespace, workload.Spec.Template)
	}
	for _, workload := range statefulSets.Items {
		add(workload.Namespace, workload.Spec.Template)
	}
	for _, workload := range daemonSets.Items {
		add(workload.Namespace, workload.Spec.Template)
	}
	return namespaces, err
}

func runsOurImage(container corev1.Container) bool {
	for _, image := range session.Current().Images {
		if image.Reference == container.Image {
			return true
		}
	}
	return false
}

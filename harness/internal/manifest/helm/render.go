package helm

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// Release is a chart with the name, place and values that it is to have.
type Release struct {
	Chart           *Chart
	Name, Namespace string
	Values          map[string]any
	// Kubernetes is the version that templates see when there is no cluster to ask.
	Kubernetes string
	// Cluster, if set, is what templates see of the cluster's APIs and objects.
	Cluster *Cluster
	// AwaitsCluster says that there is none, and that templates ask for one.
	AwaitsCluster bool

	onAsking func()
}

// AnyKubernetes is a version for a release that no kubeVersion in Chart.yaml rules out.
const AnyKubernetes = "any"

// Render returns what an install would create, the files in crds/ included, and apart from that its
// hooks. It leaves out the chart's tests.
func (r Release) Render(ctx context.Context) (objects, hooks []*unstructured.Unstructured, err error) {
	files, err := r.expand(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		parsed, err := Parse(files[name])
		if err != nil {
			return nil, nil, r.Doubt(fault.Change("%s does not render as Kubernetes objects: %w", name, err))
		}
		for _, object := range parsed {
			kind := object.GroupVersionKind()
			if object.GetNamespace() == "" && isBuiltIn(kind.Group) && !resid.NewGvk(kind.Group, kind.Version, kind.Kind).IsClusterScoped() {
				object.SetNamespace(r.Namespace)
			}
			switch events, isHook := object.GetAnnotations()[release.HookAnnotation]; {
			case !isHook:
				objects = append(objects, object)
			case !isOnlyATest(events):
				hooks = append(hooks, object)
			}
		}
	}
	return objects, hooks, nil
}

// isOnlyATest takes the list of events in a hook's annotation.
func isOnlyATest(events string) bool {
	return !slices.ContainsFunc(strings.Split(events, ","), func(event string) bool {
		return !strings.HasPrefix(strings.ToLower(strings.TrimSpace(event)), "test")
	})
}

// RunsAt says that a hook is for one of the events.
func RunsAt(hook *unstructured.Unstructured, events ...string) bool {
	return slices.ContainsFunc(strings.Split(hook.GetAnnotations()[release.HookAnnotation], ","), func(event string) bool {
		return slices.Contains(events, strings.ToLower(strings.TrimSpace(event)))
	})
}

// isBuiltIn says that an API group is Kubernetes' own, so its kinds' scopes are known without a cluster.
func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// expand returns the text of each template and CRD file, by its path. The functions take the place of Helm's.
func (r Release) expand(ctx context.Context, functions template.FuncMap) (map[string]string, error) {
	opened, err := r.Chart.Open()
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	if version, err := common.ParseKubeVersion(r.Kubernetes); err == nil {
		capabilities.KubeVersion = *version
		if needed := opened.Metadata.KubeVersion; needed != "" && !chartutil.IsCompatibleRange(needed, version.String()) {
			return nil, fault.Change("chart %s needs Kubernetes %s, but the cluster runs %s", r.Chart.Name, needed, version.Version).
				WithFix("Change kubeVersion in its Chart.yaml, or test on another version with --kubernetes.")
		}
	}
	values := Merge(r.Values)
	failure := fault.Change("Helm cannot render chart %s", r.Chart.Name)
	if err := chartutil.ProcessDependencies(opened, values); err != nil {
		return nil, failure.WithEvidence(err.Error())
	}
	if r.Cluster != nil {
		capabilities.APIVersions = r.Cluster.apis
	}
	// Helm installs these before it asks what the cluster has.
	for _, crd := range opened.CRDObjects() {
		if r.Chart.readsCluster {
			objects, _ := Parse(string(crd.File.Data)) // Render reports what is malformed.
			capabilities.APIVersions = slices.Concat(capabilities.APIVersions, apisOf(objects))
		}
	}
	options := common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 1, IsInstall: true}
	scope, err := commonutil.ToRenderValues(opened, values, options, capabilities)
	if err != nil {
		return nil, failure.WithEvidence(err.Error())
	}
	if r.onAsking != nil {
		scope["Capabilities"] = watchedCapabilities{capabilities, r.onAsking}
	}
	renderer := engine.Engine{CustomTemplateFuncs: template.FuncMap{}}
	maps.Copy(renderer.CustomTemplateFuncs, functions)
	var unanswered error
	if r.Cluster != nil {
		renderer.CustomTemplateFuncs["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			found, err := r.Cluster.lookup(ctx, r, apiVersion, kind, namespace, name)
			unanswered = outage(err)
			return found, err
		}
	}
	files, err := renderer.RenderWithContext(ctx, opened, scope)
	switch {
	case unanswered != nil:
		return nil, unanswered
	case err != nil && strings.HasPrefix(err.Error(), "parse error"):
		return nil, failure.WithEvidence(err.Error())
	case err != nil:
		return nil, r.Doubt(failure.WithEvidence(err.Error()))
	}
	maps.DeleteFunc(files, func(name, _ string) bool {
		return strings.HasSuffix(name, "NOTES.txt") || strings.HasPrefix(path.Base(name), "_")
	})
	for _, crd := range opened.CRDObjects() {
		files[crd.Filename] = string(crd.File.Data)
	}
	return files, nil
}

// Parse reads the objects in YAML documents.
func Parse(text string) (objects []*unstructured.Unstructured, err error) {
	documents := yamlstream.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err != nil {
			return nil, err
		}
		if string(document) == "null" {
			continue
		}
		decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document)
		if runtime.IsMissingKind(err) {
			return nil, errors.New("a document has no kind")
		}
		switch decoded := decoded.(type) {
		case *unstructured.Unstructured:
			objects = append(objects, decoded)
		case *unstructured.UnstructuredList:
			for i := range decoded.Items {
				objects = append(objects, &decoded.Items[i])
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

// Digest changes with the chart's files, the values and the Kubernetes version. What they render to
// may be partly random.
func (r Release) Digest() (string, error) {
	sum := sha256.New()
	r.Chart.hashInto(sum)
	// A plan writes the version as 1.34.3, and a cluster as v1.34.3.
	err := json.NewEncoder(sum).Encode([]any{r.Name, r.Namespace, strings.TrimPrefix(r.Kubernetes, "v"), r.Values})
	hashTypes(sum, r.Values)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// hashTypes adds what JSON drops. To a template, the integer 1000000 is not the float 1e+06.
func hashTypes(sum hash.Hash, value any) {
	_, _ = fmt.Fprintf(sum, "%T\n", value)
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			hashTypes(sum, value[key])
		}
	case []any:
		for _, item := range value {
			hashTypes(sum, item)
		}
	}
}

func (c *Chart) hashInto(sum hash.Hash) {
	for _, file := range c.files {
		_, _ = fmt.Fprintf(sum, "%q %x\n", file.Name, sha256.Sum256(file.Data))
	}
	for _, i := range slices.Sorted(maps.Keys(c.fetched)) {
		c.fetched[i].hashInto(sum)
	}
}

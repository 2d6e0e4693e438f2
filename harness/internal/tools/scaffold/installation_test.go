package scaffold

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	resources = "components.operator.kustomize.resources"
	chart     = "components.operator.helm"
)

// chartIn has an operator whose image is spelled in some values and a template.
func chartIn(dir, values, image string) files {
	return files{
		dir + "/Chart.yaml": "{apiVersion: v2, name: queue-chart, version: 1.0.0}", dir + "/values.yaml": values, dir + "/crds/queue.yaml": crd,
		dir + "/templates/manager.yaml": deployment(`"{{ .Release.Name }}-controller-manager"`, `{name: manager, image: "`+image+`"}`),
	}
}

var usualChart = chartIn("charts/queue", "image: {repository: example.com/queue, tag: v1, pullPolicy: Always}", "{{ .Values.image.repository }}:{{ .Values.image.tag }}")

func TestInstallation(t *testing.T) {
	overlays := noOverlay.with(files{
		"manifests/base/kustomization.yaml": "resources: [manager.yaml]", "manifests/base/manager.yaml": manager,
		"manifests/overlays/platform/kustomization.yaml": "resources: [../../base]", "manifests/overlays/standalone/kustomization.yaml": "resources: [../../base]",
	})
	check(t, map[string]layout{
		"overlays, by their names": {changes: overlays, want: keys{resources: "[manifests/overlays/standalone]"}, decision: "also in manifests/base, manifests/overlays/platform"},
		"the overlay that a script deploys": {changes: overlays.with(files{
			"Makefile": "deploy:\n\tbash scripts/deploy.sh", "scripts/deploy.sh": "cd $(dirname $0)/..\nkustomize build manifests/overlays/${1:-platform} | kubectl apply -f -",
		}), want: keys{resources: "[manifests/overlays/platform]"}, silent: "chosen by its name"},
		"a namespace that is applied first": {changes: files{
			"Makefile":              "deploy:\n\tkubectl apply -f config/namespace.yaml\n\tkubectl apply -k config/default",
			"config/namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: queue-system}}",
		}, want: keys{resources: "[config/namespace.yaml, config/default]"}},
		"plain manifests, with the CRDs apart": {changes: noOverlay.with(files{
			"deploy/operator.yaml": deployment("operator", "{name: a, image: a}"), "deploy/role.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}", "deploy/crds/a.yaml": crd,
		}), want: keys{resources: "[deploy/operator.yaml, deploy/role.yaml]", "components.operator.needs": "[crds]", "components.crds.kustomize.resources": "[deploy/crds/a.yaml]"}},
		"a sidecar first": {
			changes: files{managerFile: deployment("a", `{name: proxy, image: "example.com/proxy:1"}, {name: manager, image: b, command: ["/opt/my operator"]}`)},
			want:    keys{"images.controller.replaces": "[b]", "images.controller.go.binary": "/opt/my operator"}, decision: "also runs example.com/proxy:1",
		},
		"a webhook first": {
			changes: files{managerFile: deployment("a-webhook", "{name: a, image: a}") + deployment("b", "{name: b, image: a}")},
			want:    keys{"suites.smoke.params.controller": "queue-system/queue-b"}, silent: "could be",
		},
		"requests that fit one small node": {changes: files{managerFile: managerWith("resources: {requests: {cpu: 1}}")}, want: keys{"clusters.main.workers": "0"}},
		"requests that do not": {
			changes: files{managerFile: strings.Replace(managerWith("resources: {limits: {cpu: 1}}"), "{template:", "{replicas: 2, template:", 1)},
			want:    keys{"clusters.main.workers": "1"},
		},
		"two Deployments alike": {
			changes: files{managerFile: deployment("a", "{name: a, image: a}") + deployment("b", "{name: b, image: b}")},
			want:    keys{"images.controller.replaces": "[a]"}, decision: "could be b of queue-system/queue-b",
		},
	})
}

func TestPrerequisites(t *testing.T) {
	object := func(text string) files { return files{managerFile: manager + "---\n" + text} }
	const needs = "components.operator.needs"
	check(t, map[string]layout{
		"cert-manager": {changes: object("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: a}}"), want: keys{needs: "[cert-manager]"}},
		"Prometheus":   {changes: object("{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: a}}"), want: keys{needs: "[prometheus-crds]"}},
		"an annotation with no Certificate": {
			changes: object("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {cert-manager.io/inject-ca-from: a/b}}}"), want: keys{needs: "null"},
		},
		"a kind that nothing defines": {
			changes: object("{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: a}}"),
			want:    keys{needs: "null"}, decision: "nothing installs security.istio.io",
		},
	})
}

func TestChart(t *testing.T) {
	check(t, map[string]layout{
		"beside the overlay, among others": {changes: usualChart.with(chartIn("charts/a-dashboard", "image: example.com/dashboard", "{{ .Values.image }}")).with(files{"PROJECT": "projectName: queue"}), want: keys{
			chart:                        "{chart: charts/queue, release: queue, namespace: queue-system, images: {controller: {repository: image.repository, tag: image.tag, pullPolicy: image.pullPolicy}}}",
			"images.controller.replaces": "[controller, example.com/queue]",
		}, silent: "--install helm"},
		"alone, as the Makefile installs it": {changes: noOverlay.with(chartIn("helm", "image: example.com/queue:v1", "{{ .Values.image }}")).with(files{
			"Makefile": "deploy:\n\thelm upgrade --install mine ./helm -n queues",
		}), want: keys{
			chart: "{chart: helm, release: mine, namespace: queues, images: {controller: {reference: image}}}", resources: "null", "suites.smoke.params.controller": "queues/mine-controller-manager",
		}},
		"a registry of its own": {
			changes: chartIn("chart", "{global: {imageRegistry: example.com}, op: {image: {name: queue, version: v1}}}", "{{ .Values.global.imageRegistry }}/{{ .Values.op.image.name }}:{{ .Values.op.image.version }}"),
			want:    keys{chart + ".images.controller": "{registry: global.imageRegistry, repository: op.image.name, tag: op.image.version}"},
		},
		"one image under two keys": {changes: usualChart.with(files{
			"charts/queue/values.yaml":            "{image: {repository: example.com/queue, tag: v1}, hook: {image: example.com/queue:v1}}",
			"charts/queue/templates/webhook.yaml": deployment("webhook", `{name: a, image: "{{ .Values.hook.image }}"}`),
		}), want: keys{chart + ".images.hook": "{reference: hook.image}", "images.hook": "{go: {package: ./cmd, binary: /manager}}", "components.operator.images": "[controller]"}},
		"a tag that the user must give": {
			changes: chartIn("chart", "image: {repository: queue, tag: ''}", "{{ .Values.image.repository }}:{{ required `a tag` .Values.image.tag }}"),
			want:    keys{chart + ".images.controller": "{repository: image.repository, tag: image.tag}"},
		},
		"an image that no value sets": {changes: chartIn("chart", "{}", "example.com/queue:v1"), want: keys{chart: "null"}, decision: "The chart chart is left out"},
		"one that needs a value":      {changes: chartIn("chart", "{}", `{{ required "set key" .Values.key }}`), want: keys{chart: "null"}, decision: "does not render"},
	})
}

func TestURLsDoNotChangeTheChoiceOffline(t *testing.T) {
	t.Parallel()
	dir := checkout(t, noOverlay.with(usualChart).with(files{
		"manifests/base/kustomization.yaml": "resources: [manager.yaml]", "manifests/base/manager.yaml": deployment("controller-manager", "{name: manager, image: queue}"),
		"manifests/whole/kustomization.yaml": "resources: [../base, crd.yaml, 'https://host.invalid/jobs.yaml']", "manifests/whole/crd.yaml": crd,
		"charts/queue/Chart.yaml": "{apiVersion: v2, name: queue, version: 1.0.0, dependencies: [{name: jobs, version: 2.0.0, repository: 'oci://host.invalid/charts'}]}",
	}))
	result, err := Write(t.Context(), Options{Dir: dir, Offline: true})
	must(t, err)
	text, err := os.ReadFile(result.File)
	must(t, err)
	if !strings.Contains(string(text), "resources: [manifests/whole]") || !strings.Contains(string(text), "chart: charts/queue") {
		t.Errorf("it wrote\n%s", text)
	}
	for _, url := range []string{"includes https://host.invalid/jobs.yaml", "includes oci://host.invalid/charts/jobs:2.0.0"} {
		if !slices.ContainsFunc(result.Decisions, func(decision string) bool { return strings.Contains(decision, url) }) {
			t.Errorf("none of %q says %q", result.Decisions, url)
		}
	}
}

package deploy_test

import (
	"context"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

func testAChartSeesItsCluster(t *testing.T, c *kube.Client) {
	insistOn := func(api string) string {
		return `{{ if not (.Capabilities.APIVersions.Has "` + api + `") }}{{ fail "the API is missing" }}{{ end }}` + "\n" + ownConfigMap
	}

	t.Run("a built-in kind", func(t *testing.T) {
		newTenant(t, c, manifest.Helm).install(insistOn("policy/v1/PodDisruptionBudget"))
	})

	t.Run("an API that is installed before it", func(t *testing.T) {
		n := newTenant(t, c, manifest.Helm)
		_, err := n.try(insistOn("NS.test/v1"))
		wantFault(t, err, fault.BlameChange, "the API is missing")
		n.makeTheirs(widgetCRD)
		n.awaitDiscovery()
		n.install(insistOn("NS.test/v1/Widget"))
	})

	t.Run("an object", func(t *testing.T) {
		n := newTenant(t, c, manifest.Helm)
		const copied = "{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: NS}, data: {uid: "
		n.install(copied + `"{{ (lookup "v1" "Namespace" "" "NS").metadata.uid }}" } }`)
		n.want(copied+"a}}", "data/uid", string(n.live("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}").GetUID()))
	})

	t.Run("none of its own objects, on a kept cluster too", func(t *testing.T) {
		n := newTenant(t, c, manifest.Helm)
		const guard = `{{ if (lookup "v1" "ConfigMap" "NS" "").items }}{{ fail "it is installed already" }}{{ end }}` + "\n"
		n.install(guard + ownConfigMap)
		if !n.install(guard + ownConfigMap).Unchanged {
			t.Error("the same chart changed the cluster")
		}
	})

	t.Run("its images and the user's values are judged there", func(t *testing.T) {
		n := newTenant(t, c, manifest.Helm)
		n.component.Images = []string{"manager"}
		only := func(api, document string) string {
			return `{{ if .Capabilities.APIVersions.Has "` + api + `" }}` + "\n" + document + "\n{{ end }}"
		}
		_, err := n.try(ownConfigMap, only("absent.test/v1", idleDeployment))
		wantFault(t, err, fault.BlameChange, "no pod of the chart uses image manager")

		n.component.Images = nil
		n.vary = func(request *manifest.Request) { request.Values.Set = []string{"agentImage=busybox"} }
		const agent = `{apiVersion: v1, kind: ConfigMap, metadata: {name: agent}, data: {a: "{{ .Values.agentImage }}"}}`
		_, err = n.try(ownConfigMap, only("absent.test/v1", agent))
		wantFault(t, err, fault.BlameUsage, "agentImage has no effect")
		n.install(ownConfigMap, only("apps/v1/Deployment", agent))
	})
}

// awaitDiscovery returns once the server lists the tenant's API group, as Helm asks for it.
func (n *tenant) awaitDiscovery() {
	for n.Context().Err() == nil {
		_, lists, _ := n.client.Typed.Discovery().ServerGroupsAndResources()
		for _, list := range lists {
			if list.GroupVersion == n.name+".test/v1" {
				return
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func testAHookMayFillInACABundle(t *testing.T, c *kube.Client) {
	// The API server has no pod to reach here, so the hook also gives the webhook a URL. Nothing matches its rule.
	const webhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME},
  webhooks: [{name: late.demo.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: hook, namespace: NAME}},
    rules: [{apiGroups: [absent.test], apiVersions: [v1], resources: [things], operations: [CREATE]}]}]}`
	install := func(t *testing.T, name string, hookWorks bool, timeout time.Duration) error {
		chart := newHookedChart(t, c, name, "helm.sh/hook: post-install", "")
		writeChart(t, chart.request, map[string]string{"templates/webhook.yaml": strings.ReplaceAll(webhook, "NAME", name)})
		meanwhile(t, func(ctx context.Context) {
			if _, err := c.Typed.BatchV1().Jobs(name).Get(ctx, "migrate", metav1.GetOptions{}); err == nil && hookWorks {
				const patch = `[{"op":"replace","path":"/webhooks/0/clientConfig","value":{"url":"https://127.0.0.1:1","caBundle":"Y2E="}}]`
				_, _ = c.Typed.AdmissionregistrationV1().ValidatingWebhookConfigurations().Patch(ctx, name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
			}
		})
		_, err := deploy.Install(t.Context(), c, mustRender(t, chart.request), timeout, deploy.Options{})
		return err
	}
	t.Run("it does", func(t *testing.T) {
		t.Parallel()
		must(t, install(t, "ca-filled", true, 2*time.Minute))
	})
	t.Run("it does not", func(t *testing.T) {
		t.Parallel()
		wantFault(t, install(t, "ca-blank", false, 25*time.Second), fault.BlameChange, "its caBundle has not been injected")
	})
}

func testAChartMayHoldOnlyHooks(t *testing.T, c *kube.Client) {
	chart := newHookedChart(t, c, "only-hooks", "helm.sh/hook: post-install", "")
	writeChart(t, chart.request, map[string]string{"templates/manager.yaml": ""})
	chart.install(t, 1, false, 1)
	chart.install(t, 1, false, 1)
}

//go:build long

package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sharingConfig asks for 1.32, which the cluster is not.
const sharingConfig = `version: 1
name: sharing
clusters: {main: {kubernetes: "1.32"}}
components:
  gauges: {kustomize: {resources: [crd.yaml]}}
  chart: {helm: {chart: chart}}
suites:
  plain: {components: [gauges], command: {run: ["true"]}}
  slow: {components: [gauges], command: {run: [sleep, "600"]}}
  chart: {components: [chart], command: {run: ["true"]}}
  install: {installs: [gauges]}
`

const gaugesCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gauges.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Gauge, plural: gauges},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

func newSharingProject(t *testing.T) user {
	u := user{dir: t.TempDir()}.with("E2E_ARTIFACTS=" + t.TempDir())
	if err := os.MkdirAll(filepath.Join(u.dir, "chart", "templates"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"e2e.yaml": sharingConfig, "crd.yaml": gaugesCRD, "chart/Chart.yaml": "{apiVersion: v2, name: demo, version: 1.0.0}",
		"chart/templates/map.yaml": `{{ if ne .Capabilities.KubeVersion.Minor "34" }}{{ fail "rendered for another version" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: demo}}`,
	} {
		writeFile(t, filepath.Join(u.dir, name), text)
	}
	return u
}

// testSharing uses the cluster, of Kubernetes 1.34 and one node, as a kept one, as somebody else's
// Kind cluster and as an existing one. It leaves nothing there.
func (c *existingCluster) testSharing(t *testing.T) {
	project := newSharingProject(t)
	existing := project.with("E2E_KUBECONFIG="+c.kubeconfig, "E2E_REGISTRY="+c.registry+"/team/e2e")
	// With another cache there is no record of the cluster.
	stranger := project.with("E2E_CLUSTER="+c.name, "E2E_CACHE_DIR="+t.TempDir())
	adopter := stranger.with("E2E_KUBERNETES=1.34")
	nodeImage := shell(t, ".", "docker", "inspect", "--format={{.Config.Image}}", c.name+"-control-plane")

	t.Run("test refuses a kept cluster that is not what was asked for", func(t *testing.T) {
		owner := c.owner.with("E2E_ARTIFACTS=" + t.TempDir())
		file := filepath.Join(owner.dir, "e2e.yaml")
		config := readFile(t, file) + `suites: {plain: {command: {run: ["true"]}}}`
		writeFile(t, file, config)
		owner.run(t, 0, "test", "plain")
		owner.run(t, 0, "test", "plain", "--kubernetes=1.34", "--workers=0", "--node-image="+nodeImage)
		owner.run(t, 2, "test", "plain", "--kubernetes=1.32").says("--kubernetes asks for Kubernetes 1.32", "has v1.34", "e2e-runner up")
		owner.run(t, 2, "test", "plain", "--workers=2").says("--workers asks for 2 workers")
		owner.run(t, 2, "test", "plain", "--node-image=example.com/node:1").says("has " + nodeImage)
		owner.run(t, 2, "run", "plain", "--keep", "--kubernetes=1.32", "--node-image="+nodeImage).says("The node image decides")
		writeFile(t, file, strings.Replace(config, "workers: 0", `workers: 0, kubernetes: "1.33"`, 1))
		owner.run(t, 2, "test", "plain").says("clusters.main asks for Kubernetes 1.33")
		owner.run(t, 0, "up", "plain", "--kubernetes=1.34")
		owner.run(t, 0, "test", "plain")
		writeFile(t, filepath.Join(owner.dir, "kind.yaml"), readsHostsFiles+"featureGates: {InPlacePodVerticalScaling: true}\n")
		owner.run(t, 2, "test", "plain").says("the Kind config has changed in featureGates")
	})

	t.Run("somebody else's Kind cluster must be what was asked for", func(t *testing.T) {
		stranger.run(t, 2, "run", "plain", "--kubernetes=1.33").says("--kubernetes asks for Kubernetes 1.33", "did not create this cluster")
		stranger.run(t, 2, "run", "plain").says("clusters.main asks for Kubernetes 1.32")
	})

	t.Run("somebody else's Kind cluster gets the preflight", func(t *testing.T) {
		c.apply(t, gaugesCRD)
		defer c.onNode(t, "kubectl delete crd gauges.example.com")
		adopter.run(t, 2, "run", "plain").says("CustomResourceDefinition gauges.example.com, which Trainyard did not install")
		adopter.run(t, 2, "up", "install").says("installs and removes components")
	})

	t.Run("a chart is rendered for the cluster's version", func(t *testing.T) {
		existing.run(t, 0, "run", "chart")
		stranger.run(t, 0, "run", "chart", "plain", "--node-image="+nodeImage)
		_, report := adopter.reported(t, 0, "run", "chart", "plain")
		report.hasStages(t, "cached", "deploy/chart", "deploy/gauges")
	})

	for name, u := range map[string]user{"an existing cluster": existing, "somebody else's Kind cluster": adopter} {
		t.Run("a run stops when it loses the lock on "+name, func(t *testing.T) {
			existing.run(t, 0, "down")
			run := u.start(t, "run", "slow")
			run.awaits("suite slow", 1)
			c.onNode(t, "kubectl --namespace=kube-system delete lease trainyard-turn")
			run.wait(3).says("lost its lock")
			c.onNode(t, "kubectl get crd gauges.example.com")
		})
	}
	existing.run(t, 0, "down").says("removed component gauges")
}

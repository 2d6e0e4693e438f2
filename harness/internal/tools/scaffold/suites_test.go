package scaffold

import (
	"fmt"
	"strings"
	"testing"
)

func TestSamples(t *testing.T) {
	const samples, queue = "suites.smoke.params.samples", "apiVersion: example.com/v1\nkind: Queue\nmetadata: {name: a}\nspec:"
	many := files{samplesDir + "/queue.sample.yaml": queue + " {size: 1}"}
	for i := range 84 {
		many[fmt.Sprintf("%s/q%d.yaml", samplesDir, i)] = queue + " {}"
	}
	check(t, map[string]layout{
		"all usable": {
			changes: files{samplesDir + "/a.yaml": queue + " {}", samplesDir + "/b.yaml": queue + " {}", samplesDir + "/kustomization.yaml": "resources: []"},
			want:    keys{samples: "['config/samples/*.yaml']"},
		},
		"some not": {changes: files{
			samplesDir + "/a: é, 1.yaml": queue + " {size: 1}", samplesDir + "/b.yaml": queue + " # TODO",
			samplesDir + "/d.yaml": strings.Replace(queue, "name: a", "name: a, namespace: queue-system", 1) + " {}",
			samplesDir + "/c.yaml": queue + " {}\n---\n{apiVersion: other.example.com/v1, kind: Group, metadata: {name: a}}",
		}, want: keys{samples: "['config/samples/a: é, 1.yaml']"}, decision: "cannot be read: b.yaml, c.yaml, d.yaml. "},
		"many":          {changes: many, want: keys{samples: "[config/samples/queue.sample.yaml]"}, decision: "Of the 85 samples"},
		"only examples": {changes: files{"examples/simple.yaml": queue + " {}"}, want: keys{samples: "null"}, decision: "such as examples/simple.yaml"},
	})
}

const e2eScript = `#!/usr/bin/env bash
export NAMESPACE=queue-system UNREAD=1
function deploy {
  if [ "${USE_CERT_MANAGER:-false}" == true ]; then
    kubectl apply -k test/e2e/config/certmanager
  else
    kubectl apply --server-side -k test/e2e/config/$FOLDER
  fi
}
$KIND create cluster --config hack/kind.yaml
deploy
$GINKGO -v --skip-package=upgrade --skip="gang scheduling" --label-filter '!slow' ./test/e2e/... -- -agent-image $IMG
`

func TestGoTests(t *testing.T) {
	const e2e = "suites.e2e"
	tests := func(text string) files { return files{"test/e2e/a_test.go": goTests + text} }
	check(t, map[string]layout{
		"none":      {want: keys{e2e: "null"}, decision: "No end-to-end tests were found"},
		"a program": {changes: files{"test/e2e/main.go": "package main"}, want: keys{e2e: "null"}, decision: "test/e2e is a program"},
		"with no Makefile": {
			changes: files{"test/e2e/a_test.go": "//go:build e2e\n\n" + goTests + `var c = corev1.Container{Image: "busybox:1.37"}` + "\n" + `var d = corev1.Container{Image: "not-existing:v1"}`},
			want:    keys{e2e: "{components: [operator], preload: ['busybox:1.37'], goTest: {packages: [./test/e2e/...], tags: [e2e]}}", "defaultSuites": "null"},
		},
		"not those that need no cluster": {changes: files{
			"test/integration/a_test.go": goTests + "var env = envtest.Environment{} // KUBECONFIG", "test/drift/a_test.go": goTests,
			"test/e2e/utils/a_test.go": goTests, "cmd/plugin/test/e2e/a_test.go": goTests,
		}, want: keys{e2e: "null"}, silent: "No suite runs"},
		"as a script runs them": {changes: tests(`var n, f = os.Getenv("NAMESPACE"), flag.String("agent-image", "", "")`).with(files{
			"Makefile": "FOLDER ?= default\ntest-e2e-kind:\n\tKIND=bin/kind GINKGO=bin/ginkgo IMG=controller:dev FOLDER=$(FOLDER) ./hack/e2e.sh", "hack/e2e.sh": e2eScript,
			"test/e2e/more/a_test.go": goTests, "test/e2e/upgrade/a_test.go": goTests, "hack/kind.yaml": "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4}",
			"test/e2e/config/default/kustomization.yaml": "resources: [../../../../config/default]",
		}), want: keys{
			e2e + ".goTest": "{packages: [./test/e2e/...], exclude: [./test/e2e/upgrade], env: {NAMESPACE: queue-system}, skip: {gang scheduling: the Makefile skips it}, " +
				"args: ['-ginkgo.label-filter=!slow', '-agent-image=$(image:controller)']}",
			e2e + ".timeout": "1h", resources: "[test/e2e/config/default]", "clusters.main": "{kindConfig: hack/kind.yaml}", "defaultSuites": "null",
		}, decision: "No suite runs the tests in test/e2e/upgrade"},
		"several, in an included Makefile": {changes: files{
			"Makefile": "include hack/test.mk", "test/e2e/single/baseline/a_test.go": goTests, "test/e2e/topology/a_test.go": goTests, "test/e2e/multi/a_test.go": goTests,
			"hack/test.mk": "test-e2e-multi:\n\tkind create cluster --name a\n\tkind create cluster --name b\n\tgo test ./test/e2e/multi\n" +
				"test-e2e-topo: run-topology\ntest-e2e-baseline: run-single\nrun-%:\n\tgo test -timeout 45m ./test/e2e/$*/...",
		}, want: keys{
			e2e + ".goTest.packages": "[./test/e2e/single/baseline/...]", e2e + ".timeout": "45m", "suites.topology.components": "[operator]", "suites.multi": "null", "defaultSuites": "[smoke, e2e]",
		}, decision: "No suite runs the tests in test/e2e/multi"},
		"after a set-up that the config lacks": {
			changes: tests("").with(files{"Makefile": "e2e:\n\thelm install volcano volcano/volcano\n\tkubectl apply -f https://example.com/cert-manager.yaml -f https://example.com/monitoring.coreos.com_probes.yaml\n\tgo test ./test/e2e"}),
			want:    keys{"defaultSuites": "[smoke]", e2e + ".components": "[operator, cert-manager, prometheus-crds]"}, decision: "also installs or builds volcano/volcano.",
		},
		"behind a program": {changes: tests("").with(files{"Makefile": "test-e2e:\n\tpython3 run.py"}), decision: "No test command was found in make test-e2e"},
		"in a module of their own": {
			changes: files{"tests/go.mod": "module tests", "tests/e2e/a_test.go": goTests}, want: keys{e2e + ".goTest": "{dir: tests, packages: [./e2e/...]}"},
		},
		"that deploy as kubebuilder's do": {changes: tests(`var _ = exec.Command("make", "docker-build"); var _ = utils.InstallCertManager()`).with(files{
			"Makefile": "setup-test-e2e:\n\tkind create cluster\ntest-e2e: setup-test-e2e\n\tgo test -tags=e2e ./test/e2e/ -v -ginkgo.v",
		}), want: keys{e2e: "{components: [cert-manager], deploys: [controller], goTest: {packages: [./test/e2e/...], tags: [e2e]}}", "defaultSuites": "null"}},
		"that can be told to take a cluster": {
			changes: tests(`const a = "USE_EXISTING_CLUSTER"` + "\n" + `const b = "USE_EXISTING_OPERATOR"` + "\n" + `func installOperator() { run(kind, "create", "cluster") }`),
			want:    keys{e2e + ".goTest.env": "{USE_EXISTING_CLUSTER: 'true', USE_EXISTING_OPERATOR: 'true'}", e2e + ".unavailable": "null"},
		},
		"that cannot": {changes: tests("var _ = envfuncs.CreateCluster()"), want: keys{e2e + ".unavailable": "its tests create a cluster of their own"}, decision: "create a cluster of their own"},
	})
}

func TestChainsaw(t *testing.T) {
	const test = "kind: Test"
	folders := files{"tests/e2e/a/chainsaw-test.yaml": test, "tests/e2e-scaling/a/chainsaw-test.yaml": test, "tests/e2e-upgrade/a/chainsaw-test.yaml": test, ".chainsaw.yaml": "{}"}
	check(t, map[string]layout{
		"with no Makefile": {changes: folders, want: keys{"suites.e2e.chainsaw": "{dirs: [tests/e2e], config: .chainsaw.yaml}"}, decision: "tests/e2e-scaling, tests/e2e-upgrade"},
		"with values and variables": {changes: files{
			"test/chainsaw/a/chainsaw-test.yaml": "image: ($values.image)\nscript: echo $MODE", "test/values.yaml": "a: b",
			"Makefile": "chainsaw-test:\n\tMODE=fast chainsaw test test/chainsaw --values test/values.yaml --set image=controller:dev --selector a=b",
		}, want: keys{
			"suites.chainsaw.chainsaw": "{dirs: [test/chainsaw], env: {MODE: fast}, args: ['--values=$(path:test/values.yaml)', '--set=image=$(image:controller)', --selector=a=b]}",
		}, silent: "unavailable"},
		"with values that nothing sets": {
			changes: files{"test/chainsaw/a/chainsaw-test.yaml": "image: ($values.image)"}, decision: "unavailable, since its tests read $values.image",
		},
		"a target for each": {changes: folders.with(files{
			"Makefile": "e2e-a:\n\tchainsaw test tests/e2e/a\ne2e:\n\tbin/chainsaw test --test-dir ./tests/e2e\ne2e-scaling e2e-upgrade:\n\tchainsaw test --test-dir tests/$@",
		}), want: keys{"suites.e2e-scaling.chainsaw.dirs": "[tests/e2e-scaling]", "suites.a": "null", "suites.e2e-upgrade": "null", "defaultSuites": "[smoke, e2e]"}},
	})
}

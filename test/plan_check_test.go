package test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

const checkedConfig = `version: 1
name: checked
images:
  controller: {go: {package: cmd}, replaces: [example.com/operator]}
  agent: {dockerfile: {context: agent}}
  base: {files: {base: busybox, copy: {/data: agent/run.sh}}}
  workload: {files: {base: base, copy: {/mod: go.mod}}}
components:
  operator:
    images: [controller]
    kustomize: {resources: [config]}
    helm: {chart: chart, images: {controller: {reference: image}}}
suites:
  e2e:
    components: [operator]
    images: [agent, workload]
    command: {run: [go, test, -coverprofile, ./made-later, ./e2e/..., -args, ./no-package], env: {A: $(image:agent)}}
`

// newCheckedProject has one of each thing that plan looks for.
func newCheckedProject(t *testing.T) checkout {
	t.Helper()
	project := checkout{user{dir: t.TempDir()}.with("DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "absent.sock"))}
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: IMAGE}]}}\n"
	for file, content := range map[string]string{
		"e2e.yaml": checkedConfig, "go.mod": "module example.test/operator\n",
		"cmd/main.go": "package main\n", "api/api.go": "package api\n", "e2e/a_test.go": "package e2e\n",
		"nested/go.mod": "module example.test/nested\n", "nested/main.go": "package main\n",
		"agent/Dockerfile": "FROM scratch AS unused\nCOPY absent /\nFROM scratch\nCOPY /run.sh optional* /\n",
		"agent/run.sh":     "", "agent/.dockerignore": "*\n!run.sh\n",
		"config/kustomization.yaml": "resources: [pod.yaml]\n", "config/pod.yaml": strings.Replace(pod, "IMAGE", "example.com/operator", 1),
		"chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}", "chart/values.yaml": "image: example.com/operator",
		"chart/templates/pod.yaml": "# top\n" + strings.Replace(pod, "IMAGE", `"{{ .Values.image }}"`, 1),
	} {
		writeFile(t, filepath.Join(project.dir, file), content)
	}
	return project
}

func TestPlanCatchesWhatARunWould(t *testing.T) {
	t.Parallel()
	project := newCheckedProject(t)
	const asksForAPI = `{{ if not (.Capabilities.APIVersions.Has "demo.test/v1") }}{{ fail "install the CRDs" }}{{ end }}`
	for _, test := range []struct {
		file, old, replacement, flags string
		code                          int
		says                          string
	}{
		{"e2e.yaml", "package: cmd", "package: cmd/main.go", "", 0, "deploy"},
		{"e2e.yaml", "package: cmd", "package: cdm", "", 1, "there is no package ./cdm"},
		{"e2e.yaml", "package: cmd", "package: cdm", "--check=false", 0, "deploy"},
		{"e2e.yaml", "package: cmd", "package: cdm", "--image=controller=example.com/built:1", 0, "deploy"},
		{"e2e.yaml", "package: cmd", "package: config", "", 1, "./config has no Go files"},
		{"e2e.yaml", "package: cmd", "package: api", "", 2, "./api is not a main package"},
		{"e2e.yaml", "package: cmd", "package: nested", "", 1, "is in another Go module"},
		{"e2e.yaml", "package: cmd", "package: cmd, dir: absent", "", 2, "its Go module"},
		{"cmd/main.go", "package", "//go:build tools\n\npackage", "", 1, "build constraints exclude"},
		{"e2e.yaml", "context: agent", "context: api", "", 2, "cannot read api/Dockerfile"},
		{"agent/Dockerfile", "/run.sh", "bin/agent", "", 1, "copies bin/agent, which is not in its context"},
		{"agent/.dockerignore", "!run.sh", "", "", 1, "which its .dockerignore leaves out"},
		{"e2e.yaml", "agent/run.sh", "agent/rnu.sh", "", 2, "image base: cannot read agent/rnu.sh"},
		{"e2e.yaml", "[config]", "[confg]", "", 1, "cannot read the manifests at confg"},
		{"config/kustomization.yaml", "pod.yaml", "absent.yaml", "", 1, "absent.yaml"},
		{"e2e.yaml", "[example.com/operator]", "[example.com/other]", "", 1, "image controller matches nothing in the manifests"},
		{"e2e.yaml", "[config]", "[config], patches: [{when: {suite: e2e}, target: {name: b}, patch: '[]'}]", "", 1, "it matches no object"},
		{"e2e.yaml", "chart: chart", "chart: absent", "--install=helm", 1, "cannot load the chart"},
		{"e2e.yaml", "reference: image", "reference: img", "--install=helm", 1, "no pod of the chart uses image"},
		{"chart/Chart.yaml", "name:", "kubeVersion: '>=9.0.0', name:", "--install=helm", 1, "needs Kubernetes >=9.0.0"},
		{"chart/Chart.yaml", "name:", "kubeVersion: '>=9.0.0', name:", "--install=helm --node-image=example.com/node:9", 0, "with Helm"},
		{"chart/templates/pod.yaml", "# top", asksForAPI, "--install=helm", 0, "its chart depends on the cluster"},
		{"chart/templates/pod.yaml", "# top", asksForAPI + "{{ end }}", "--install=helm", 1, "parse error"},
		{"e2e.yaml", "./e2e/...", "./e3e/...", "", 1, "there is no package ./e3e/..."},
		{"e2e.yaml", "command: {", "command: {dir: absent, ", "", 1, "is not a folder"},
		{"e2e.yaml", "run: [go,", "run: [hack/e2e.sh,", "", 1, "its program hack/e2e.sh cannot be run"},
		{"e2e.yaml", "run: [go,", "run: [no-such-program,", "", 0, "its program no-such-program is not on PATH"},
		{"e2e.yaml", "images: [agent, ", "images: [", "", 2, "$(image:agent), which this run does not have"},
	} {
		t.Run(test.says, func(t *testing.T) {
			project.edit(t, test.file, test.old, test.replacement)
			project.run(t, test.code, strings.Fields("plan "+test.flags)...).says(test.says)
		})
	}
}

func TestPlanChecksAGoRecipeAsItsDockerfileShapesIt(t *testing.T) {
	t.Parallel()
	project := newCheckedProject(t)
	writeFile(t, filepath.Join(project.dir, "Dockerfile"), `FROM golang AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -tags shipped -o /manager ./cmd
FROM scratch
COPY --from=build /manager /manager
COPY agent/run.sh /run.sh
ENTRYPOINT ["/manager"]
`)
	project.edit(t, "e2e.yaml", "{package: cmd}", "{package: cmd}, dockerfile: {}")
	project.edit(t, "cmd/main.go", "package", "//go:build shipped\n\npackage")
	project.run(t, 0, "plan", "--builder=go")
	project.edit(t, "Dockerfile", "agent/run.sh", "agent/absent.sh")
	project.run(t, 1, "plan", "--builder=go").says("agent/absent.sh")
}

func TestPlanDownloadsNoManifestsAndSaysSo(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("plan asked for %s", r.URL) }))
	defer server.Close()
	project := newCheckedProject(t)
	project.edit(t, "config/kustomization.yaml", "pod.yaml", "pod.yaml, "+server.URL+"/more.yaml")
	project.edit(t, "chart/Chart.yaml", "name:", "dependencies: [{name: sub, version: 1.0.0, repository: '"+server.URL+"'}], name:")
	for _, method := range []string{"kustomize", "helm"} {
		var got struct {
			Unchecked []struct{ Name, Reason string }
		}
		project.run(t, 0, "plan", "--offline=false", "--output=json", "--install="+method).decode(&got)
		if len(got.Unchecked) != 1 || got.Unchecked[0].Name != "operator" || !strings.Contains(got.Unchecked[0].Reason, server.URL) {
			t.Errorf("by %s, the unchecked parts are %+v", method, got.Unchecked)
		}
		project.run(t, 2, "plan", "--install="+method).says("an offline run cannot download")
	}
	project.edit(t, "e2e.yaml", "[config]", "[config, absent]")
	project.run(t, 1, "plan", "--offline=false").says("cannot read the manifests at absent")
}

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
)

func TestExistingClusterRefusals(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		node := `{"metadata":{"name":"%s-node"},"status":{"nodeInfo":{"operatingSystem":"linux","architecture":"%[1]s"}}}`
		_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"NodeList","items":[%s,%s]}`, fmt.Sprintf(node, "amd64"), fmt.Sprintf(node, "arm64"))
	}))
	defer server.Close()
	u := user{dir: t.TempDir()}.with("E2E_ARTIFACTS="+t.TempDir(), "KUBECONFIG=kubeconfig", "E2E_KUBECONFIG_MAIN=kubeconfig")
	writeFile(t, filepath.Join(u.dir, "kubeconfig"),
		`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+server.URL+`"}}]}`)
	writeFile(t, filepath.Join(u.dir, "e2e.yaml"), `version: 1
name: refusals
clusters: {other: {workers: 0}}
components: {thing: {kustomize: {resources: [.]}}}
suites:
  plain: {command: {run: ["true"]}}
  pair: {clusters: {other: []}, command: {run: ["true"]}}
  install: {installs: [thing]}
`)
	existing := []string{"--kubeconfig=kubeconfig", "--registry=" + server.Listener.Addr().String() + "/e2e"}
	for says, args := range map[string][]string{
		"--registry needs --kubeconfig":          {"run", existing[1]},
		"--kubeconfig needs --registry":          {"run", existing[0]},
		"is not HOST/PREFIX":                     {"run", existing[0], "--registry=" + server.URL},
		"--kubeconfig absent":                    {"run", "--kubeconfig=absent", existing[1]},
		"cannot use --workers with --kubeconfig": append([]string{"run", "--workers=2"}, existing...),
		"it needs several clusters":              append([]string{"run", "pair"}, existing...),
		"it installs and removes components":     append([]string{"run", "install"}, existing...),
	} {
		u.run(t, 2, args...).says(says)
	}
	equal(t, "requests so far", requests.Load(), int64(0))
	u.run(t, 2, append([]string{"run"}, existing...)...).says("leaving out suite pair", "linux/amd64: amd64-node", "linux/arm64: arm64-node")
	equal(t, "requests", requests.Load(), int64(1))
}

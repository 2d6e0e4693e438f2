package testenv_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// apiServer is a cluster with a controller of each kind, where each watched namespace gets a pod that runs
// and is deleted. It remembers the requests in order.
type apiServer struct {
	kubeconfig string
	mux        *http.ServeMux

	mu       sync.Mutex
	requests []string
}

func newAPIServer(t *testing.T) *apiServer {
	t.Helper()
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"brief","uid":"1","resourceVersion":"%d"},
		"status":{"phase":"%s","containerStatuses":[{"name":"main","state":{%q:{}}}]}}`
	const controller = `{"items":[{"metadata":{"namespace":%q},"spec":{"template":{"spec":{"containers":[{"image":"manager:1"}]}}}}]}`
	mux := http.NewServeMux()
	for pattern, body := range map[string]string{
		"/api":  `{"versions":["v1"]}`,
		"/apis": `{"groups":[{"name":"apps","versions":[{"groupVersion":"apps/v1","version":"v1"}]}]}`,
		"/api/v1": `{"groupVersion":"v1","resources":[{"name":"namespaces","kind":"Namespace"},{"name":"pods","kind":"Pod","namespaced":true},
			{"name":"serviceaccounts","kind":"ServiceAccount","namespaced":true},{"name":"secrets","kind":"Secret","namespaced":true}]}`,
		"/apis/apps/v1": `{"groupVersion":"apps/v1","resources":[{"name":"deployments","kind":"Deployment","namespaced":true},
			{"name":"statefulsets","kind":"StatefulSet","namespaced":true},{"name":"daemonsets","kind":"DaemonSet","namespaced":true}]}`,
		"/apis/apps/v1/deployments":                         fmt.Sprintf(controller, "operators"),
		"/apis/apps/v1/statefulsets":                        fmt.Sprintf(controller, "stateful"),
		"/apis/apps/v1/daemonsets":                          fmt.Sprintf(controller, "agents"),
		"/api/v1/namespaces/{name}":                         `{"apiVersion":"v1","kind":"Namespace"}`,
		"/api/v1/namespaces/{name}/serviceaccounts/default": `{}`,
		"/api/v1/namespaces/{name}/pods/brief/log":          "last words",
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
	}
	mux.HandleFunc("POST /api/v1/namespaces", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	// The runner follows the namespaces. If that failed, it would ask again at any moment of a test.
	mux.HandleFunc("GET /api/v1/namespaces", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("watch") == "" {
			_, _ = io.WriteString(w, `{"metadata":{"resourceVersion":"1"}}`)
			return
		}
		_, _ = io.WriteString(w, `{"type":"BOOKMARK","object":{"apiVersion":"v1","kind":"Namespace",
			"metadata":{"resourceVersion":"1","annotations":{"k8s.io/initial-events-end":"true"}}}}`)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	pods := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("watch") == "" {
			_, _ = io.WriteString(w, `{"metadata":{"resourceVersion":"1"}}`)
			return
		}
		_, _ = fmt.Fprintf(w, `{"type":"ADDED","object":`+pod+`}{"type":"DELETED","object":`+pod+`}`, 2, "Running", "running", 3, "Succeeded", "terminated")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	mux.HandleFunc("/api/v1/pods", pods)
	mux.HandleFunc("/api/v1/namespaces/{name}/pods", pods)

	s := &apiServer{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), mux: mux}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Method+" "+r.URL.Path)
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server.URL}},
	}, s.kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// history returns the requests so far, one a line.
func (s *apiServer) history() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.requests, "\n") + "\n"
}

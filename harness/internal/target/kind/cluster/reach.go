package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// reachTimeout is how long an engine in a VM may take to forward a port.
const reachTimeout = 10 * time.Second

// requireReach fails if a new API server answers in its node, but we cannot connect to it. An engine's
// address does not show that when its socket is mounted into a container, or is forwarded.
func (m *Manager) requireReach(ctx context.Context, s *state) error {
	client, err := kube.Connect(s.dir.kubeconfig())
	if err != nil {
		return err
	}
	ask := func() error {
		ctx, cancel := context.WithTimeout(ctx, reachTimeout)
		defer cancel()
		return client.Typed.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
	}
	var fix string
	for began := time.Now(); time.Since(began) < reachTimeout; retry.Pause(ctx, pollInterval) {
		err = ask()
		if fix = reachFix(err, http.ProxyFromEnvironment); fix == "" || ctx.Err() != nil {
			return nil
		}
	}
	controlPlane, nodeErr := s.controlPlane()
	if nodeErr == nil {
		_, nodeErr = m.engine.Exec(ctx, controlPlane.ID, nil, "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "get", "--raw=/version")
	}
	// An API server that is only restarting gets the whole of timeouts.cluster.
	if nodeErr != nil || reachFix(ask(), http.ProxyFromEnvironment) == "" {
		return nil
	}
	return fault.Machine("the API server of cluster %s runs, but cannot be reached from here: %w", s.name, err).WithFix("%s", fix)
}

// reachFix returns the advice for a request that did not get to its server, or else "".
func reachFix(err error, proxyFor func(*http.Request) (*url.URL, error)) string {
	var request *url.Error
	if !errors.As(err, &request) {
		return ""
	}
	if address, err := url.Parse(request.URL); err == nil {
		if proxy, _ := proxyFor(&http.Request{URL: address}); proxy != nil {
			return "The request went to HTTPS_PROXY. Add " + address.Hostname() + ", or a range that holds it, to NO_PROXY."
		}
	}
	if failure := new(net.OpError); errors.As(err, &failure) && failure.Op == "dial" {
		return "The engine publishes its ports on another host. Run e2e-runner there, or there in a container with --network host."
	}
	return ""
}

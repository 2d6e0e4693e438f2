package build

import (
	"net/url"
	"os"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/pin"
)

// proxyFlags give a Dockerfile's steps our own proxy, which docker build takes only from Docker's
// config.json. These arguments are in no image and no cache key. Their values, which may hold a
// password, go by the environment.
func proxyFlags(args map[string]string) (flags []string) {
	var proxied bool
	for _, upper := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		for _, name := range []string{upper, strings.ToLower(upper)} {
			value := os.Getenv(name)
			if _, chosen := args[name]; chosen || upper != "NO_PROXY" && isOnLoopback(value) {
				return nil
			}
			if value != "" {
				flags, proxied = append(flags, "--build-arg="+name), proxied || upper != "NO_PROXY"
			}
		}
	}
	if !proxied || engine.ConfigHasProxy() {
		return nil
	}
	return flags
}

// isOnLoopback reports whether a proxy is out of a container's reach.
func isOnLoopback(proxy string) bool {
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	address, err := url.Parse(proxy)
	return err == nil && pin.IsLocal(address.Host)
}

package build

import (
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/pin"
)

var proxyVariable = regexp.MustCompile(`(?i)https?_proxy`)

// proxyFlags give a Dockerfile's steps our own proxy, which docker build takes only from Docker's
// config.json. Their values go by the environment. Docker leaves them out of the image unless the
// Dockerfile declares them, so one that names them gets no proxy that has a login.
func proxyFlags(args map[string]string, dockerfile []byte) (flags []string) {
	mayKeep := proxyVariable.Match(dockerfile)
	var proxied bool
	for _, upper := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		for _, name := range []string{upper, strings.ToLower(upper)} {
			value := os.Getenv(name)
			_, inRecipe := args[name]
			unreachable := upper != "NO_PROXY" && isOnLoopback(value)
			wouldLeak := mayKeep && strings.Contains(value, "@")
			if inRecipe || unreachable || wouldLeak {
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

package build

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhenStepsGetOurProxy(t *testing.T) {
	const company = "HTTPS_PROXY=http://user:secret@proxy.invalid:3128"
	for name, c := range map[string]struct {
		env, config, dockerfile, want string
		args                          map[string]string
	}{
		"no proxy":               {env: "NO_PROXY=localhost"},
		"in the environment":     {env: company + " http_proxy=proxy.invalid:3128 no_proxy=localhost", want: "http_proxy HTTPS_PROXY no_proxy"},
		"on loopback":            {env: "https_proxy=127.0.0.1:3128"},
		"in Docker's config":     {env: company, config: `"proxies": {"default": {"httpsProxy": "http://other.invalid"}}`},
		"in the recipe":          {env: company, args: map[string]string{"https_proxy": ""}},
		"beside another args":    {env: company, args: map[string]string{"VERSION": "1"}, want: "HTTPS_PROXY"},
		"declared, with a login": {env: company, dockerfile: "ARG VERSION \\\n HTTPS_PROXY"},
		"declared, with none":    {env: "HTTPS_PROXY=proxy.invalid", dockerfile: "ARG HTTPS_PROXY", want: "HTTPS_PROXY"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range strings.Fields("HTTP_PROXY= HTTPS_PROXY= NO_PROXY= http_proxy= https_proxy= no_proxy= " + c.env) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			t.Setenv("DOCKER_CONFIG", t.TempDir())
			must(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte("{"+c.config+"}"), 0o644))
			if got := strings.ReplaceAll(strings.Join(proxyFlags(c.args, []byte(c.dockerfile)), " "), "--build-arg=", ""); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

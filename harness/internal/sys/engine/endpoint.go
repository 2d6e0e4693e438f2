package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const defaultContext = "default"

type endpoint struct {
	host    string
	options []client.Opt
}

// findEndpoint follows the docker program: DOCKER_HOST, then DOCKER_CONTEXT, then the current context.
func findEndpoint() (endpoint, error) {
	dir := configDir()
	host, name := os.Getenv(client.EnvOverrideHost), os.Getenv("DOCKER_CONTEXT")
	if host == "" && name == "" {
		var config struct{ CurrentContext string }
		if err := readJSON(filepath.Join(dir, "config.json"), &config); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return endpoint{}, fault.Machine("read Docker's config: %w", err)
		}
		name = config.CurrentContext
	}
	if host != "" || name == "" || name == defaultContext {
		var secure *tlsconfig.Options
		if verify := os.Getenv(client.EnvTLSVerify) != ""; verify || os.Getenv("DOCKER_TLS") != "" {
			secure = certificatesIn(cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir), !verify)
		}
		if host == "" {
			host = defaultHost()
		}
		return newEndpoint(host, secure)
	}
	return contextEndpoint(dir, name)
}

func configDir() string {
	home, _ := os.UserHomeDir() // Without a home there is no config, which is allowed.
	return cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
}

func contextEndpoint(dir, name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints map[string]struct {
			Host          string
			SkipTLSVerify bool
		}
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, fault.Machine("read Docker context %q: %w", name, err).WithFix("Choose one that `docker context ls` lists.")
	}
	docker := meta.Endpoints["docker"]
	secure := certificatesIn(filepath.Join(dir, "contexts", "tls", id, "docker"), docker.SkipTLSVerify)
	if secure.CAFile == "" && secure.CertFile == "" && !docker.SkipTLSVerify {
		secure = nil
	}
	return newEndpoint(docker.Host, secure)
}

func newEndpoint(host string, secure *tlsconfig.Options) (endpoint, error) {
	ssh, err := connhelper.GetConnectionHelper(host)
	if err != nil {
		return endpoint{}, fault.Machine("no Docker engine can be reached at %s: %w", host, err)
	}
	if ssh != nil {
		return endpoint{host, []client.Opt{client.WithHost(ssh.Host), client.WithDialContext(ssh.Dialer)}}, nil
	}
	var options []client.Opt
	if secure != nil {
		config, err := tlsconfig.Client(*secure)
		if err != nil {
			return endpoint{}, fault.Machine("read the certificates for %s: %w", host, err)
		}
		transport := &http.Transport{TLSClientConfig: config}
		options = append(options, client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}))
	}
	return endpoint{host, append(options, client.WithHost(host), client.WithVersionFromEnv())}, nil
}

func certificatesIn(dir string, skipVerify bool) *tlsconfig.Options {
	optional := func(name string) string {
		file := filepath.Join(dir, name)
		if _, err := os.Stat(file); err != nil {
			return ""
		}
		return file
	}
	return &tlsconfig.Options{
		CAFile: optional("ca.pem"), CertFile: optional("cert.pem"), KeyFile: optional("key.pem"),
		InsecureSkipVerify: skipVerify, ExclusiveRootPools: true,
	}
}

func readJSON(file string, into any) error {
	data, err := os.ReadFile(file)
	if err != nil || len(data) == 0 {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

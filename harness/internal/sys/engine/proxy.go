package engine

import "path/filepath"

// ConfigHasProxy reports whether Docker's config.json names a proxy for builds and containers.
func ConfigHasProxy() bool {
	var config struct {
		Proxies map[string]struct{ HTTPProxy, HTTPSProxy string }
	}
	_ = readJSON(filepath.Join(configDir(), "config.json"), &config) // Connecting tells of a bad file.
	for _, proxy := range config.Proxies {
		if proxy.HTTPProxy != "" || proxy.HTTPSProxy != "" {
			return true
		}
	}
	return false
}

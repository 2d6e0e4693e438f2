package scaffold

import (
	"fmt"
	"os"
	"path"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

// newWorkspace is for rendering, with downloads kept in scratch. Offline, something empty stands in for
// each URL, so that the choice among overlays and charts does not depend on the network.
func newWorkspace(r *repository, scratch string) (*source.Workspace, error) {
	settings := &config.Config{Timeouts: config.DefaultTimeouts()}
	standIn := func(url, file, text string) error {
		dir := filepath.Join(scratch, fmt.Sprint("empty-", len(settings.Remotes)))
		settings.Remotes = append(settings.Remotes, config.Remote{URL: url, Offline: config.Path(dir)})
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644)
	}
	for _, file := range r.named(chartFile) {
		var chart struct{ Dependencies []struct{ Name string } }
		// Helm reports a file that is not YAML.
		_ = yaml.Unmarshal([]byte(r.read(file)), &chart)
		for _, dependency := range chart.Dependencies {
			name := path.Base(dependency.Name)
			if err := standIn("*/"+name+":*", "Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: %q, version: 0.0.0}", name)); err != nil {
				return nil, err
			}
		}
	}
	err := standIn("*", "kustomization.yaml", "namePrefix: unused\nresources: []")
	return &source.Workspace{Dir: r.dir, CacheDir: scratch, Config: settings}, err
}

// tellOfRemotes names the URLs that the chosen installations were rendered without.
func (p *project) tellOfRemotes() {
	for _, i := range p.installations() {
		var urls []string
		for _, substitution := range i.substitutions {
			urls = add(urls, substitution.Wanted)
		}
		if len(urls) > 0 {
			p.leaveToUser("%s includes %s, which could not be read offline. To run offline, map it to a folder or a Go module under remotes.", i, some(urls))
		}
	}
}

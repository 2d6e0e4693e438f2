package kustomize

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/download"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

var (
	// remote matches all that kustomize takes for a URL, git's short forms included.
	remote = regexp.MustCompile(`(?i)^(git::)?((https?|ssh|file)://|github\.com[/:]|[a-z][a-z0-9-]*@[^\s/:]+[/:])`)
	web    = regexp.MustCompile(`^https?://`)
	// manifestFile matches a URL that is plainly a file and not a git repository.
	manifestFile = regexp.MustCompile(`\.(ya?ml|json)(\?.*)?$`)
)

func isRemote(location string) bool { return remote.MatchString(location) }

// localise returns what the kustomization in dir should list in place of url.
func (r *renderer) localise(ctx context.Context, dir, url string, use use) (string, error) {
	// The base name is kept, because a generator makes it the file's key.
	sum := sha256.Sum256([]byte(url))
	local := fmt.Sprintf("remote-%x/%s", sum[:4], strings.ReplaceAll(path.Base(url), "..", "_"))
	var err error
	switch {
	case r.offline:
		err = r.standIn(ctx, filepath.Join(dir, local), url, use)
	case download.IsSkipping(ctx):
		r.skipped = cmp.Or(r.skipped, url)
	case web.MatchString(url) && (use == asFile || manifestFile.MatchString(url)):
		r.files.files[filepath.Join(dir, local)], err = download.File(ctx, url, r.workspace.CacheDir, r.workspace.Config.Timeouts.Download.Duration)
	default:
		r.clones = append(r.clones, url)
		return r.fromCache(ctx, url), nil
	}
	return local, err
}

// standIn puts what the config offers for url at a path of the overlay.
func (r *renderer) standIn(ctx context.Context, at, url string, use use) error {
	offline, ok := r.workspace.Config.StandIn(url)
	if !ok {
		return fault.Usage("the manifests include %s, which an offline run cannot download", url).
			WithFix("Map it to a folder or a Go module under remotes in the config, or run with --offline=false.")
	}
	if slices.Contains(r.standingIn, url) {
		return fault.Usage("the stand-in for %s includes that same URL", url)
	}
	r.standingIn = append(r.standingIn, url)
	defer func() { r.standingIn = r.standingIn[:len(r.standingIn)-1] }()

	substitution := report.Substitution{Wanted: url, Used: r.workspace.Describe(offline)}
	if !slices.Contains(r.substitutions, substitution) {
		r.substitutions = append(r.substitutions, substitution)
	}
	if use != asEither {
		return r.mount(ctx, at, offline)
	}
	// Rendered alone, as a release is, it brings no former names or settings to what includes it.
	content, err := build(ctx, r, []config.Path{offline}, resmap.ResMap.AsYaml)
	if err != nil {
		return fmt.Errorf("the stand-in for %s: %w", url, err)
	}
	r.files.files[at] = content
	return nil
}

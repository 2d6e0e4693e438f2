package prune

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/gotool"
	"github.com/trainyard-ci/trainyard/harness/internal/store"
)

// caches are named one by one, since E2E_CACHE_DIR may hold the user's files too.
var caches = slices.Concat([]string{"binaries", "gzip"}, ensured)

// caches does the part that needs the whole cache to itself. The store has a lock for each layer.
func (p *pruner) caches(ctx context.Context, layers *store.Store) {
	if p.Caches {
		p.layers(ctx, layers)
	}
	release, alone := cachedir.UseAlone(p.CacheDir)
	if !alone {
		p.result.InUse = p.Caches
		return
	}
	defer release()
	for _, checkout := range foldersIn(p.path("cherry-pick")) {
		p.removeFiles("temporary", checkout)
	}
	if !p.Caches {
		for _, folder := range foldersIn(p.path("binaries")) {
			if strings.HasSuffix(folder, gotool.ScratchDir("")) {
				p.removeFiles("draft", folder)
			}
		}
		return
	}
	for _, name := range caches {
		p.removeFolder("cache", name)
	}
	if !p.All {
		return
	}
	p.removeFolder("reports", "artifacts")
	if p.Engine != nil {
		names, err := p.Engine.UnusedImages(ctx)
		p.failures = append(p.failures, err)
		for _, name := range names {
			p.removeImage(ctx, name)
		}
	}
}

func (p *pruner) layers(ctx context.Context, layers *store.Store) {
	bytes := layers.Unused()
	if bytes > 0 && !p.DryRun {
		var err error
		bytes, err = layers.Trim(ctx, 0)
		p.failures = append(p.failures, err)
	}
	if bytes > 0 {
		p.result.Removed = append(p.result.Removed, Item{"cache", p.path("store"), bytes})
	}
}

func (p *pruner) removeFolder(kind, name string) {
	if _, err := os.Lstat(p.path(name)); err == nil {
		p.removeFiles(kind, p.path(name))
	}
}

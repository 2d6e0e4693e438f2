package app

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/store"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const loaderVariable = "E2E_LOADER"

// openUnpacked returns nil if the user wants images streamed.
func openUnpacked(docker *engine.Engine, cacheDir string) (*unpacked.Store, error) {
	switch loader := os.Getenv(loaderVariable); loader {
	case "", "link":
		return unpacked.New(docker, unpacked.VolumeName, cacheDir), nil
	case "stream":
		return nil, nil
	default:
		return nil, fault.Usage("%s is %q, not link or stream", loaderVariable, loader)
	}
}

// trimStores waits for a run's sessions, and trims the layer store and the store of unpacked layers, which may be nil.
func trimStores(ctx context.Context, docker *engine.Engine, layers *store.Store, shared *unpacked.Store, limit int64, wait time.Duration, note func(string)) {
	if shared != nil && docker.Lost() == nil {
		ctx, cancel := docker.CleanupContext(ctx, wait)
		defer cancel()
		warnOfTrim(note, errors.Join(shared.Wait(ctx), shared.TrimIfOver(ctx, limit, layers.LastUse)))
	}
	_, err := layers.Trim(ctx, limit)
	warnOfTrim(note, err)
}

// warnOfTrim only warns, since a store that stays over its limit harms no result, and the next trim tries again.
func warnOfTrim(note func(string), err error) {
	if err != nil {
		note("warning: could not trim the cached layers, which e2e-runner prune --caches also removes: " + err.Error())
	}
}

// lastUseIn returns nil for a cache that cannot be opened.
func lastUseIn(cacheDir string) map[string]time.Time {
	if cacheDir == "" {
		return nil
	}
	layers, err := openStore(cacheDir)
	if err != nil {
		return nil
	}
	return layers.LastUse()
}

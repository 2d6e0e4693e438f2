// Package cachedir finds the cache folder and fills parts of it safely across processes.
package cachedir

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const lockPollInterval = 50 * time.Millisecond

// Root returns E2E_CACHE_DIR, or else our folder in the user's cache.
func Root() (string, error) {
	if dir := os.Getenv("E2E_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fault.Machine("no cache folder: %w", err).WithFix("Set E2E_CACHE_DIR.")
	}
	return filepath.Join(dir, "trainyard"), nil
}

// Lock waits for the lock that guards path, which need not exist. A dead process holds no lock.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPollInterval); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// Ensure creates dir, unless it exists, from what fill writes into a draft. It is never half made.
func Ensure(ctx context.Context, dir string, fill func(draft string) error) error {
	unlock, err := Lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	draft := dir + ".draft"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o755); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	if err := fill(draft); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

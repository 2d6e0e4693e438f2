package pipeline

import (
	"os"
	"path/filepath"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// keptArtifacts is how many runs' default folders stay in the cache.
const keptArtifacts = 50

// PrepareArtifacts returns the folder asked for or, without one, a new folder in the cache.
func PrepareArtifacts(asked, cacheDir string) (string, error) {
	if asked != "" {
		if err := os.MkdirAll(asked, 0o755); err != nil {
			return "", fault.Usage("--artifacts: %w", err)
		}
		return filepath.Abs(asked)
	}
	root := filepath.Join(cacheDir, "artifacts")
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	// The names start with the time, so ReadDir lists the oldest first.
	earlier, err := os.ReadDir(root)
	if err != nil {
		return "", err
	}
	for _, old := range earlier[:max(0, len(earlier)-keptArtifacts+1)] {
		if err := os.RemoveAll(filepath.Join(root, old.Name())); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(root, time.Now().UTC().Format("20060102-150405-"))
}

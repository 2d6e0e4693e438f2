package cachedir

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const (
	draftSuffix     = ".draft"
	checksumsSuffix = ".seal"
)

// checksums holds the fingerprint of each file that a folder was made with.
type checksums map[string]string

// Ensure creates dir from what fill writes into a draft, unless it is there with those files
// unchanged. It is never half made. Each call reads all of it, so it should be small.
func Ensure(ctx context.Context, dir string, fill func(draft string) error) error {
	unlock, err := Lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Lstat(dir); err == nil {
		if isIntact(dir) {
			return nil
		}
		progress.Note(ctx, "%s is damaged; recreating it", dir)
	}
	draft := dir + draftSuffix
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
	files, err := checksumsOf(draft)
	if err != nil {
		return err
	}
	if err := publish(draft, dir, files); err != nil {
		return err
	}
	data, _ := json.Marshal(files) // Strings always marshal.
	return os.WriteFile(dir+checksumsSuffix, data, 0o644)
}

// publish repairs a folder that is there file by file, since another run may be working in it.
func publish(draft, dir string, files checksums) error {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && repair(draft, dir, files) == nil {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// repair leaves the draft whole, to replace the folder if it fails.
func repair(draft, dir string, files checksums) error {
	for name, want := range files {
		file := filepath.Join(dir, name)
		if got, err := fingerprint(file); err == nil && got == want {
			continue
		}
		if err := os.Link(filepath.Join(draft, name), file+draftSuffix); err != nil {
			return err
		}
		if err := os.Rename(file+draftSuffix, file); err != nil {
			return err
		}
	}
	return nil
}

func isIntact(dir string) bool {
	var files checksums
	if data, err := os.ReadFile(dir + checksumsSuffix); err != nil || json.Unmarshal(data, &files) != nil {
		return false
	}
	for name, want := range files {
		if got, err := fingerprint(filepath.Join(dir, name)); err != nil || got != want {
			return false
		}
	}
	return true
}

func checksumsOf(dir string) (checksums, error) {
	files := checksums{}
	return files, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fingerprint(filepath.Join(dir, name))
		}
		return err
	})
}

// fingerprint covers a file's content, and whether it is executable.
func fingerprint(file string) (string, error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(file)
	return fmt.Sprintf("%x %o", sha256.Sum256(data), info.Mode()&0o100), err
}

package cachedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Drafts calls found for each half-made folder in parent that a dead process's Ensure left. No other
// process touches the draft during the call.
func Drafts(parent string, found func(draft string)) {
	for _, name := range namesWithSuffix(parent, draftSuffix) {
		dir := filepath.Join(parent, name)
		if !IsKey(name) {
			continue
		}
		if unlock, ok := TryLock(dir); ok {
			if _, err := os.Lstat(dir + draftSuffix); err == nil {
				found(dir + draftSuffix)
			}
			unlock()
		}
	}
}

// Entries returns the folders in parent that Ensure has made, each followed by the checksum file that shows so.
func Entries(parent string) (paths []string) {
	for _, name := range namesWithSuffix(parent, checksumsSuffix) {
		if dir := filepath.Join(parent, name); IsKey(name) && isFile(dir+checksumsSuffix) {
			paths = append(paths, dir, dir+checksumsSuffix)
		}
	}
	return paths
}

// RemoveStaleLocks removes the files in parent that dead processes' calls of Lock left.
func RemoveStaleLocks(parent string) {
	for _, name := range namesWithSuffix(parent, lockSuffix) {
		guarded := filepath.Join(parent, name)
		if info, err := os.Lstat(guarded + lockSuffix); err != nil || info.Mode() != lockMode {
			continue
		}
		if unlock, ok := TryLock(guarded); ok {
			unlock()
		}
	}
}

// namesWithSuffix returns the names in parent that end in suffix, without it.
func namesWithSuffix(parent, suffix string) (names []string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if name, matches := strings.CutSuffix(entry.Name(), suffix); matches {
			names = append(names, name)
		}
	}
	return names
}

// Size returns the bytes of the files at and under path that can be read.
func Size(path string) (bytes int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

// Remove is os.RemoveAll for a folder in which other programs have worked. It copes with read-only
// folders, and refuses to empty another file system that is mounted inside.
func Remove(path string) error {
	top, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	err = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // RemoveAll tells of what stays.
		}
		if info, err := entry.Info(); err == nil && statOf(info).Dev != statOf(top).Dev {
			return fmt.Errorf("%s was not removed, because something is mounted at %s", path, name)
		}
		_ = os.Chmod(name, 0o700)
		return nil
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

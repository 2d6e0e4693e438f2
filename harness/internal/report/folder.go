package report

import (
	"os"
	"path/filepath"
)

// folderMark is in each folder that FreshFolder has made.
const folderMark = ".trainyard"

// FreshFolder makes a folder for evidence, without what an earlier run saved there. Only a folder that
// it made itself is emptied, since the artifacts may be among the user's own files.
func FreshFolder(dir string) error {
	mark := filepath.Join(dir, folderMark)
	if info, err := os.Lstat(mark); err == nil && info.Mode().IsRegular() {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o644)
}

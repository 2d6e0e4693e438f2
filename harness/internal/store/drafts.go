package store

import "path/filepath"

// DeadDrafts calls found with the path of each half-written blob that a dead process left. No other
// process takes the file during the call.
func (s *Store) DeadDrafts(found func(draft string)) {
	drafts, _ := s.list(draftsDir)
	for _, draft := range drafts {
		path := filepath.Join(s.dir, draftsDir, draft.Name())
		if file, err := lockExclusively(path); err == nil {
			found(path)
			_ = file.Close()
		}
	}
}

// Unused returns the bytes of the blobs that no live process holds.
func (s *Store) Unused() (bytes int64) {
	blobs, _ := s.list(blobsDir)
	for _, blob := range blobs {
		if !inUse(filepath.Join(s.dir, blobsDir, blob.Name())) {
			bytes += blob.Size()
		}
	}
	return bytes
}

package report

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Limits on the logs in report.html.
const (
	maxLogBytes     = 64 << 10
	minLogBytes     = 1 << 10
	maxAllLogsBytes = 4 << 20
	maxFolderLogs   = 60
)

// logFolder is the part of a failure's logs and events that the page holds.
type logFolder struct {
	Path  string
	Files []logFile
	// LeftOut counts the further files.
	LeftOut int
}

type logFile struct {
	// Path is from the report's folder, and Name from the logFolder.
	Path, Name string
	Size       int64
	// Tail is the end of the file, and all of it unless Cut is set.
	Tail string
	Cut  bool
}

// isInside says that a path from a report, which anyone may have written, names something below it.
func isInside(name string) bool {
	name = path.Clean(name)
	return fs.ValidPath(name) && name != "."
}

// readLogs returns the ends of the logs in some folders of dir, which share about budget bytes
// evenly. It reads nothing outside dir, and passes over what it cannot read.
func readLogs(dir string, folders []string, budget int) map[string]*logFolder {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	found := map[string]*logFolder{}
	folders = slices.Compact(slices.Sorted(slices.Values(folders)))
	for _, folder := range folders {
		names := logsIn(root, folder)
		if len(names) == 0 {
			continue
		}
		share := budget / len(folders)
		kept := names[:min(len(names), maxFolderLogs, share/minLogBytes)]
		logs := &logFolder{Path: folder}
		for i, name := range kept {
			// What a short file leaves of its share goes to those after it.
			if file, err := readTail(root, name, min(maxLogBytes, share/(len(kept)-i))); err == nil {
				file.Name = strings.TrimPrefix(name, path.Clean(folder)+"/")
				logs.Files, share = append(logs.Files, file), share-len(file.Tail)
			}
		}
		logs.LeftOut, found[folder] = len(names)-len(logs.Files), logs
	}
	return found
}

// logsIn lists a folder's logs and events, those most likely to hold a cause first.
func logsIn(root *os.Root, folder string) (names []string) {
	if !isInside(folder) {
		return nil
	}
	_ = fs.WalkDir(root.FS(), path.Clean(folder), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && (path.Ext(name) == ".log" || entry.Name() == "events.txt") {
			names = append(names, name)
		}
		return nil
	})
	rank := func(name string) int {
		return slices.IndexFunc([]string{"/output.log", ".previous.log", "/events.txt", ""}, func(end string) bool { return strings.HasSuffix(name, end) })
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return names
}

func readTail(root *os.Root, name string, limit int) (logFile, error) {
	opened, err := root.Open(name)
	if err != nil {
		return logFile{}, err
	}
	defer func() { _ = opened.Close() }()
	info, err := opened.Stat()
	if err != nil {
		return logFile{}, err
	}
	start := max(0, info.Size()-int64(limit))
	tail, err := io.ReadAll(io.NewSectionReader(opened, start, int64(limit)))
	// The first line has lost its start. A very long one may be all that there is.
	if end := bytes.IndexByte(tail, '\n'); start > 0 && end >= 0 && end < len(tail)/2 {
		tail = tail[end+1:]
	}
	return logFile{Path: name, Size: info.Size(), Tail: string(tail), Cut: start > 0}, err
}

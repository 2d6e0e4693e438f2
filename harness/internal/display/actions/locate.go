package actions

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
)

// longestPath bounds how far before a line number a path may start.
const longestPath = 512

var lineNumber = regexp.MustCompile(`:([1-9]\d{0,8})(?::([1-9]\d{0,8}))?\b(:?)`)

// place is a line of a file in the repository. The zero place is nowhere.
type place struct {
	file         string
	line, column int
	// leadsMessage tells a compiler's "FILE:LINE: message" from a frame of a stack trace.
	leadsMessage bool
}

// locator finds mentions of the repository's files in text.
type locator struct {
	// module is the workspace's. Compiled specs may be its files, whatever is under test.
	workspace, module string
	roots             []root
}

// root is a folder that paths may be relative to. Programs built with -trimpath name it by its module.
type root struct{ dir, module string }

func newLocator(dirs []string) locator {
	workspace, _ := filepath.EvalSymlinks(os.Getenv("GITHUB_WORKSPACE"))
	l := locator{workspace: workspace}
	for _, dir := range dirs {
		l.roots = append(l.roots, root{dir, moduleIn(dir)})
	}
	l.module = moduleIn(workspace)
	return l
}

func moduleIn(dir string) string {
	goMod, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return modfile.ModulePath(goMod)
}

// first returns the first FILE:LINE in text whose file is in the repository.
func (l locator) first(text string) place {
	for line := range strings.Lines(text) {
		for _, match := range lineNumber.FindAllStringSubmatchIndex(line, -1) {
			if file := l.fileEnding(line[max(0, match[0]-longestPath):match[0]]); file != "" {
				at := place{file: file, leadsMessage: match[7] > match[6]}
				at.line, _ = strconv.Atoi(line[match[2]:match[3]])
				if match[4] >= 0 {
					at.column, _ = strconv.Atoi(line[match[4]:match[5]])
				}
				return at
			}
		}
	}
	return place{}
}

// inCodeUnderTest returns the place of a line whose file is named from the last root.
func (l locator) inCodeUnderTest(file string, line int) place {
	if len(l.roots) == 0 {
		return place{}
	}
	return place{file: l.inRepository(filepath.Join(l.roots[len(l.roots)-1].dir, file)), line: line}
}

// fileEnding returns the file whose path ends text. A path may hold spaces, so the longest wins.
func (l locator) fileEnding(text string) string {
	for path, more := strings.TrimSpace(text), true; more; _, path, more = strings.Cut(path, " ") {
		for _, candidate := range l.readings(path) {
			if file := l.inRepository(candidate); file != "" {
				return file
			}
		}
	}
	return ""
}

// readings returns the absolute paths that a path may stand for.
func (l locator) readings(path string) (paths []string) {
	if filepath.IsAbs(path) {
		return []string{path}
	}
	for _, root := range l.roots {
		paths = append(paths, filepath.Join(root.dir, strings.TrimPrefix(path, root.module+"/")))
	}
	if inside, ok := strings.CutPrefix(path, l.module+"/"); ok {
		paths = append(paths, filepath.Join(l.workspace, inside))
	}
	return paths
}

// inRepository returns a file's path from the top of its checkout, which may be below the
// workspace, or "" if it is not a file in the workspace.
func (l locator) inRepository(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	path, _ = filepath.EvalSymlinks(path)
	if !filepath.IsAbs(l.workspace) || !strings.HasPrefix(path, l.workspace+"/") {
		return ""
	}
	top := filepath.Dir(path)
	for ; top != l.workspace; top = filepath.Dir(top) {
		// A submodule's .git is a file.
		if info, err := os.Stat(filepath.Join(top, ".git")); err == nil && info.IsDir() {
			break
		}
	}
	return strings.TrimPrefix(path, top+"/")
}

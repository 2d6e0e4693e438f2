//go:build long

package test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// reader does what a page says, in a shell that starts in a clone of Trainyard.
type reader struct {
	checkout
	// home holds the clones, and bin is first on PATH.
	home, bin string
}

// cue is what a page's prose says about a command. With no cue, a command must exit 0.
type cue struct {
	before func()
	after  func(*process)
	exit   int
	says   []string
	// until is what a command that does not end prints once it is ready. The reader leaves it running.
	until string
	// runBy is a file of ours that has the command, which is then not run here.
	runBy string
}

// newReader has no e2e-runner on PATH until the page installs one, or the test calls installed.
func newReader(t *testing.T) *reader {
	t.Helper()
	r := &reader{home: t.TempDir(), bin: t.TempDir()}
	r.user = user{dir: filepath.Join(r.home, "trainyard")}.with("BROWSER=true", "GOBIN="+r.bin, "PATH="+r.bin+":"+os.Getenv("PATH"),
		"GIT_EDITOR=true", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	for file := range strings.SplitSeq(strings.TrimSuffix(shell(t, "..", "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00"), "\x00") {
		if _, err := os.Stat(filepath.Join("..", file)); err == nil {
			writeFile(t, filepath.Join(r.dir, file), readFile(t, filepath.Join("..", file)))
		}
	}
	return r
}

// installed puts the runner on PATH, and goes to a folder.
func (r *reader) installed(t *testing.T, dir string) {
	t.Helper()
	if err := os.Symlink(program, filepath.Join(r.bin, "e2e-runner")); err != nil {
		t.Fatal(err)
	}
	r.dir = dir
}

// follow types each command of a page, and adds the lines that it says to add to e2e.yaml. Cues go by the whole command.
func (r *reader) follow(t *testing.T, page string, cues map[string]cue) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			<-r.start(t, "down").ended
		}
	})
	unused := maps.Clone(cues)
	for _, block := range blocksOf(t, page) {
		if block.under != "" {
			block.addTo(t, r.checkout)
		}
		for _, command := range block.commands() {
			r.types(t, command, cues[command])
			delete(unused, command)
		}
	}
	equal(t, "commands that "+page+" lacks", slices.Sorted(maps.Keys(unused)), nil)
}

func (r *reader) types(t *testing.T, command string, c cue) {
	t.Helper()
	if c.before != nil {
		c.before()
	}
	verb, rest, _ := strings.Cut(command, " ")
	switch {
	case c.runBy != "":
		equal(t, c.runBy+" has "+command, strings.Contains(readFile(t, filepath.Join("..", c.runBy)), command), true)
	case verb == "cd":
		r.dir = r.printed(t, command, "PWD")
	case verb == "export":
		name, _, _ := strings.Cut(rest, "=")
		r.user = r.with(name + "=" + r.printed(t, command, name))
	default:
		p := r.startProgram(t, "sh", "-c", "exec "+command)
		if c.until == "" {
			p.wait(c.exit)
		} else {
			p.awaits(c.until, 1)
		}
		t.Logf("$ %s\n%s", command, p.output())
		if p.says(c.says...); c.after != nil {
			c.after(p)
		}
	}
}

// printed returns a variable as it is after a command.
func (r *reader) printed(t *testing.T, command, variable string) string {
	t.Helper()
	p := r.startProgram(t, "sh", "-ec", command+"\nprintf %s \"${"+variable+":?}\"")
	return p.wait(0).stdout.String()
}

package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedBlock    = regexp.MustCompile("(?s)(?:under `(\\w+:)`\n\n)?```(\\w+)\n(.*?)```")
	runnerCommand  = regexp.MustCompile(`(?:^|\$\()e2e-runner ([^)]*)`)
	conflictFolder = regexp.MustCompile(`edit the files in (.*), then`)
)

func guide(name string) string { return "../docs/guides/" + name + ".md" }

// block is a page's commands, output or file. If under is set, it has lines to add under that key of e2e.yaml.
type block struct{ under, language, text string }

func blocksOf(t *testing.T, page string) (blocks []block) {
	t.Helper()
	for _, found := range fencedBlock.FindAllStringSubmatch(readFile(t, page), -1) {
		blocks = append(blocks, block{found[1], found[2], found[3]})
	}
	return blocks
}

// commands leaves out prompts and comments.
func (b block) commands() (commands []string) {
	for line := range strings.Lines(b.text) {
		if line, prompted := strings.CutPrefix(line, "$ "); b.language == "sh" || b.language == "console" && prompted {
			command, _, _ := strings.Cut(line, " # ")
			commands = append(commands, strings.TrimSpace(command))
		}
	}
	return commands
}

func (b block) addTo(t *testing.T, c checkout) {
	t.Helper()
	c.edit(t, "e2e.yaml", "\n"+b.under+"\n", "\n"+b.under+"\n"+b.text)
}

// newClone clones a repository of some code, with the branches and pull requests that the guides name.
func newClone(t *testing.T, code, dir string) checkout {
	t.Helper()
	origin := checkout{user{dir: filepath.Join(t.TempDir(), "origin")}}
	if err := os.CopyFS(origin.dir, os.DirFS(code)); err != nil {
		t.Fatal(err)
	}
	origin.git(t, "init", "--quiet", "--initial-branch=master")
	writeFile(t, filepath.Join(origin.dir, "shared.txt"), "first\n")
	origin.commit(t, "Add the operator")
	for _, step := range []struct{ subject, file, ref string }{
		{"chore: release 2.2", "shared.txt", "heads/release-2.2"},
		{"feat: needed (#3516)", "shared.txt", "heads/release-2.3"},
		{"fix: conflicts on 2.2 (#3651)", "shared.txt", "pull/3651/head"},
		{"fix: applies (#3891)", "own.txt", "pull/3891/head"},
	} {
		writeFile(t, filepath.Join(origin.dir, step.file), step.subject+"\n")
		origin.git(t, "update-ref", "refs/"+step.ref, origin.commit(t, step.subject))
	}
	origin.git(t, "clone", "--quiet", ".", dir)
	return checkout{user{dir: dir}}
}

func newTrainerClone(t *testing.T) checkout {
	t.Helper()
	return newClone(t, releasedTrainer(t), filepath.Join(t.TempDir(), "trainer"))
}

// Each e2e-runner command runs as it is written, but with no engine. One that needs an engine must get as far as
// missing it, and plan must accept the suites and flags of one that would test. Only plan checks watch, which never ends.
// TestTutorial and the TestFollowing tests have clusters.
func TestTheGuidesCommands(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs Trainer's and JobSet's modules")
	}
	pages, err := filepath.Glob("../docs/guides/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no guides: %v", err)
	}
	for _, page := range append(pages, "../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			newCheckout := newTrainerClone
			if page == tutorial {
				newCheckout = newBareExample
			}
			c := newCheckout(t)
			c.user = withoutEngine(t, c.user).with("E2E_CACHE_DIR="+t.TempDir(), "BROWSER=true",
				"PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
			ran := 0
			for _, block := range blocksOf(t, page) {
				if block.under != "" {
					block.addTo(t, c)
				}
				for _, command := range block.commands() {
					if found := runnerCommand.FindStringSubmatch(command); found != nil {
						c.user = runWithoutEngine(t, c.user, found[1])
						ran++
					}
				}
			}
			if ran == 0 {
				t.Error("the page has no command")
			}
		})
	}
}

// runWithoutEngine returns the user with the variables that later commands may name.
func runWithoutEngine(t *testing.T, u user, line string) user {
	t.Helper()
	typed := func(code int, line string) *process {
		t.Helper()
		return u.startProgram(t, "sh", "-c", "exec e2e-runner "+line).wait(code)
	}
	command, args, _ := strings.Cut(line, " ")
	switch {
	case line == "test --failed":
		typed(2, line).says("no spec failed")
	case strings.HasPrefix(line, "report merge"):
		typed(3, line).says("merged from 2 shards")
	case slices.Contains([]string{"run", "up", "test", "watch"}, command):
		typed(0, "plan --check=false "+args)
		if command != "watch" {
			typed(3, line).says("engine")
		}
	case strings.HasPrefix(line, "cherry-pick 3651 --onto release-2.2"):
		found := conflictFolder.FindStringSubmatch(typed(1, line).says("conflict", "needs:", "(#3516)").output())
		if found != nil {
			left := checkout{user{dir: found[1]}}
			writeFile(t, filepath.Join(left.dir, "shared.txt"), "resolved\n")
			left.git(t, "add", "--all")
			left.git(t, "-c", "core.editor=true", "cherry-pick", "--continue")
			return u.with("FOLDER=" + left.dir)
		}
	case slices.Contains([]string{"init", "plan", "parity", "backports", "report"}, command), strings.Contains(args, "--check-only"):
		typed(0, line)
	default:
		typed(3, line).says("engine")
	}
	return u
}

package build

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// stage is a stage of a Dockerfile and what it reads, by FROM, COPY --from or RUN --mount.
type stage struct {
	name   string
	images []string
	stages []int
}

type stages []stage

func parseStages(dockerfile []byte, args map[string]string, arch string) (stages, error) {
	parsed, err := parser.Parse(bytes.NewReader(dockerfile))
	if err != nil {
		return nil, err
	}
	scope := newGlobalArgs(parsed.EscapeToken, args, arch)
	var all stages
	sources := map[int][]string{}
	for _, line := range parsed.AST.Children {
		words := wordsOf(line)
		switch command := strings.ToLower(line.Value); {
		case command == "from" && len(words) > 0:
			base, err := scope.expand(words[0])
			if err != nil {
				return nil, err
			}
			var next stage
			next.read(base, all.index(base))
			if len(words) == 3 {
				next.name = words[2]
			}
			all = append(all, next)
		case len(all) > 0:
			sources[len(all)-1] = append(sources[len(all)-1], sourcesIn(line.Flags)...)
		case command == "arg":
			if err := scope.declare(words); err != nil {
				return nil, err
			}
		}
	}
	// Unlike FROM, these may name a later stage, or give a stage's number.
	for i, names := range sources {
		for _, name := range names {
			index, err := strconv.Atoi(name)
			if err != nil {
				index = all.index(name)
			}
			all[i].read(name, index)
		}
	}
	return all, nil
}

func wordsOf(line *parser.Node) []string {
	var words []string
	for word := line.Next; word != nil; word = word.Next {
		words = append(words, word.Value)
	}
	return words
}

func sourcesIn(flags []string) []string {
	var sources []string
	for _, flag := range flags {
		if source, ok := strings.CutPrefix(flag, "--from="); ok {
			sources = append(sources, source)
		}
		if mount, ok := strings.CutPrefix(flag, "--mount="); ok {
			for field := range strings.SplitSeq(mount, ",") {
				if source, ok := strings.CutPrefix(field, "from="); ok {
					sources = append(sources, source)
				}
			}
		}
	}
	return sources
}

func (s *stage) read(name string, index int) {
	if index >= 0 {
		s.stages = append(s.stages, index)
	} else if name != "scratch" {
		s.images = append(s.images, name)
	}
}

func (all stages) index(name string) int {
	return slices.IndexFunc(all, func(s stage) bool { return name != "" && strings.EqualFold(s.name, name) })
}

// imagesFor returns the images that BuildKit reads for a target, which defaults to the last stage.
func (all stages) imagesFor(target string) ([]string, error) {
	last := len(all) - 1
	if target != "" {
		if last = all.index(target); last < 0 {
			return nil, fault.Usage("it has no stage %q", target)
		}
	}
	var needed stages
	seen := map[int]bool{}
	for pending := []int{last}; len(pending) > 0; pending = pending[1:] {
		if i := pending[0]; !seen[i] && i >= 0 && i < len(all) {
			seen[i] = true
			needed = append(needed, all[i])
			pending = append(pending, all[i].stages...)
		}
	}
	return needed.allImages(), nil
}

func (all stages) allImages() []string {
	var images []string
	for _, s := range all {
		images = append(images, s.images...)
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// globalArgs are the variables that FROM lines can use.
type globalArgs struct {
	lexer         *shell.Lex
	given, values map[string]string
}

func newGlobalArgs(escape rune, given map[string]string, arch string) globalArgs {
	values := map[string]string{}
	for _, side := range []string{"BUILD", "TARGET"} {
		maps.Copy(values, map[string]string{side + "OS": "linux", side + "ARCH": arch, side + "PLATFORM": "linux/" + arch})
	}
	return globalArgs{lexer: shell.NewLex(escape), given: given, values: values}
}

func (g globalArgs) declare(declarations []string) (err error) {
	for _, declaration := range declarations {
		name, fallback, hasFallback := strings.Cut(declaration, "=")
		if value, ok := g.given[name]; ok {
			g.values[name] = value
		} else if hasFallback {
			if g.values[name], err = g.expand(fallback); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g globalArgs) expand(word string) (string, error) {
	var env []string
	for name, value := range g.values {
		env = append(env, name+"="+value)
	}
	expanded, _, err := g.lexer.ProcessWord(word, shell.EnvsFromSlice(env))
	return expanded, err
}

// cutSyntax returns the frontend that a Dockerfile names, if any, and the Dockerfile without that
// line. Its instructions keep their line numbers.
func cutSyntax(dockerfile []byte) (frontend string, without []byte) {
	dockerfile = bytes.TrimPrefix(dockerfile, []byte("\ufeff"))
	frontend, _, location, ok := parser.DetectSyntax(dockerfile)
	if !ok || location[0].Start.Line < 1 {
		return "", dockerfile
	}
	lines := slices.Collect(bytes.Lines(dockerfile))
	lines = slices.Delete(lines, location[0].Start.Line-1, location[0].Start.Line)
	// An empty line among the other directives would turn those after it into comments.
	others, _ := new(parser.DirectiveParser).ParseAll(bytes.Join(lines, nil))
	return frontend, bytes.Join(slices.Insert(lines, len(others), []byte("\n")), nil)
}

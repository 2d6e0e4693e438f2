package shipped

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/script"
)

type reader struct {
	Request
	lexer *shell.Lex
	// globals are the arguments that are declared before the first FROM.
	globals, defaults map[string]string
	stages            []*stage
}

// stage is the image so far.
type stage struct {
	Image
	name string
	args map[string]string
}

var knownFlag = regexp.MustCompile(`^--(from|mount|chown|chmod)=`)

// readStages returns the target.
func (r *reader) readStages() (*stage, error) {
	parsed, err := parser.Parse(bytes.NewReader(r.Dockerfile))
	if err != nil {
		return nil, err
	}
	r.lexer = shell.NewLex(parsed.EscapeToken)
	r.globals = map[string]string{}
	for _, side := range []string{"BUILD", "TARGET"} {
		maps.Copy(r.globals, map[string]string{side + "OS": "linux", side + "ARCH": r.Arch, side + "PLATFORM": "linux/" + r.Arch})
	}
	current := &stage{args: r.globals}
	for _, line := range parsed.AST.Children {
		// The engine may know newer flags than our copy of BuildKit does.
		known := *line
		known.Flags = slices.DeleteFunc(slices.Clone(line.Flags), func(flag string) bool { return !knownFlag.MatchString(flag) })
		instruction, err := instructions.ParseInstruction(&known)
		from, isFrom := instruction.(*instructions.Stage)
		switch {
		case err != nil, slices.ContainsFunc(line.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--exclude") || flag == "--parents" }):
			current.gap("line %d is not understood", line.StartLine)
		case isFrom && r.isTarget(current):
			return current, nil
		case isFrom:
			current = r.newStage(from)
		default:
			r.follow(current, instruction)
		}
	}
	if len(r.stages) == 0 {
		return nil, errors.New("it has no FROM")
	}
	if r.Target != "" && !r.isTarget(current) {
		return nil, fmt.Errorf("it has no stage %q", r.Target)
	}
	return current, nil
}

func (r *reader) isTarget(s *stage) bool {
	return r.Target != "" && strings.EqualFold(s.name, r.Target)
}

func (r *reader) newStage(from *instructions.Stage) *stage {
	next := &stage{name: from.Name, args: map[string]string{}}
	base := r.expand(&stage{args: r.globals}, from.BaseName)
	if parent := r.stage(base); parent != nil {
		next.Image, next.args = parent.Image, maps.Clone(parent.args)
		next.Env, next.Entries = maps.Clone(parent.Env), slices.Clone(parent.Entries)
	} else {
		next.Image = Image{Base: base, Env: map[string]string{}}
	}
	r.stages = append(r.stages, next)
	return next
}

// stage finds an earlier stage by its name or number.
func (r *reader) stage(name string) *stage {
	for i, s := range r.stages {
		if name != "" && strings.EqualFold(s.name, name) || name == strconv.Itoa(i) {
			return s
		}
	}
	return nil
}

// dir is the working folder. Where the Dockerfile sets none, it is that of the usual bases.
func (s *stage) dir() string {
	switch {
	case s.WorkDir != "":
		return s.WorkDir
	case strings.Contains(s.Base, "distroless/") && strings.Contains(s.Base, "nonroot"):
		return "/home/nonroot"
	case strings.HasPrefix(path.Base(s.Base), "golang"):
		return "/go"
	}
	return "/"
}

func (s *stage) variables() map[string]string {
	all := map[string]string{"PATH": "${PATH}"}
	if strings.HasPrefix(path.Base(s.Base), "golang") {
		all["GOPATH"] = "/go"
	}
	maps.Copy(all, s.args)
	maps.Copy(all, s.Env)
	return all
}

func (r *reader) expand(s *stage, word string) string {
	var env []string
	for name, value := range s.variables() {
		env = append(env, name+"="+value)
	}
	expanded, _, err := r.lexer.ProcessWord(word, shell.EnvsFromSlice(env))
	if err != nil {
		s.gap("%s cannot be expanded", word)
	}
	return expanded
}

func (r *reader) follow(s *stage, instruction any) {
	switch step := instruction.(type) {
	case *instructions.ArgCommand:
		for _, arg := range step.Args {
			r.declare(s, arg)
		}
	case *instructions.EnvCommand:
		// The values of one instruction all see the variables as they were before it.
		set := map[string]string{}
		maps.Copy(set, s.Env)
		for _, pair := range step.Env {
			set[pair.Key] = r.expand(s, pair.Value)
		}
		s.Env = set
	case *instructions.WorkdirCommand:
		s.WorkDir = join(s.dir(), r.expand(s, step.Path))
	case *instructions.UserCommand:
		s.User = r.expand(s, step.User)
	case *instructions.EntrypointCommand:
		s.Entrypoint = commandLine(step.ShellDependantCmdLine)
	case *instructions.CmdCommand:
		s.Cmd = commandLine(step.ShellDependantCmdLine)
	case *instructions.CopyCommand:
		r.copy(s, step.From, step.SourcesAndDest, step.Chmod, step.Chown)
	case *instructions.AddCommand:
		if i := slices.IndexFunc(step.SourcePaths, fetchedOrUnpacked.MatchString); i >= 0 {
			s.gap("it adds %s", step.SourcePaths[i])
		} else {
			r.copy(s, "", step.SourcesAndDest, step.Chmod, step.Chown)
		}
	case *instructions.RunCommand:
		r.run(s, step)
	}
}

var fetchedOrUnpacked = regexp.MustCompile(`://|^git@|\.(tar(\.\w+)?|tgz)$`)

func (r *reader) declare(s *stage, arg instructions.KeyValuePairOptional) {
	value, set := r.globals[arg.Key]
	if arg.Value != nil {
		value, set = r.expand(s, *arg.Value), true
	}
	r.defaults[arg.Key] = cmp.Or(r.defaults[arg.Key], value)
	if given, ok := r.Args[arg.Key]; ok {
		value, set = given, true
	}
	if set {
		s.args[arg.Key] = value
	}
}

func commandLine(line instructions.ShellDependantCmdLine) []string {
	if line.PrependShell {
		return []string{"/bin/sh", "-c", strings.Join(line.CmdLine, " ")}
	}
	return append([]string{}, line.CmdLine...)
}

// onlySystemFiles matches a step that adds no more than CA certificates and time zones, and cleans up.
var onlySystemFiles = regexp.MustCompile(`^(\s*(apk|apt-get|add|install|update|upgrade|clean|ca-certificates|update-ca-certificates|tzdata|rm|/var/(lib/apt|cache)/\S*|-[\w-]+|&&|;)(\s+|$))+$`)

// run follows a RUN step for the programs that it compiles and where it puts them.
func (r *reader) run(s *stage, step *instructions.RunCommand) {
	text := strings.Join(step.CmdLine, " ")
	for _, document := range step.Files {
		text = document.Data
	}
	if onlySystemFiles.MatchString(text) {
		s.SystemFiles = true
		return
	}
	const shownWords = 8
	words := strings.Fields(text)
	if len(words) > shownWords {
		words = append(words[:shownWords], "...")
	}
	s.gap("it runs %.100q", strings.Join(words, " "))
	own := len(s.Entries)
	// BuildKit leaves a mount's options unread until they are expanded, and fails on one that is newer than it.
	_ = step.Expand(func(word string) (string, error) { return r.expand(s, word), nil })
	for _, mount := range instructions.GetMounts(step) {
		if mount.From == "" && mount.Target != "" && mount.Type == instructions.MountTypeBind {
			s.Entries = append(s.Entries, Entry{Path: join(s.dir(), mount.Target), Source: path.Join(r.Context, mount.Source)})
		}
	}
	mounted := len(s.Entries)
	tracer := script.Tracer{Arch: r.Arch, Read: func(name string) (string, bool) {
		source, _ := r.sourceOf(s, name)
		return readText(r.Files, source)
	}}
	for _, command := range tracer.Shell(text, s.dir(), s.variables()) {
		name, args := command.Tool()
		_, operands := script.ParseFlags(args, "m")
		switch last := len(operands) - 1; {
		case name == "go", name == "xx-go":
			s.Entries = append(s.Entries, r.compile(command, func(name string) (string, bool) { return r.sourceOf(s, name) })...)
		case name == "ln" && last == 1:
			s.Entries = append(s.Entries, Entry{Path: command.Path(operands[1]), Link: operands[0]})
		case slices.Contains([]string{"cp", "mv", "install"}, name) && last > 0:
			for _, source := range operands[:last] {
				s.Entries = append(s.Entries, r.take(s, command.Path(source), destination(command.Dir, operands[last]))...)
			}
		}
	}
	s.Entries = slices.Delete(s.Entries, own, mounted)
}

// sourceOf returns the file or folder of the checkout that is at a path of a stage.
func (r *reader) sourceOf(s *stage, name string) (source string, ok bool) {
	for _, entry := range slices.Backward(s.Entries) {
		if rest, inside := below(name, entry.Path); inside && entry.Source != "" {
			if _, err := fs.Stat(r.Files, path.Join(entry.Source, rest)); err == nil {
				return path.Join(entry.Source, rest), true
			}
		}
	}
	return "", false
}

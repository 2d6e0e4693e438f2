package shipped

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/script"
)

// Program is a Go program of the checkout.
type Program struct {
	// Module is the folder of its go.mod, and Package its own. Both are "" if they could not be found.
	Module, Package string
	Tags            []string
	// Variables are what -X sets.
	Variables []Variable
	// Stamps name the variables that -X sets to a date, a commit or the like, which only running the build gives.
	Stamps []string

	gaps []string
}

// Variable is a string variable, by its full name, and its value.
type Variable struct{ Name, Value string }

// LDFlags returns the flags that set the variables.
func (p *Program) LDFlags() (flags []string) {
	for _, variable := range p.Variables {
		quote := "'"
		if strings.Contains(variable.Value, quote) {
			quote = `"`
		}
		flags = append(flags, "-X "+quote+variable.Name+"="+variable.Value+quote)
	}
	return flags
}

// ModuleOf returns the nearest folder with a go.mod, from dir upwards.
func ModuleOf(files fs.FS, dir string) (moduleDir string, ok bool) {
	for ; ; dir = path.Dir(dir) {
		if _, err := fs.Stat(files, path.Join(dir, "go.mod")); err == nil || dir == path.Dir(dir) {
			return dir, err == nil
		}
	}
}

var goFlagsWithValue = strings.Fields("o C p ldflags gcflags asmflags tags mod modfile installsuffix buildmode pgo coverpkg covermode overlay")

// compile returns the programs that a go command writes. sourceOf leads from its paths to the checkout's.
func (r *reader) compile(command script.Command, sourceOf func(string) (string, bool)) (entries []Entry) {
	flags, operands := script.ParseFlags(append(strings.Fields(command.Env["GOFLAGS"]), command.Args[1:]...), goFlagsWithValue...)
	if len(operands) == 0 || operands[0] != "build" && operands[0] != "install" {
		return nil
	}
	command.Dir = command.Path(flags.Last("C"))
	packages := operands[1:]
	if len(packages) == 0 {
		packages = []string{"."}
	} else if strings.HasSuffix(packages[0], "*.go") {
		packages = []string{"./" + path.Dir(packages[0])}
	} else if strings.HasSuffix(packages[0], ".go") {
		packages = packages[:1]
	}
	for _, written := range packages {
		for _, found := range r.findPackages(command, written, sourceOf) {
			program := &Program{Package: found.dir, Tags: strings.FieldsFunc(flags.Last("tags"), func(c rune) bool { return c == ',' || c == ' ' })}
			program.Module, _ = ModuleOf(r.Files, found.dir)
			program.takeLinkerFlags(flags.Last("ldflags"))
			program.takeEnv(command.Env)
			output := cmp.Or(flags.Last("o"), "./")
			if operands[0] == "install" {
				output = cmp.Or(command.Env["GOBIN"], "/go/bin") + "/"
			}
			if strings.HasSuffix(output, "/") || output == "." || len(packages) > 1 || strings.HasSuffix(written, "...") {
				output = path.Join(output, found.name)
			}
			entries = append(entries, Entry{Path: command.Path(output), Program: program})
		}
	}
	return entries
}

// mainPackage is a folder of the checkout, and the name that Go gives its program.
type mainPackage struct{ dir, name string }

var packageMain = regexp.MustCompile(`(?m)^package main\b`)

// findPackages resolves an argument of go build. Of a pattern with ... it takes two levels.
func (r *reader) findPackages(command script.Command, written string, sourceOf func(string) (string, bool)) (found []mainPackage) {
	name := path.Base(written)
	for dir := command.Dir; dir != "/"; dir = path.Dir(dir) {
		if file, ok := sourceOf(path.Join(dir, "go.mod")); ok {
			text, _ := readText(r.Files, file)
			modulePath := modfile.ModulePath([]byte(text))
			if rest, inside := below(written, modulePath); inside && modulePath != "" {
				written = path.Join(dir, rest)
			}
			if name = path.Base(command.Path(written)); command.Path(written) == dir {
				unversioned, _, _ := module.SplitPathVersion(modulePath)
				name = path.Base(unversioned)
			}
			break
		}
	}
	top, isPattern := strings.CutSuffix(command.Path(written), "/...")
	source, ok := sourceOf(top)
	switch {
	case !ok && strings.HasSuffix(top, ".go"), !ok && !script.Known(top):
		return nil
	case !ok:
		// The stage may have only the package's files, as after COPY main.go main.go.
		if source, ok = sourceOf(path.Join(top, "main.go")); !ok {
			return nil
		}
		return []mainPackage{{path.Dir(source), name}}
	case strings.HasSuffix(top, ".go"):
		return []mainPackage{{path.Dir(source), strings.TrimSuffix(name, ".go")}}
	case !isPattern:
		return []mainPackage{{source, name}}
	}
	for _, pattern := range []string{"*.go", "*/*.go", "*/*/*.go"} {
		files, _ := fs.Glob(r.Files, path.Join(source, pattern))
		for _, file := range files {
			next := mainPackage{path.Dir(file), path.Base(path.Dir(file))}
			if text, _ := readText(r.Files, file); packageMain.MatchString(text) && !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return found
}

var (
	// linkerWord splits as go build does: a quote counts only at the start of a word.
	linkerWord = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)
	stamp      = regexp.MustCompile(`(?i)version|commit|sha|hash|rev|date|time|buil[dt]|branch|tag|tree|state|dirty|user|release|git`)
)

// takeLinkerFlags keeps -X. The other flags are about size and static linking.
func (p *Program) takeLinkerFlags(text string) {
	var words []string
	for _, found := range linkerWord.FindAllStringSubmatch(text, -1) {
		words = append(words, found[1]+found[2]+found[3])
	}
	flags, operands := script.ParseFlags(words, "X", "extldflags", "linkmode", "buildid")
	if slices.ContainsFunc(operands, func(word string) bool { return !script.Known(word) }) {
		p.gaps = append(p.gaps, "its ldflags are computed at build time")
	}
	for _, definition := range flags.All("X") {
		name, value, _ := strings.Cut(definition, "=")
		short := name[strings.LastIndexByte(name, '.')+1:]
		switch {
		case script.Known(definition):
			p.Variables = append(p.Variables, Variable{name, value})
		case stamp.MatchString(short):
			p.Stamps = append(p.Stamps, short)
		default:
			p.gaps = append(p.gaps, "the value of -X "+short+" is computed at build time")
		}
	}
}

func (p *Program) takeEnv(env map[string]string) {
	for _, name := range []string{"CGO_ENABLED", "GOEXPERIMENT", "GOFIPS140"} {
		if !slices.Contains([]string{"", "0", "off"}, env[name]) {
			p.gaps = append(p.gaps, "it compiles with "+name+"="+env[name])
		}
	}
}

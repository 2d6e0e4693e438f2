// Package shipped tells what a Dockerfile's image holds, without building it: its settings, the files
// from the checkout, and the Go programs with the flags that they are compiled with.
package shipped

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/script"
)

// Request names a Dockerfile and how it is built.
type Request struct {
	// Files is the checkout. Context, and all paths of the checkout in an Image, are relative to it.
	Files      fs.FS
	Context    string
	Dockerfile []byte
	Target     string
	Args       map[string]string
	Arch       string
}

// Image is what a Dockerfile adds to its base.
type Image struct {
	// Base is a reference, or "scratch".
	Base string
	// Env may use the base's variables, as ${NAME}.
	Env           map[string]string
	WorkDir, User string
	// Entrypoint and Cmd are nil if the base's apply.
	Entrypoint, Cmd []string
	// Entries are in the order in which they are written.
	Entries []Entry
	// Prebuilt says that the Dockerfile copies its program from the context.
	Prebuilt bool
	// Compiles says that one of its stages compiles a program, so that a missing source is a mistake.
	Compiles bool
	// SystemFiles says that it adds CA certificates, users or time zones to its base.
	SystemFiles bool
	// Gaps are what only a build of the Dockerfile gives, each as a clause about it.
	Gaps []string
	// Defaults are the values of the build arguments that it declares, "" for one that has none.
	Defaults map[string]string
}

// Entry is something at a path of the image. Exactly one of Source, Link and Program is set.
type Entry struct {
	Path string
	// Source is a file or folder of the checkout, which may be missing.
	Source  string
	Link    string
	Program *Program
	// CopiedFrom is the file of the checkout that a prebuilt Program is read from. It is "" unless the
	// project's own build is seen to write that file, or has left a program there.
	CopiedFrom string
	// Mode is from --chmod, and Owner from --chown.
	Mode  fs.FileMode
	Owner string

	// origin describes what none of the above does.
	origin string
	// released marks a program of GoReleaser's, which puts it at the top of the context.
	released bool
}

// Read follows a Dockerfile. It fails only if that does not parse or lacks the target.
func Read(request Request) (*Image, error) {
	r := &reader{Request: request, defaults: map[string]string{}}
	r.Context = path.Clean(request.Context)
	final, err := r.readStages()
	if err != nil {
		return nil, err
	}
	image := final.Image
	image.Defaults, image.Entries = r.defaults, slices.Clone(image.Entries)
	image.Compiles = r.compiles()
	if len(image.Programs()) == 0 {
		r.findPrebuilt(&image)
	}
	start := image.Resolve(image.start())
	for i, entry := range image.Entries {
		switch {
		case entry.origin == "":
		case entry.Path == start && len(image.Programs()) == 0:
			image.Entries[i].Program = &Program{}
		case systemFile.MatchString(entry.Path), systemFile.MatchString(entry.origin):
			image.SystemFiles = true
		case !licence.MatchString(entry.Path):
			image.gap("it copies %s", entry.origin)
		}
	}
	image.Entries = slices.DeleteFunc(image.Entries, func(entry Entry) bool { return entry.origin != "" && entry.Program == nil })
	for _, program := range image.Programs() {
		if program.Package == "" {
			image.gap("the command that compiles its program is not understood")
		}
		for _, gap := range program.gaps {
			image.gap("%s", gap)
		}
	}
	return &image, nil
}

var (
	systemFile = regexp.MustCompile(`^/etc/(ssl|pki|passwd$|group$|nsswitch|localtime)|/zoneinfo|ca-certificates|^/tmp$`)
	licence    = regexp.MustCompile(`(?i)licen[cs]e|notice|copyright`)
)

func (i *Image) gap(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(i.Gaps, text) {
		i.Gaps = append(slices.Clip(i.Gaps), text)
	}
}

// Programs returns each program in the image once.
func (i *Image) Programs() (programs []*Program) {
	for _, entry := range i.Entries {
		if entry.Program != nil && !slices.Contains(programs, entry.Program) {
			programs = append(programs, entry.Program)
		}
	}
	return programs
}

// start returns the command that a container runs unless it names another, or "".
func (i *Image) start() string { return slices.Concat(i.Entrypoint, i.Cmd, []string{""})[0] }

// Resolve returns the path of the entry that a command leads to, or "" if it leads to none.
func (i *Image) Resolve(command string) string {
	const maxLinks = 10
	name := command
	if !path.IsAbs(command) {
		name = path.Join("/", i.WorkDir, command)
	}
	for range maxLinks {
		at := slices.IndexFunc(i.Entries, func(entry Entry) bool {
			return entry.Path == name || !strings.Contains(command, "/") && path.Base(entry.Path) == command
		})
		if at < 0 {
			break
		}
		entry := i.Entries[at]
		if entry.Link == "" {
			return entry.Path
		}
		name = join(path.Dir(entry.Path), entry.Link)
		command = name
	}
	return ""
}

// ProgramFor returns the program that a container's command runs, or with no command the one that the
// image does. Where a script starts it, that is the image's only program. It may return nil.
func (i *Image) ProgramFor(command []string) *Program {
	for _, word := range slices.Concat(command, i.Entrypoint, i.Cmd) {
		name := i.Resolve(word)
		if at := slices.IndexFunc(i.Entries, func(entry Entry) bool { return entry.Path == name && entry.Program != nil }); at >= 0 {
			return i.Entries[at].Program
		}
	}
	if programs := i.Programs(); len(programs) == 1 {
		return programs[0]
	}
	return nil
}

// Describe lists, in a few words each, what the image has beyond its programs and its entrypoint.
func (i *Image) Describe() (parts []string) {
	for _, program := range i.Programs() {
		if len(program.Tags) > 0 {
			parts = append(parts, "-tags "+strings.Join(program.Tags, ","))
		}
		for _, variable := range program.Variables {
			parts = append(parts, "-X "+path.Base(variable.Name)+"="+variable.Value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(i.Env)) {
		parts = append(parts, "ENV "+name+"="+i.Env[name])
	}
	if cmp.Or(i.WorkDir, "/") != "/" {
		parts = append(parts, "WORKDIR "+i.WorkDir)
	}
	for _, entry := range i.Entries {
		if entry.Source != "" {
			parts = append(parts, "COPY "+entry.Source+" "+entry.Path)
		}
	}
	return parts
}

func join(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", dir, name)
}

// Root is where the checkout is on the machine of a Tracer.
const Root = "/checkout"

// Tracer follows scripts as they would run in a checkout.
func Tracer(files fs.FS, arch string) script.Tracer {
	return script.Tracer{Arch: arch, Read: func(name string) (string, bool) {
		inside, ok := Inside(name)
		if !ok {
			return "", false
		}
		return readText(files, inside)
	}}
}

// Inside turns a path of a Tracer into one of the checkout, if it leads there.
func Inside(name string) (relative string, ok bool) {
	relative, ok = below(name, Root)
	return relative, ok && script.Known(name)
}

// below returns a path relative to a folder, if it is that folder or in it.
func below(name, dir string) (relative string, ok bool) {
	if name == dir {
		return ".", true
	}
	return strings.CutPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// readText reads a file that is small enough to be a script.
func readText(files fs.FS, name string) (string, bool) {
	const largest = 1 << 20
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return "", false
	}
	text, err := fs.ReadFile(files, name)
	return string(text), err == nil
}

package gotool_test

import (
	"debug/elf"
	"debug/gosym"
	"os"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/gotool"
)

// hasFunction says that a program holds a function's own code, which it does not if every call was inlined.
func hasFunction(t *testing.T, program, name string) bool {
	t.Helper()
	file, err := elf.Open(program)
	must(t, err)
	defer func() { _ = file.Close() }()
	lines, err := file.Section(".gopclntab").Data()
	must(t, err)
	table, err := gosym.NewTable(nil, gosym.NewLineTable(lines, file.Section(".text").Addr))
	must(t, err)
	return table.LookupFunc(name) != nil
}

func TestOnlyDependenciesAreCompiledWithoutInlining(t *testing.T) {
	tree := writeTree(t, map[string]string{
		"library/go.mod":     libraryMod,
		"library/library.go": "package library\n\nfunc Theirs() int { return 1 }\n",
		"app/go.mod":         appMod + "\nrequire " + libraryPath + " v1.0.0\n\nreplace " + libraryPath + " => ../library\n",
		"app/main.go":        "package main\n\nimport \"" + libraryPath + "\"\n\nfunc ours() int { return 2 }\n\nfunc main() { print(ours(), library.Theirs()) }\n",
	})
	for _, c := range []struct {
		goflags, gcflags         string
		oursCalled, theirsCalled bool
	}{
		{goflags: "", theirsCalled: true},
		{goflags: "-gcflags=-l", oursCalled: true, theirsCalled: true},
		{goflags: "-gcflags=" + libraryPath + "=-dwarf=false"},
		{goflags: "'" + strings.Join(gotool.QuickCompile, "' '") + "'", gcflags: "./...=-N"},
	} {
		t.Setenv("GOFLAGS", c.goflags)
		output, err := build(t.Context(), t, gotool.Program{Dir: tree + "/app", GCFlags: c.gcflags})
		must(t, err)
		if ours, theirs := hasFunction(t, output, "main.ours"), hasFunction(t, output, libraryPath+".Theirs"); ours != c.oursCalled || theirs != c.theirsCalled {
			t.Errorf("%+v: the main module's function is called: %t; the dependency's: %t", c, ours, theirs)
		}
	}
}

func TestTheRunnerIsCompiledWithTheSameFlags(t *testing.T) {
	want := "'" + strings.Join(gotool.QuickCompile, "' '") + "'"
	for _, name := range []string{"Makefile", ".github/actions/step.sh"} {
		text, err := os.ReadFile("../../../../" + name)
		must(t, err)
		if !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %s", name, want)
		}
	}
}

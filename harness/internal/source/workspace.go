// Package source decides what is tested and turns a config's paths into files.
package source

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/gotool"
)

// Workspace is the code under test with its config. It is plain data, safe for concurrent use.
type Workspace struct {
	Config  *config.Config
	Subject report.Subject
	// Dir is the root of the code under test. Nothing may write there.
	Dir string
	// Released says that Dir is a Go module's files, not a checkout.
	Released bool
	// ConfigFile is empty for a built-in profile.
	ConfigFile string
	// ConfigDir, BuiltinDir and ProfileDir are where paths with those prefixes lead.
	ConfigDir, BuiltinDir, ProfileDir string
	// CacheDir is the root of our caches.
	CacheDir string
}

// Path returns the absolute form of a config's path, downloading its module if need be.
func (w *Workspace) Path(ctx context.Context, p config.Path) (string, error) {
	prefix, rest := p.Split()
	switch prefix {
	case "builtin":
		return filepath.Join(w.BuiltinDir, rest), nil
	case "profile":
		return filepath.Join(w.ProfileDir, rest), nil
	case "config":
		return filepath.Join(w.ConfigDir, rest), nil
	case "module":
		name, inside, _ := strings.Cut(rest, "/")
		dependency, err := w.Dependency(ctx, name)
		if err != nil {
			return "", err
		}
		dir, err := dependency.Files(ctx, w.CacheDir)
		return filepath.Join(dir, inside), err
	}
	if filepath.IsAbs(string(p)) {
		return string(p), nil
	}
	return filepath.Join(w.Dir, string(p)), nil
}

// Program returns what a go recipe compiles, all but its architecture.
func (w *Workspace) Program(ctx context.Context, recipe *config.GoRecipe) (gotool.Program, error) {
	program := gotool.Program{Package: "./" + path.Clean(recipe.Package), Tags: recipe.Tags, LDFlags: recipe.LDFlags}
	module := recipe.Module
	if module == "" && w.Released && !strings.Contains(string(recipe.Dir), ":") {
		module = w.Config.Subject.Module
	}
	var err error
	if module == "" {
		program.Dir, err = w.Path(ctx, recipe.Dir)
		return program, err
	}
	dependency, err := w.Dependency(ctx, module)
	if err != nil {
		return program, err
	}
	program.Package = path.Join(dependency.Path, string(recipe.Dir), recipe.Package)
	program.Dir, err = dependency.MainModule(ctx, w.CacheDir)
	return program, err
}

// Dependency returns an entry of the config's modules, at the version that this run uses.
func (w *Workspace) Dependency(ctx context.Context, name string) (gotool.Dependency, error) {
	module, ok := w.Config.Modules[name]
	if !ok {
		return gotool.Dependency{}, fault.Usage("the config has no module %q", name)
	}
	dependency := gotool.Dependency{Path: module.Path, Version: w.versionOf(name), Tools: module.Tools}
	if module.Pin == "" || dependency.Version != module.Version {
		return dependency, nil
	}
	pin, err := w.Path(ctx, module.Pin)
	if err != nil {
		return dependency, err
	}
	if dependency.Mod, err = os.ReadFile(pin); err == nil {
		dependency.Sum, err = os.ReadFile(strings.TrimSuffix(pin, ".mod") + ".sum")
	}
	var pinned *modfile.File
	if err == nil {
		pinned, err = modfile.ParseLax(pin, dependency.Mod, nil)
	}
	if err != nil {
		return dependency, fault.Usage("cannot read the pinned version of module %s: %w", name, err)
	}
	// A config that extends a profile and changes a module's version still has the profile's pin.
	if !slices.ContainsFunc(pinned.Require, func(r *modfile.Require) bool { return r.Mod.Path == module.Path && r.Mod.Version == module.Version }) {
		dependency.Mod, dependency.Sum = nil, nil
	}
	return dependency, nil
}

// Describe returns a path as a report should show it: one in a module gets the module's version.
func (w *Workspace) Describe(p config.Path) string {
	rest, inModule := strings.CutPrefix(string(p), "module:")
	if !inModule {
		return string(p)
	}
	name, inside, _ := strings.Cut(rest, "/")
	return path.Join(fmt.Sprintf("%s@%s", w.Config.Modules[name].Path, w.versionOf(name)), inside)
}

package source

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/images"
)

const configName = "e2e.yaml"

// Request is what the user said about what to test. Any of the first five may be empty.
type Request struct {
	Dir, ConfigFile, Profile, Release, GangScheduler string

	// WorkDir is where the search for a checkout starts.
	WorkDir        string
	CacheDir       string
	Profiles       fs.FS
	DefaultProfile string
	// DefaultAnywhere lets a release apply in another project too, for a command that tests nothing.
	DefaultAnywhere bool
}

// choice is a config with the checkout that it applies to. No dir means a release.
type choice struct {
	config     *config.Config
	configFile string
	dir        string
}

// Resolve finds the code under test and its config: the folder asked for, else the current
// repository if it has a config or a profile recognises it, else a release. In any other project it
// takes a release only if a profile or a release is named.
func Resolve(ctx context.Context, request Request) (*Workspace, error) {
	chosen, err := request.choose()
	if err != nil {
		return nil, err
	}
	w := &Workspace{Dir: chosen.dir, ConfigFile: chosen.configFile, CacheDir: request.CacheDir, Released: chosen.dir == ""}
	if w.Config, err = chosen.config.WithGangScheduler(request.GangScheduler); err != nil {
		return nil, err
	}
	if w.BuiltinDir, err = unpack(ctx, images.FS, request.CacheDir); err != nil {
		return nil, err
	}
	if w.ProfileDir, err = unpack(ctx, request.Profiles, request.CacheDir); err != nil {
		return nil, err
	}
	w.ConfigDir = w.ProfileDir
	if chosen.configFile != "" {
		w.ConfigDir = filepath.Dir(chosen.configFile)
	}
	w.Subject.Profile = w.Config.Name
	if w.Released {
		return w, w.useRelease(ctx, request.Release)
	}
	w.Subject.Version = checkoutVersion(w.Dir, w.Config.Subject.Version)
	w.Subject.Commit, w.Subject.Dirty = gitState(ctx, w.Dir)
	return w, nil
}

// Config returns the config that Resolve would start from. It fetches and writes nothing.
func (r Request) Config() (*config.Config, error) {
	chosen, err := r.choose()
	return chosen.config, err
}

func (w *Workspace) useRelease(ctx context.Context, release string) (err error) {
	name := w.Config.Subject.Module
	if name == "" {
		return fault.Usage("%s has no release to test: its config sets no subject.module", w.Config.Name).
			WithFix("Name a checkout with --source.")
	}
	if w.Subject.Version = canonicalVersion(cmp.Or(release, w.Config.Modules[name].Version)); w.Subject.Version == "" {
		return fault.Usage("--release %q is not a version such as %s", release, w.Config.Modules[name].Version)
	}
	w.Dir, err = w.Path(ctx, config.Path("module:"+name))
	return err
}

func (r Request) choose() (choice, error) {
	switch {
	case r.Dir != "" && r.Release != "":
		return choice{}, fault.Usage("cannot use --source with --release: both name the code under test")
	case r.ConfigFile != "" && r.Profile != "":
		return choice{}, fault.Usage("cannot use --config with --profile: both name a config").
			WithFix("To build on a profile, put \"extends: %s\" in the file.", r.Profile)
	}
	named, err := r.namedConfig()
	if err != nil {
		return choice{}, err
	}
	if r.Dir != "" {
		return r.chooseForDir(named)
	}
	chosen := named
	if named.config == nil {
		if chosen, err = r.discoverConfig(); err != nil {
			return choice{}, err
		}
	}
	if r.Release != "" {
		return chosen, nil
	}
	if chosen.dir = r.findCheckout(chosen); chosen.dir == "" && chosen.configFile != "" && !r.DefaultAnywhere {
		if err := r.checkNoOtherCheckout(chosen); err != nil {
			return choice{}, err
		}
	}
	return chosen, nil
}

// checkNoOtherCheckout refuses to take a release for a config file that is in, or is used in, what may
// be a checkout that it fails to recognise, such as a fork with another module path.
func (r Request) checkNoOtherCheckout(chosen choice) error {
	subject := chosen.config.Subject
	for _, dir := range slices.Concat(upToRepositoryRoot(r.WorkDir), upToRepositoryRoot(filepath.Dir(chosen.configFile))) {
		for _, want := range subject.Detect {
			_, exists := match(dir, config.FileMatch{File: want.File})
			if _, matches := match(dir, want); exists && !matches {
				return fault.Usage("%s does not recognise %s: %s does not match subject.detect", chosen.configFile, dir, want.File).
					WithFix("To test that folder, set subject.detect in the config or pass --source. To test the release, pass --release %s.",
						chosen.config.Modules[subject.Module].Version)
			}
		}
	}
	return nil
}

// namedConfig loads what --config or --profile names, if either does.
func (r Request) namedConfig() (choice, error) {
	switch {
	case r.ConfigFile != "":
		return r.loadFile(r.absolute(r.ConfigFile))
	case r.Profile != "":
		return r.loadProfile(r.Profile)
	}
	return choice{}, nil
}

func (r Request) chooseForDir(chosen choice) (choice, error) {
	dir := r.absolute(r.Dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return choice{}, fault.Usage("--source %s is not a folder", r.Dir)
	}
	if chosen.config == nil {
		var err error
		if chosen, err = r.configFor(dir); err != nil {
			return choice{}, err
		}
	}
	if chosen.config == nil {
		return choice{}, r.unrecognised(dir)
	}
	chosen.dir = dir
	return chosen, nil
}

func (r Request) discoverConfig() (choice, error) {
	for _, dir := range upToRepositoryRoot(r.WorkDir) {
		if chosen, err := r.configFor(dir); err != nil || chosen.config != nil {
			return chosen, err
		}
	}
	if r.DefaultProfile == "" {
		return choice{}, fault.Usage("there is no %s in %s, or above it in a git repository", configName, r.WorkDir).
			WithFix("Run e2e-runner init to create the file, or pass its folder with --source.")
	}
	if project := projectAround(r.WorkDir); project != "" && r.Release == "" && !r.DefaultAnywhere {
		return choice{}, r.unrecognised(project)
	}
	return r.loadProfile(r.DefaultProfile)
}

func (r Request) unrecognised(dir string) error {
	return fault.Usage("%s has no %s, and no built-in profile recognises it", dir, configName).
		WithFix("Run e2e-runner init to create the file, or pass --config or --profile (%s).", strings.Join(config.Profiles(r.Profiles), ", "))
}

// configFor returns dir's own config, else the profile that recognises dir, else nothing.
func (r Request) configFor(dir string) (choice, error) {
	file := filepath.Join(dir, configName)
	if _, err := os.Lstat(file); err == nil {
		return r.loadFile(file)
	}
	for _, name := range config.Profiles(r.Profiles) {
		chosen, err := r.loadProfile(name)
		if err != nil || recognises(chosen.config, dir) {
			return chosen, err
		}
	}
	return choice{}, nil
}

// findCheckout returns the folder that a config applies to, or "" if it applies to a release.
func (r Request) findCheckout(chosen choice) string {
	subject := chosen.config.Subject
	for _, dir := range upToRepositoryRoot(r.WorkDir) {
		if recognises(chosen.config, dir) {
			return dir
		}
	}
	if chosen.configFile == "" {
		return ""
	}
	beside := filepath.Dir(chosen.configFile)
	if subject.Module == "" || len(subject.Detect) == 0 || recognises(chosen.config, beside) {
		return beside
	}
	return ""
}

func (r Request) loadFile(file string) (choice, error) {
	loaded, err := config.Load(file, r.Profiles)
	return choice{config: loaded, configFile: file}, err
}

func (r Request) loadProfile(name string) (choice, error) {
	loaded, err := config.LoadProfile(name, r.Profiles)
	return choice{config: loaded}, err
}

func (r Request) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.WorkDir, path)
}

func recognises(c *config.Config, dir string) bool {
	for _, want := range c.Subject.Detect {
		if _, ok := match(dir, want); !ok {
			return false
		}
	}
	return len(c.Subject.Detect) > 0
}

// Checkout returns the folder that Resolve would test, or "" if it would fail or take a release.
func (r Request) Checkout() string {
	chosen, _ := r.choose()
	return chosen.dir
}

var (
	// rootFiles make a folder and all below it a project.
	rootFiles = []string{".git", ".hg", ".jj", "go.mod", "go.work", "PROJECT"}
	// buildFiles are also found in folders that hold unrelated things, so they count only for their own.
	buildFiles = []string{"Dockerfile", "Containerfile", "Makefile", "Chart.yaml", "kustomization.yaml", "Cargo.toml", "pom.xml", "pyproject.toml"}
)

// projectAround returns the nearest folder of code that dir is in, or "" if there is none.
func projectAround(dir string) string {
	for current := dir; ; current = filepath.Dir(current) {
		if holdsAny(current, rootFiles) {
			return current
		}
		if current == filepath.Dir(current) {
			break
		}
	}
	if holdsAny(dir, buildFiles) {
		return dir
	}
	return ""
}

func holdsAny(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		// A folder named "project" is no PROJECT file, even where case does not count.
		info, err := os.Lstat(filepath.Join(dir, name))
		return err == nil && (name[0] == '.' || !info.IsDir())
	})
}

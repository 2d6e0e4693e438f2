package config

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// noGangScheduler is the value of --gang-scheduler that changes nothing.
const noGangScheduler = "none"

// Load reads a config file, merges it over the profile that it extends, fills in the defaults and
// validates the result. profiles holds NAME.yaml for each built-in profile, and may be nil.
func Load(file string, profiles fs.FS) (*Config, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, fault.Usage("read the config: %w", err)
	}
	defer func() { _ = opened.Close() }()
	return load(file, opened, profiles)
}

// LoadProfile loads a built-in profile as Load does a file.
func LoadProfile(name string, profiles fs.FS) (*Config, error) {
	if known := Profiles(profiles); !slices.Contains(known, name) {
		return nil, fault.Usage("there is no profile %q", name).WithFix("%s", suggest(name, known))
	}
	layers, err := profileLayers(name, profiles, nil)
	if err != nil {
		return nil, err
	}
	return merge(Config{}, layers)
}

// Profiles returns the names of the built-in profiles, sorted.
func Profiles(profiles fs.FS) []string { return profileNames(profiles, "*.yaml") }

func profileNames(profiles fs.FS, pattern string) []string {
	if profiles == nil {
		return nil
	}
	// Glob fails only on a malformed pattern.
	found, _ := fs.Glob(profiles, pattern)
	for i, file := range found {
		found[i] = strings.TrimSuffix(file, ".yaml")
	}
	slices.Sort(found)
	return found
}

// WithGangScheduler returns c with that entry of GangSchedulers merged over it, and leaves c as
// it is. "" and "none" return c. Otherwise c must come from Load or LoadProfile.
func (c *Config) WithGangScheduler(name string) (*Config, error) {
	if name == "" || name == noGangScheduler {
		return c, nil
	}
	overlay := c.GangSchedulers[name]
	if overlay == nil || len(overlay.layers) == 0 {
		choices := append([]string{noGangScheduler}, names(c.GangSchedulers)...)
		return nil, fault.Usage("the config has no gang scheduler %q; the choices are %s", name, strings.Join(choices, ", "))
	}
	return merge(*c, overlay.layers)
}

// HasSetting says that a file wrote the setting under those keys, so that its value is no default.
func (c *Config) HasSetting(keys ...string) bool {
	var at setting
	for _, key := range keys {
		at = at.key(key)
	}
	_, written := c.positions[at]
	return written
}

// layer is a mapping of settings and the file that it is from.
type layer struct {
	file string
	root *yaml.Node
}

func load(file string, content io.Reader, profiles fs.FS) (*Config, error) {
	layers, err := readLayers(file, content, profiles, nil)
	if err != nil {
		return nil, err
	}
	return merge(Config{}, layers)
}

// merge lays each layer in order over a copy of a config.
func merge(c Config, layers []layer) (*Config, error) {
	written := positions{}
	maps.Copy(written, c.positions)
	c.positions = written
	for _, l := range layers {
		if err := l.decodeOver(&c); err != nil {
			return nil, err
		}
	}
	if err := c.includeAddons(); err != nil {
		return nil, err
	}
	c.fillDefaults()
	if err := c.validate(); err != nil {
		return nil, err
	}
	return &c, nil
}

// readLayers returns what a file extends, furthest first, and then the file itself. chain lists
// the profiles that led to it.
func readLayers(file string, content io.Reader, profiles fs.FS, chain []string) ([]layer, error) {
	root, err := parse(file, content)
	if err != nil {
		return nil, err
	}
	own := layer{file, root}
	if err := own.checkVersion(); err != nil {
		return nil, err
	}
	extends := own.setting("extends")
	if extends == nil || extends.Kind != yaml.ScalarNode || isNull(extends) {
		return []layer{own}, nil
	}
	at, name := position{file, extends.Line}, extends.Value
	// A file in a subfolder is a part that profiles share: it can be extended, but not chosen.
	if known := Profiles(profiles); !slices.Contains(known, name) && !slices.Contains(profileNames(profiles, "*/*.yaml"), name) {
		return nil, at.fault("extends: there is no built-in profile %q", name).WithFix("%s", suggest(name, known))
	}
	if slices.Contains(chain, name) {
		return nil, at.fault("extends: profiles form a cycle: %s -> %s", strings.Join(chain, " -> "), name).
			WithFix("Remove extends from one of these profiles.")
	}
	layers, err := profileLayers(name, profiles, chain)
	return append(layers, own), err
}

func profileLayers(name string, profiles fs.FS, chain []string) ([]layer, error) {
	opened, err := profiles.Open(name + ".yaml")
	if err != nil {
		return nil, fault.Usage("read profile %s: %w", name, err)
	}
	defer func() { _ = opened.Close() }()
	return readLayers("profile:"+name+".yaml", opened, profiles, append(chain, name))
}

// checkVersion comes before any other check, since a newer format has keys that we don't know.
func (l layer) checkVersion() error {
	node := l.setting("version")
	if node == nil {
		return position{l.file, l.root.Line}.fault("version is missing").WithFix("Start the file with `version: %d`.", FormatVersion)
	}
	at := position{l.file, node.Line}
	version, err := strconv.Atoi(node.Value)
	switch {
	case err != nil || version < 1:
		return at.fault("version: expected the number of the file format, found %s", describe(node)).
			WithFix("Write `version: %d`.", FormatVersion)
	case version > FormatVersion:
		return at.fault("version %d is newer than this program, which reads up to version %d", version, FormatVersion).
			WithFix("Upgrade e2e-runner.")
	}
	return nil
}

// setting returns the value of a top-level key, or nil.
func (l layer) setting(name string) *yaml.Node {
	for key, value := range entries(l.root) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

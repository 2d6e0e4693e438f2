package config

import (
	"embed"
	"maps"
	"slices"
)

// The add-ons: components that a config may name without defining them.
const (
	CertManager    = "cert-manager"
	PrometheusCRDs = "prometheus-crds"
)

// addonFiles has a config for each add-on, with the component of its name and all that it takes.
//
//go:embed addons
var addonFiles embed.FS

var addonsByGroup = map[string]string{"cert-manager.io": CertManager, "monitoring.coreos.com": PrometheusCRDs}

// AddonFor returns the add-on that serves an API group.
func AddonFor(apiGroup string) (name string, ok bool) {
	name, ok = addonsByGroup[apiGroup]
	return name, ok
}

func addonNames() []string { return slices.Sorted(maps.Values(addonsByGroup)) }

// includeAddons defines each add-on that the config names and does not define.
func (c *Config) includeAddons() error {
	for _, name := range addonNames() {
		if _, defined := c.Components[name]; defined || !c.namesComponent(name) {
			continue
		}
		addon, err := loadAddon(name)
		if err != nil {
			return err
		}
		if err := c.include(name, addon); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) namesComponent(name string) bool {
	var named []string
	for _, component := range c.Components {
		named = append(named, component.Needs...)
	}
	for _, suite := range c.Suites {
		named = slices.Concat(named, suite.Components, suite.Installs, slices.Concat(slices.Collect(maps.Values(suite.Clusters))...))
	}
	return slices.Contains(named, name)
}

func loadAddon(name string) (*Config, error) {
	file, err := addonFiles.Open("addons/" + name + ".yaml")
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	layers, err := readLayers("add-on "+name, file, nil, nil)
	if err != nil {
		return nil, err
	}
	addon := &Config{positions: positions{}}
	return addon, layers[0].decodeOver(addon)
}

func (c *Config) include(name string, addon *Config) error {
	component := addon.Components[name]
	component.Addon = true
	c.Components = union(c.Components, map[string]Component{name: component})
	for section, taken := range map[setting][]string{"modules": shared(c.Modules, addon.Modules), "images": shared(c.Images, addon.Images)} {
		if len(taken) > 0 {
			return c.positions.fault(section.key(taken[0]), "the add-on %s already uses this name", name).
				WithFix("Rename your entry, or define components.%s yourself.", name)
		}
	}
	c.Modules, c.Images, c.Remotes = union(c.Modules, addon.Modules), union(c.Images, addon.Images), slices.Concat(c.Remotes, addon.Remotes)
	return nil
}

func shared[V any](a, b map[string]V) []string {
	return slices.DeleteFunc(names(a), func(name string) bool { _, both := b[name]; return !both })
}

// union leaves a as it is, since copies of a config share their maps.
func union[V any](a, b map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return all
}

// referComponents is referAll for a list that may name add-ons, which it suggests too.
func (v *validator) referComponents(at setting, list []string) {
	known := maps.Clone(v.config.Components)
	for _, name := range addonNames() {
		known = union(known, map[string]Component{name: {}})
	}
	referAll(v, at, list, "components", known)
}

package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAnAddonIsDefinedWhereverItIsNamed(t *testing.T) {
	t.Parallel()
	for _, name := range addonNames() {
		for _, text := range []string{
			"components: {operator: {needs: [NAME]}}",
			"suites: {s: {components: [NAME]}}",
			"suites: {s: {installs: [NAME]}}",
			"clusters: {other: {}}\nsuites: {s: {clusters: {other: [NAME]}}}",
		} {
			component := mustLoad(t, "version: 1\n"+strings.ReplaceAll(text, "NAME", name)).Components[name]
			if !component.Addon || component.Helm == nil && component.Kustomize == nil {
				t.Errorf("%s in %q is %+v", name, text, component)
			}
		}
	}
	if c := mustLoad(t, "version: 1\nsuites: {s: {}}"); len(c.Components)+len(c.Images)+len(c.Modules)+len(c.Remotes) > 0 {
		t.Errorf("a config that names no add-on has %+v", c)
	}
}

func TestAnAddonHasAStandInForEachURL(t *testing.T) {
	t.Parallel()
	c := mustLoad(t, "version: 1\nsuites: {s: {components: [cert-manager, prometheus-crds]}}")
	for _, url := range append(slices.Clone(c.Components[PrometheusCRDs].Kustomize.Resources), c.Components[CertManager].Helm.Chart) {
		standIn, _ := c.StandIn(string(url))
		module, _, _ := strings.Cut(strings.TrimPrefix(string(standIn), "module:"), "/")
		if version := c.Modules[module].Version; version == "" || !strings.Contains(string(url), version) {
			t.Errorf("%s has the stand-in %q, of version %q", url, standIn, version)
		}
	}
	pin, err := os.ReadFile("../../../images/_cert-manager/go.mod.txt")
	if module := c.Modules[CertManager]; err != nil || !strings.Contains(string(pin), module.Path+" "+module.Version+"\n") {
		t.Errorf("the programs are not built from %s: %v", module.Version, err)
	}
}

func TestAComponentOfTheUsersKeepsAnAddonsName(t *testing.T) {
	t.Parallel()
	c := mustLoad(t, "version: 1\ncomponents: {cert-manager: {kustomize: {resources: [own.yaml]}}, operator: {needs: [cert-manager]}}")
	if own := c.Components[CertManager]; own.Addon || own.Helm != nil || len(c.Images) > 0 {
		t.Errorf("got %+v and the images %v", own, c.Images)
	}
}

func TestMistakesAboutAddons(t *testing.T) {
	t.Parallel()
	_, err := loadText("version: 1\ncomponents: {operator: {needs: [certmanager]}}")
	wantRefusal(t, err, `e2e.yaml:2: components.operator.needs[0]: "certmanager" is not defined`, `"cert-manager"`)
	_, err = loadText("version: 1\nimages: {cert-manager-webhook: {reference: mine}}\nsuites: {s: {components: [cert-manager]}}")
	wantRefusal(t, err, "e2e.yaml:2: images.cert-manager-webhook: the add-on cert-manager already uses this name", "Rename")
	_, err = loadText("version: 1\nsuites: {s: {preload: [Busybox]}}")
	wantRefusal(t, err, `e2e.yaml:2: suites.s.preload[0]: "Busybox" is not an image reference`, "lower case")
}

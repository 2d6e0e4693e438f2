//go:build long

package bootstrap

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// pinsIn returns a list of packages for each match of the pattern's first group in the repository's files.
func pinsIn(t *testing.T, glob, pattern string) (lists [][]string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join("../../../..", glob))
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		data = regexp.MustCompile(`(?m)^#.*`).ReplaceAll(data, nil)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(data, -1) {
			lists = append(lists, strings.FieldsFunc(string(match[1]), func(r rune) bool { return strings.ContainsRune(" \n,\"", r) }))
		}
	}
	if len(lists) == 0 {
		t.Fatalf("%s has no pins that match %s", glob, pattern)
	}
	return lists
}

func TestEveryCondaPinResolves(t *testing.T) {
	lists := slices.Concat(
		pinsIn(t, "images/*/packages.txt", `(?s)(.+)`),
		pinsIn(t, "scripts/lint.sh", `(?m)^pins=\((.*)\)`),
		pinsIn(t, "scripts/ensure-test-tools.sh", `(?m)^gcc=(.*)`),
		pinsIn(t, "harness/internal/sys/kube/kubetest/kubetest.go", `packages = \[\]string\{(.*)\}`),
		[][]string{{"act=" + pinsIn(t, "scripts/act.sh", `(?m)^version=(.*)`)[0][0]}},
	)
	for _, minor := range pinsIn(t, "harness/internal/kindconfig/version.go", `"(1\.\d+)": "`) {
		version, err := kindconfig.ResolveVersion(minor[0], true)
		if err != nil {
			t.Fatal(err)
		}
		lists = append(lists, []string{"kubernetes-server=" + version, "kubernetes-client=" + version, corednsPackage})
	}
	t.Setenv("CONDA_OVERRIDE_GLIBC", "2.41")
	t.Setenv("CONDA_OVERRIDE_CUDA", "")
	for arch, platform := range condaPlatforms {
		t.Run(arch, func(t *testing.T) {
			resolve := func(packages ...string) error {
				return proc.Run(proc.Command(t.Context(), "micromamba", append([]string{
					"create", "--dry-run", "--yes", "--override-channels", "--channel=conda-forge", "--platform=" + platform, "--prefix=" + filepath.Join(t.TempDir(), "env"),
				}, packages...)...))
			}
			// conda-forge builds its compiler for each of its platforms.
			if err := resolve("gcc"); err != nil && strings.Contains(fault.Explain(err).Evidence, "does not exist") {
				t.Skipf("this machine's mirror has only a part of %s, without even gcc, so it cannot tell", platform)
			}
			for _, packages := range lists {
				if err := resolve(packages...); err != nil {
					t.Errorf("%q: %v\n%s", packages, err, fault.Explain(err).Evidence)
				}
			}
		})
	}
}

func TestEveryDebianPackageExistsForARM64(t *testing.T) {
	packages := slices.Concat(nodePackages,
		slices.Concat(pinsIn(t, "suites/profiles/*.yaml", `debian: \[(.*?)\]`)...),
		slices.Concat(pinsIn(t, "suites/profiles/*/*.yaml", `debian: \[(.*?)\]`)...),
		pinsIn(t, "scripts/toolbox/Dockerfile", `--no-install-recommends (.*) &&`)[0],
	)
	for _, recipe := range standInRecipes {
		packages = append(packages, recipe.debian...)
	}
	// This stands in for a part of systemd, so it cannot be installed beside it.
	const apart = "systemd-standalone-sysusers"
	for _, set := range [][]string{{apart}, slices.DeleteFunc(packages, func(name string) bool { return name == apart })} {
		args, err := mmdebstrapArgs(t.Context(), "arm64", set)
		if err != nil {
			t.Fatal(err)
		}
		if err := proc.Run(proc.Command(t.Context(), "mmdebstrap", append([]string{"--simulate", "--skip=check/qemu"}, args...)...)); err != nil {
			t.Errorf("%q: %v\n%s", set, err, fault.Explain(err).Evidence)
		}
	}
}

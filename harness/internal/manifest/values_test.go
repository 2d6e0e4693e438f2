package manifest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	helmvalues "helm.sh/helm/v4/pkg/cli/values"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// valueSources are the places that a chart's values come from, as YAML on one line, lowest first.
type valueSources struct {
	profile, config, more string
	files, set, setString []string
}

// compareWithHelm checks that the values are those of "helm install" with a file for each source.
func (s valueSources) compareWithHelm(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	write := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		return filepath.Join(dir, name)
	}
	var files []string
	for i, text := range append([]string{s.profile, s.config, s.more}, s.files...) {
		files = append(files, write(fmt.Sprint(i, ".yaml"), text))
	}
	want, refusal := (&helmvalues.Options{ValueFiles: files, Values: s.set, StringValues: s.setString}).MergeValues(nil)

	profile := fmt.Appendf(nil, "{version: 1, components: {demo: {helm: {chart: chart, values: %s}}}}", s.profile)
	own := fmt.Sprintf("{version: 1, extends: base, suites: {any: {}}, components: {demo: {helm: {values: %s, moreValues: [{when: {suite: any}, values: %s}]}}}}", s.config, s.more)
	loaded, err := config.Load(write("e2e.yaml", own), fstest.MapFS{"base.yaml": {Data: profile}})
	if err != nil {
		t.Fatalf("%+v: %v", s, err)
	}
	request := Request{Component: "demo", Workspace: &source.Workspace{Config: loaded}}
	var got map[string]any
	if request.Values, err = helm.ReadOverrides(files[3:], s.set, s.setString); err == nil {
		got, err = chartValues(request, false)
	}
	if refusal != nil {
		wantFault(t, err, fault.BlameUsage, "--set")
	} else if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("%+v: %v (-Helm's +ours):\n%s", s, err, diff)
	}
}

func TestValuesMeanWhatHelmsDo(t *testing.T) {
	t.Parallel()
	for name, sources := range map[string]valueSources{
		"null":                  {profile: "{}", config: "{a: null, b: {c: ~}}", more: "{d: null}"},
		"null over a profile's": {profile: "{a: {b: 1}}", config: "{a: {b: null}}", more: "{z: z}"},
		"booleans":              {profile: "{}", config: `{a: no, b: off, c: Yes, d: "no", on: y}`, more: "{z: z}"},
		"numbers":               {profile: "{}", config: "{a: 1000000, b: 0644, c: 12345678901234567890}", more: "{z: z}"},
		"an item of a list":     {profile: "{}", config: "{a: [p, q, r]}", more: "{z: z}", set: []string{"a[1]=x"}},
		"text over a number":    {profile: "{}", config: "{}", more: "{z: z}", set: []string{"a=1,b=2"}, setString: []string{"a=3,c={true,null}"}},
		"a file after a null":   {profile: "{}", config: "{a: {b: c}}", more: "{z: z}", files: []string{"{a: null}", "{a: {d: e}}"}},
	} {
		t.Run(name, sources.compareWithHelm)
	}
}

func TestRandomValuesMeanWhatHelmsDo(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("compares 300 configs")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var mapping func(depth int) string
	var value func(depth int) string
	value = func(depth int) string {
		switch kind := random.IntN(6); {
		case depth > 0 && kind < 2:
			return mapping(depth - 1)
		case depth > 0 && kind == 2:
			return "[" + value(depth-1) + ", " + value(depth-1) + "]"
		}
		return pick("null", "~", "Null", "no", "off", "ON", "y", "N", "true", `"no"`, "'null'", `""`, "0644", "0o17", "089", "0x1F", "0b11",
			"1_000", "1000000", "-7", "+7", "1e3", "1.10", ".5", "9007199254740993", "12345678901234567890123", "1:30", "2026-01-02",
			"!!str no", "!!float 1", `!!int "7"`, "!!binary aGk=", "two words", `"a\nb: c"`, "été", "---", "<<", "[]")
	}
	mapping = func(depth int) string {
		var entries []string
		for _, key := range []string{"a", "b", pick("on", "yes", `"on"`), pick("010", "8", "1.0", "c.d")} {
			if random.IntN(2) == 0 {
				entries = append(entries, key+": "+value(depth))
			}
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	for range 300 {
		sources := valueSources{profile: mapping(2), config: mapping(2), more: "{z: z, " + mapping(2)[1:]}
		for range random.IntN(3) {
			sources.files = append(sources.files, mapping(2))
			sources.set = append(sources.set, pick("a", "b", "true")+pick("", ".a", "[0]", "[1]", "[2].b")+"="+pick("x", "null", "no", "1000000", "007", "{p,q}", `p\,q`, ""))
		}
		sources.compareWithHelm(t)
	}
}

func TestNullRemovesAChartsDefault(t *testing.T) {
	t.Parallel()
	request, spec := chartRequestFor(t, map[string]string{"values.yaml": strings.Replace(chartValuesFile, "replicas: 1", "replicas: 1, args: [--default]", 1)})
	file := filepath.Join(t.TempDir(), "e2e.yaml")
	must(t, os.WriteFile(file, []byte("version: 1\ncomponents:\n  demo:\n    helm:\n      chart: chart\n      values:\n        args: null\n        extra: {enabled: no}\n"), 0o644))
	loaded, err := config.Load(file, nil)
	must(t, err)
	spec.Values = loaded.Components["demo"].Helm.Values
	if containers := resource.ContainersOf(mustRender(t, request).Objects[0]); len(containers) != 1 || containers[0]["args"] != nil {
		t.Errorf("got %v, want one container with no args", containers)
	}
}

func TestValueOverAnImagesKeysIsRefused(t *testing.T) {
	t.Parallel()
	request, _ := chartRequestFor(t, nil)
	request.Values.Set = []string{"image=null"}
	_, err := Render(t.Context(), request)
	wantFault(t, err, fault.BlameUsage, "sets that key to this run's image manager")
}

package config

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	helmyaml "sigs.k8s.io/yaml"
)

const chartValuesStart = "version: 1\ncomponents:\n  demo:\n    helm:\n      chart: chart\n      values:\n"

func TestChartValuesInBlockStyle(t *testing.T) {
	t.Parallel()
	const values = `        blank:
        flow: {blank: , list: [~, no]}
        literal: |2+
            no
           # not a comment

        folded: >-
          1
        plain: first

          second
        "<<": 0644 # a comment
`
	var want map[string]any
	if err := helmyaml.Unmarshal([]byte(chartValuesStart+values), &want); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"components", "demo", "helm", "values"} {
		want = want[key].(map[string]any)
	}
	if diff := cmp.Diff(want, mustLoad(t, chartValuesStart+values).Components["demo"].Helm.Values); diff != "" {
		t.Errorf("(-Helm's +ours):\n%s", diff)
	}
}

func TestChartValuesThatJSONLacksStayText(t *testing.T) {
	t.Parallel()
	got := mustLoad(t, chartValuesStart+"        {a: .inf, null: b}").Components["demo"].Helm.Values
	if diff := cmp.Diff(map[string]any{"a": ".inf", "null": "b"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestChartValuesOverInheritedOnes(t *testing.T) {
	t.Parallel()
	const overlays = "        a: {b: 1}\ngangSchedulers:\n  gone: {components: {demo: {helm: {values: {a: {b: null}}}}}}\n" +
		"  blank: {components: {demo: {helm: {values: {a: }}}}}\n"
	c := mustLoad(t, chartValuesStart+overlays)
	gone, err := c.WithGangScheduler("gone")
	if err != nil {
		t.Fatal(err)
	}
	want := []map[string]any{{"a": map[string]any{"b": 1.0}}, {"a": map[string]any{"b": nil}}}
	if diff := cmp.Diff(want, []map[string]any{c.Components["demo"].Helm.Values, gone.Components["demo"].Helm.Values}); diff != "" {
		t.Error(diff)
	}
	_, err = c.WithGangScheduler("blank")
	wantRefusal(t, err, "e2e.yaml:10: components.demo.helm.values.a: is empty, but has an inherited value", "null")
}

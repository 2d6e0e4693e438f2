package helm

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

func TestErrorsShowNoValue(t *testing.T) {
	check := func(input string, err error, want string) {
		t.Helper()
		wantFault(t, err, fault.BlameUsage, want)
		if got := fault.Explain(err); strings.Contains(got.Error()+got.Evidence+got.Fix, "hunter") {
			t.Errorf("%s: the error shows the value: %v", input, err)
		}
	}
	for _, setting := range []string{
		"password=a,hunter2", "password=hunter1,hunter2,", "password:hunter2", "password={hunter2", "password=a,b[hunter2]=c",
		"password=a,b[0]hunter2", "password=hunter2,password.b=c", "password[hunter2]=a", "password[-1]=hunter2",
	} {
		_, err := ReadOverrides(nil, []string{setting}, nil)
		check(setting, err, "--set password")
		_, err = ReadOverrides(nil, nil, []string{setting})
		check(setting, err, "--set-string password")
	}
	for text, want := range map[string]string{
		"password: *hunter2": "values.yaml", "password: !!int hunter2": "values.yaml", "? [hunter2]\n: a": "values.yaml",
		"null: hunter2": "values.yaml", "a: b\n--- hunter2": "values.yaml", "a: b\npassword: hunter2: c": "line 2: mapping values",
	} {
		_, err := ReadOverrides([]string{filepath.Join(workspaceWith(t, map[string]string{"values.yaml": text}).Dir, "values.yaml")}, nil, nil)
		check(text, err, want)
	}
}

// A template prints one as 1000000 and the other as 1e+06.
func TestDigestTellsIntegersFromFloats(t *testing.T) {
	release := releaseOf(t, nil)
	sums := map[string]bool{}
	for _, number := range []any{int64(1e6), 1e6, int64(1), 1.0} {
		release.Values = map[string]any{"a": []any{map[string]any{"b": number}}}
		sum, err := release.Digest()
		must(t, err)
		sums[sum] = true
	}
	if len(sums) != 4 {
		t.Errorf("4 values have %d digests", len(sums))
	}
}

func TestRenderChecksTheChartsKubeVersion(t *testing.T) {
	release := releaseOf(t, map[string]string{"Chart.yaml": `{apiVersion: v2, name: demo, version: 1.0.0, kubeVersion: ">=1.33.0"}`})
	_, _, err := release.Render(t.Context())
	must(t, err)
	release.Kubernetes = "v1.32.3"
	_, _, err = release.Render(t.Context())
	wantFault(t, err, fault.BlameChange, "needs Kubernetes >=1.33.0, but the cluster runs v1.32.3")
}

func TestRenderKeepsAHookThatIsAlsoATest(t *testing.T) {
	_, hooks, err := releaseOf(t, map[string]string{
		"templates/a.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {helm.sh/hook: "test, post-install"}}}`,
	}).Render(t.Context())
	if must(t, err); len(hooks) != 1 {
		t.Errorf("got hooks %v, want the pod", hooks)
	}
}

package test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestCoverRefusesWhatItCannotMeasure(t *testing.T) {
	t.Parallel()
	example := newExample(t)
	example.user = example.with("DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "absent.sock"), "E2E_ARTIFACTS="+t.TempDir())
	for args, cause := range map[string]string{
		"run --base main":                                      "without --cover",
		"run --cover --base=":                                  "--base is empty",
		"run --cover --base mian":                              `"mian" is not a commit`,
		"run --cover --builder dockerfile":                     "Leave out --builder dockerfile",
		"run --cover --image controller=example.test/app:1":    "Leave out --image",
		"run --cover --kubeconfig file --registry localhost/a": "cannot use --cover with --kubeconfig",
		"build workload --cover":                               "nothing to measure",
		"cherry-pick HEAD --onto main --cover --base main":     "cherry-pick takes no --base",
	} {
		example.run(t, 2, strings.Fields(args)...).says(cause)
	}
}

func TestCoverInstrumentsOnlyTheCodeUnderTest(t *testing.T) {
	t.Parallel()
	var plan struct{ Instrumented []string }
	trainerSkeleton(t, "v2.3.0").run(t, 0, "plan", "all", "--check=false", "--cover", "--output=json").decode(&plan)
	equal(t, "instrumented images", plan.Instrumented, []string{"controller"})
}

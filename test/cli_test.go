package test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// trainerSkeleton has the files by which the trainer profile knows a checkout and its version.
func trainerSkeleton(t *testing.T, version string) user {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "go.mod"), "module github.com/kubeflow/trainer/v2\n")
	writeFile(t, filepath.Join(dir, "cmd/moved/main.go"), "package main\n")
	writeFile(t, filepath.Join(dir, "cmd/trainer-controller-manager/Dockerfile"), "FROM golang\n")
	writeFile(t, filepath.Join(dir, "VERSION"), version+"\n")
	return user{dir: dir}
}

type plan struct {
	Subject  struct{ Profile, Version string }
	Clusters []struct {
		Name, Kubernetes, NodeImage string
		Workers                     int
		Components                  []string
	}
	Images  []struct{ Name, From string }
	Suites  []string
	Skipped []struct{ Suite, Message string }
	LeftOut map[string]string
}

// plan takes a skeleton for a checkout too, since it does not look for the files.
func (u user) plan(t *testing.T, args ...string) (p plan) {
	t.Helper()
	noEngine := u.with("DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "absent.sock"))
	noEngine.run(t, 0, append([]string{"plan", "--check=false", "--output=json"}, args...)...).decode(&p)
	return p
}

func (p plan) imageNames() (names []string) {
	for _, image := range p.Images {
		names = append(names, image.Name)
	}
	return names
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestPlanHasOnlyWhatTheSuitesNeed(t *testing.T) {
	t.Parallel()
	trainer := trainerSkeleton(t, "v2.3.0")
	for _, test := range []struct{ args, suites, images string }{
		{"", "runtimes jax pytorch managedby trainjob", "controller jobset tiny jax pytorch"},
		{"pytorch", "pytorch", "controller jobset pytorch"},
		{"--label-filter rule:immutable", "managedby", "controller jobset tiny"},
		{"managedby --offline=false", "managedby", "controller tiny"},
		{"all", "runtimes jax pytorch managedby trainjob initializers install mpi resilience upstream xgboost multikueue", "controller jobset kueue tiny jax pytorch s3 mpi pytorch-runtime xgboost"},
		{"gang --gang-scheduler scheduler-plugins", "gang", "gang-scheduler gang-controller controller jobset tiny"},
	} {
		got := trainer.plan(t, strings.Fields(test.args)...)
		equal(t, test.args+": suites", got.Suites, strings.Fields(test.suites))
		equal(t, test.args+": images", got.imageNames(), strings.Fields(test.images))
	}
}

func TestPlanSkipsWhatAVersionCannotRun(t *testing.T) {
	t.Parallel()
	got := trainerSkeleton(t, "v2.1.0").plan(t)
	equal(t, "suites", got.Suites, []string{"pytorch", "managedby"})
	var skipped []string
	for _, spec := range got.Skipped {
		skipped = append(skipped, spec.Suite)
		if spec.Message == "" || spec.Suite == "jax" && !strings.Contains(spec.Message, "2.2") {
			t.Errorf("a spec of %s is skipped with %q, want the reason", spec.Suite, spec.Message)
		}
	}
	equal(t, "suites of the skipped specs", slices.Compact(skipped), []string{"runtimes", "jax", "trainjob"})
}

func TestFlagsOutrankVariablesWhichOutrankTheConfig(t *testing.T) {
	t.Parallel()
	example := user{dir: "../examples/operator"}
	equal(t, "workers in the config", example.plan(t).Clusters[0].Workers, 0)
	example = example.with("E2E_WORKERS=2", "E2E_KUBERNETES=v1.33", "E2E_IMAGE=controller=a.example/b:1,workload=c:2")
	got := example.plan(t)
	equal(t, "workers in the environment", got.Clusters[0].Workers, 2)
	equal(t, "version", got.Clusters[0].Kubernetes, "1.33.4")
	equal(t, "images", got.Images[0].From+" "+got.Images[1].From, "a.example/b:1 c:2")
	equal(t, "workers on the command line", example.plan(t, "--workers=3").Clusters[0].Workers, 3)
	equal(t, "published image", example.plan(t, "--offline=false", "--kubernetes=1.35").Clusters[0].NodeImage,
		"kindest/node:v1.35.8@sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0")
}

func TestMistakesExitTwoAndNameTheirCause(t *testing.T) {
	t.Parallel()
	trainer := trainerSkeleton(t, "v2.3.0")
	writeFile(t, filepath.Join(trainer.dir, "typo.yaml"), "version: 1\nsuits: {}\n")
	for args, want := range map[string]string{
		"rnu":                        "Did you mean",
		"run --wrokers 2":            "unknown flag",
		"run --workers=-1":           "--workers -1",
		"run --output=yaml":          "text, json",
		"run --disk-budget=lots":     "800MB",
		"run pytorh":                 "Its suites are",
		"run gang":                   "--gang-scheduler",
		"run --gang-scheduler=kai":   "scheduler-plugins",
		"run --focus=no-such-spec":   "match no spec",
		"run --focus=(":              "--focus",
		"run --image=controller":     "NAME=REF",
		"run --image=manager=a:b":    "Its images are",
		"run --kubernetes=1.20":      "1.34",
		"run --source=absent":        "not a folder",
		"run --source=cmd":           "no built-in profile recognises",
		"run --source=. --release=2": "cannot use --source with --release",
		"run --config=typo.yaml":     "typo.yaml:2",
		"build manager":              "Its images are",
	} {
		trainer.with("E2E_ARTIFACTS="+t.TempDir()).run(t, 2, strings.Fields(args)...).says(want)
	}
	trainer.with("E2E_PROCS=many").run(t, 2, "plan").says("E2E_PROCS")
}

func TestAnotherOperatorsRepositoryNeedsAConfig(t *testing.T) {
	t.Parallel()
	other := newExample(t)
	other.git(t, "rm", "--quiet", "e2e.yaml")
	u := other.with("DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "absent.sock"), "E2E_ARTIFACTS="+t.TempDir())
	for _, command := range []string{"plan", "run", "up", "test", "watch", "build", "parity", "down"} {
		u.run(t, 2, command).says("no built-in profile recognises it", "e2e-runner init", "--profile")
	}
	// These test no code, and get as far as the engine.
	u.run(t, 3, "doctor").says("absent.sock")
	u.run(t, 3, "down", "--cluster=mine").says("absent.sock")
}

func TestMakeNamesAProfileUnlessTheUserNamesTheConfig(t *testing.T) {
	t.Parallel()
	for variable, want := range map[string]string{
		"ARGS=--keep":                      "--profile trainer --keep",
		"ARGS=--profile training-operator": "--profile training-operator",
		"ARGS=--config=mine.yaml":          "--config=mine.yaml",
		"ARGS=jax --source ../trainer":     "jax --source ../trainer",
		"E2E_PROFILE=training-operator":    "",
	} {
		printed := user{dir: ".."}.with("MAKEFLAGS=", "ARGS=", variable).startProgram(t, "make", "--dry-run", "--no-print-directory", "e2e").wait(0).stdout.String()
		_, args, _ := strings.Cut(printed, "bin/e2e-runner run")
		equal(t, variable, strings.TrimSpace(args), want)
	}
}

func TestNoEngineExitsThreeWithAReport(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "absent.sock")
	run, report := user{dir: "../examples/operator"}.with("DOCKER_HOST=unix://"+socket).reported(t, 3, "run")
	run.says(socket)
	equal(t, "result", report.Result, "error")
	equal(t, "profile", report.Subject.Profile, "task-operator")
	if len(report.Diagnosis) != 1 || report.Diagnosis[0].Fix == "" {
		t.Errorf("diagnosis is %+v, want one with a fix", report.Diagnosis)
	}
}

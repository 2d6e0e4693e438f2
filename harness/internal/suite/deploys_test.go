package suite_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
)

// loads is a suite.Loader that notes what it is asked.
type loads []string

func (l *loads) LoadAs(_ context.Context, image, reference string) error {
	*l = append(*l, image+" as "+reference)
	return nil
}

func (l *loads) LoadLocal(_ context.Context, reference string) error {
	*l = append(*l, "Docker's "+reference)
	return nil
}

// envThatDeploys has the suite "own", which is a script that is to deploy the image "controller".
func envThatDeploys(t *testing.T, script string) (suite.Env, *loads) {
	env, loaded := newEnv(t), &loads{}
	env.Clusters, env.Loader = emptyCluster(t), loaded
	env.Clusters[config.MainCluster] = suite.Cluster{Name: "ours", Kubeconfig: env.Clusters[config.MainCluster].Kubeconfig, Nodes: []string{"ours-worker"}}
	env.Images = map[string]suite.Image{"controller": {Reference: "trainyard.local/demo/controller:1", ID: "sha256:aa"}}
	env.Workspace.Config.Images = map[string]config.Image{"controller": {Replaces: []string{"ghcr.io/demo/operator"}}}
	env.Workspace.Config.Suites["own"] = config.Suite{Deploys: []string{"controller"}, Command: &config.Command{Run: []string{"sh", "-ec", script}}}
	return env, loaded
}

func outputOf(t *testing.T, env suite.Env) string {
	t.Helper()
	output, err := os.ReadFile(filepath.Join(env.Artifacts, "suites", "own", suite.OutputFile))
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

// echoDocker stands for the real docker, which must get only what is not the run's.
func echoDocker(t *testing.T) {
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "docker"), []byte("#!/bin/sh\necho real docker \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestWhatKindAndDockerDoForTestsThatDeploy(t *testing.T) {
	echoDocker(t)
	env, loaded := envThatDeploys(t, `
echo FROM scratch >Dockerfile
$KIND create cluster --name theirs --wait 1m; kind get clusters; kind get nodes --name theirs
kind create cluster --name second 2>&1 || true
$CONTAINER_TOOL buildx build --load --platform linux/amd64 -t example.com/demo:v1 .
docker tag example.com/demo:v1 demo
docker build -f test/Dockerfile -t helper .
docker push demo:latest 2>&1 || true
kind load docker-image example.com/demo:v1 demo helper ghcr.io/demo/operator:dev "$E2E_IMAGE_CONTROLLER" --name "$KIND_CLUSTER"
kind get kubeconfig | cmp - "$KUBECONFIG"
kind delete cluster --name theirs; kind get clusters`)
	specs := mustRun(t, env, commandSuite).Specs
	want := `ours
theirs
ours-worker
kind, as e2e-runner provides it: the tests already created cluster theirs, and cannot create second too; list the second cluster under the suite's clusters in the config
e2e-runner has built this already, as image controller
real docker build -f test/Dockerfile -t helper .
docker, as e2e-runner provides it: demo:latest refers to this run's image controller, which is not in Docker; the tests can only tag it and load it with kind load docker-image
ours
`
	if diff := cmp.Diff(want, outputOf(t, env)); diff != "" {
		t.Errorf("output (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(&loads{"controller as example.com/demo:v1", "controller as demo", "Docker's helper", "controller as ghcr.io/demo/operator:dev"}, loaded); diff != "" {
		t.Errorf("loads (-want +got):\n%s", diff)
	}
	// The script has succeeded, but no pod ran anything.
	const imagesSpec = "pods run the images under test"
	expectText(t, expectStates(t, specs, states{suite.CommandSpec: "passed", imagesSpec: "failed"})[imagesSpec].Message, `no pod ran image "controller"`)
}

func TestNoImageStandsForAnInvalidDockerfile(t *testing.T) {
	t.Parallel()
	env, _ := envThatDeploys(t, `
docker build -t demo . 2>&1 || true
printf 'FROM scratch\nCOPPY a b\n' >Dockerfile; docker build -t demo . 2>&1 || true
printf 'ARG BASE\nFROM $BASE\n' >Dockerfile; docker build --build-arg BASE=golang -t demo .`)
	mustRun(t, env, commandSuite)
	output := outputOf(t, env)
	if !strings.Contains(output, "cannot read") || !strings.Contains(output, "unknown instruction: COPPY") || strings.Count(output, "has built this already") != 1 {
		t.Errorf("got:\n%s", output)
	}
}

func TestAnOldReleaseIsNotLoadedAsTheRunsImage(t *testing.T) {
	echoDocker(t)
	env, loaded := envThatDeploys(t, `r=ghcr.io/demo/operator
echo FROM scratch >Dockerfile; docker build -t $r:pulled -t $r:retagged -t $r:rebuilt .
docker pull --platform linux/amd64 $r:pulled; docker tag $r:pulled $r:copied; docker build -t $r:rebuilt old
docker pull $r:dev; docker tag $r:retagged $r:dev
kind load docker-image $r:pulled $r:copied $r:rebuilt $r:preloaded $r:dev`)
	own := env.Workspace.Config.Suites["own"]
	own.Preload = []string{"ghcr.io/demo/operator:preloaded"}
	env.Workspace.Config.Suites["own"], env.Offline = own, false
	mustRun(t, env, commandSuite)
	const r = "ghcr.io/demo/operator"
	if diff := cmp.Diff(&loads{"Docker's " + r + ":pulled", "Docker's " + r + ":copied", "Docker's " + r + ":rebuilt", "controller as " + r + ":dev"}, loaded); diff != "" {
		t.Errorf("loads (-want +got):\n%s", diff)
	}
}

func TestAnImageFromAnArchiveIsNotLoadedAsTheRunsImage(t *testing.T) {
	echoDocker(t)
	const old = "ghcr.io/demo/operator:v1"
	for _, call := range []string{"load -i old.tar", "image load", "import old.tar " + old, "container commit old " + old} {
		env, loaded := envThatDeploys(t, "echo FROM scratch >Dockerfile; docker build -t new .; docker "+call+"; kind load docker-image new "+old)
		mustRun(t, env, commandSuite)
		if diff := cmp.Diff(&loads{"controller as new", "Docker's " + old}, loaded); diff != "" {
			t.Errorf("loads after docker %s (-want +got):\n%s", call, diff)
		}
	}
}

func TestAProgramThatTheMachineLacks(t *testing.T) {
	bin := t.TempDir()
	for _, name := range []string{"sh", "bash", "env", "make", "git", "go"} {
		program, err := exec.LookPath(name)
		if err := errors.Join(err, os.Symlink(program, filepath.Join(bin, name))); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	for script, want := range map[string]string{
		"helm version":                                "call helm",
		"bash -c 'kubectl version'":                   "call kubectl",
		"env helm version":                            "call helm",
		`printf 'a:\n\thelm version' >Makefile; make`: "call helm",
		`echo 'exec: "helm": executable file not found in $PATH'; exit 1`: "call helm",
		// Scripts install what they don't find, and may then fail for a reason of their own.
		"command -v helm && helm version; exit 1": "",
		"bin/helm version":                        "",
	} {
		env, _ := envThatDeploys(t, script)
		_, err := runner.Run(t.Context(), env, commandSuite)
		if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want) || fault.Explain(err).Blame != fault.BlameMachine) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func TestTestsThatDeployWriteOnlyACopy(t *testing.T) {
	t.Parallel()
	env, _ := envThatDeploys(t, `
echo edited >config/kustomization.yaml; echo edited >bin/kustomize; echo edited >../shared/go.mod; echo edited >"$(path:config)/new"
git log --format=%s; git status --short; git tag made`)
	top := env.Workspace.Dir
	env.Workspace.Dir = filepath.Join(top, "operator")
	git := func(args ...string) string {
		output, err := exec.Command("git", append([]string{"-C", top, "-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	for _, name := range []string{"operator/config/kustomization.yaml", "operator/bin/kustomize-v5", "shared/go.mod"} {
		file := filepath.Join(top, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("as it was\n"), 0o444)); err != nil {
			t.Fatal(err)
		}
	}
	git("init", "--quiet")
	git("add", ".")
	git("commit", "--quiet", "--message=the only commit")
	if err := os.Symlink(filepath.Join(top, "operator/bin/kustomize-v5"), filepath.Join(top, "operator/bin/kustomize")); err != nil {
		t.Fatal(err)
	}

	mustRun(t, env, commandSuite)
	want := "the only commit\n M bin/kustomize-v5\n M config/kustomization.yaml\n M ../shared/go.mod\n?? bin/kustomize\n?? config/new\n"
	if diff := cmp.Diff(want, outputOf(t, env)); diff != "" {
		t.Errorf("in the copy (-want +got):\n%s", diff)
	}
	if got := strings.TrimSpace(git("status", "--short") + git("tag")); got != "?? operator/bin/kustomize" {
		t.Errorf("the user's repository has changed:\n%s", got)
	}
}

func TestAHooksVariablesDoNotLeadTestsToTheUsersRepository(t *testing.T) {
	env, _ := envThatDeploys(t, `echo "${GIT_DIR-none} ${GIT_INDEX_FILE-none} ${GIT_WORK_TREE-none} $GIT_SSH"`)
	for _, name := range []string{"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_SSH"} {
		t.Setenv(name, "theirs")
	}
	mustRun(t, env, commandSuite)
	if got := outputOf(t, env); got != "none none none theirs\n" {
		t.Errorf("the tests got %q", got)
	}
}

func TestOnlyAClusterOfTheRunsOwnIsNamedToTheRealKind(t *testing.T) {
	t.Parallel()
	for exclusive, want := range map[bool]string{true: "ours ours\n", false: "e2e-runner-stand-in e2e-runner-stand-in\n"} {
		env, _ := envThatDeploys(t, `echo "$KIND_CLUSTER $KIND_CLUSTER_NAME"`)
		env.Exclusive = exclusive
		mustRun(t, env, commandSuite)
		if got := outputOf(t, env); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

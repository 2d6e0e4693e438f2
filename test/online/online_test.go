//go:build long && linux

package online

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// matching returns the requests that match a pattern.
func matching(requests []string, pattern string) []string {
	matches := regexp.MustCompile(pattern).MatchString
	return slices.DeleteFunc(slices.Clone(requests), func(request string) bool { return !matches(request) })
}

func wantRequests(t *testing.T, requests []string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if len(matching(requests, pattern)) == 0 {
			t.Errorf("no request matches %s:\n%s", pattern, strings.Join(requests, "\n"))
		}
	}
}

func wantNoRequest(t *testing.T, requests []string, pattern string) {
	t.Helper()
	if found := matching(requests, pattern); len(found) > 0 {
		t.Errorf("requests match %s:\n%s", pattern, strings.Join(found, "\n"))
	}
}

// passedOnline fails the test unless each suite passed a spec, and the stand-ins are for just those images.
func (r result) passedOnline(suites string, standIns ...string) report {
	r.t.Helper()
	read := r.report()
	var wanted []string
	for _, each := range read.Substitutions {
		// A release's controller is always built by its go recipe.
		if each.Wanted != "cmd/trainer-controller-manager/Dockerfile" {
			wanted = append(wanted, each.Wanted)
		}
	}
	if slices.Sort(wanted); read.Offline || !slices.Equal(wanted, standIns) {
		r.t.Errorf("offline is %t, and the stand-ins are %+v, want those for %q", read.Offline, read.Substitutions, standIns)
	}
	for _, suite := range strings.Fields(suites) {
		if !slices.Contains(read.Specs, spec{suite, "passed"}) {
			r.t.Errorf("no spec of %s passed", suite)
		}
	}
	return read
}

func TestMakeE2EUnderRateLimits(t *testing.T) {
	w := newWorld(t)
	w.publishNode()
	w.publishTrainer()
	w.publishFrameworks("jax", "pytorch")
	w.limitRate(5 * time.Second)
	w.startDocker()
	checkout := w.checkOut(repository)

	read := w.run(0, "make", "-C", checkout, "e2e", "ARGS=--offline=false").passedOnline("runtimes jax pytorch managedby trainjob")
	if !slices.ContainsFunc(read.Stages, func(s stage) bool { return s.Loader == "link" }) {
		t.Errorf("no image was linked from the store: %+v", read.Stages)
	}
	requests := w.takeRequests()
	wantRequests(t, requests, `^429 .*/kindest/node/`, `^429 .*/jobset/jobset/`, `^429 GET github.com/`, `^200 GET conda.test/.*/pytorch-`)
	// Docker and BuildKit are not told how long to wait.
	wantNoRequest(t, requests, `^early .* (go-containerregistry|Go-http-client)$`)
	if left := w.run(0, "docker", "ps", "--all", "--quiet").stdout; left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

func TestAWarmRunAsksOnlyForWhatMayHaveMoved(t *testing.T) {
	w := newWorld(t)
	w.publishNode()
	w.publishTrainer()
	w.startDocker()
	// Nobody says whether these are offline.
	run := []string{"e2e-runner", "run", "managedby", "--profile", "trainer", "--workers", "0"}
	parity := []string{"e2e-runner", "parity", "--profile", "trainer"}
	w.run(0, append(run, "--keep")...).passedOnline("managedby")
	w.run(0, parity...)
	wantRequests(t, w.takeRequests(), `^200 GET `+assets+`/`, `^200 GET registry.k8s.io/v2/jobset/charts/jobset/blobs/`)
	w.run(0, "sh", "-c", `docker exec "$(docker ps --quiet --filter name=control-plane)" kubectl get nodes,daemonsets --all-namespaces --output wide`).
		says("containerd://2.", "kindest/kindnetd")

	w.run(0, append(run, "--keep")...).passedOnline("managedby")
	w.run(0, parity...)
	requests := w.takeRequests()
	wantRequests(t, requests, `^200 HEAD .*/debian/manifests/13-slim`, `^200 HEAD .*/static/manifests/nonroot`)
	wantNoRequest(t, requests, `registry\.k8s\.io|github|kindest|GET \S+/(manifests|blobs)/`)

	w.run(0, "e2e-runner", "down", "--profile", "trainer")
	w.resolveOnly()
	w.run(0, run...).passedOnline("managedby", "debian:13-slim", "gcr.io/distroless/static:nonroot")
	w.run(0, parity...)
	wantNoRequest(t, w.takeRequests(), `registry\.k8s\.io|github`)
	w.run(3, "env", "CI=true", "e2e-runner", "build", "tiny", "--profile", "trainer").says("cannot pull debian:13-slim")
}

// startBehindProxy sets the proxy for the engine and in the user's shell, but not in Docker's config.json.
func (w *world) startBehindProxy() {
	const address = "http://" + proxy + ":3128"
	w.resolveOnly(proxy)
	w.startDocker("--http-proxy", address, "--https-proxy", address)
	w.env = append(w.env, "HTTP_PROXY="+address, "HTTPS_PROXY="+address)
}

func TestADockerfilesStepsGoThroughTheProxy(t *testing.T) {
	w := newWorld(t)
	w.publishFrameworks("jax")
	w.startBehindProxy()

	w.run(0, "e2e-runner", "build", "--source", w.checkOut("testdata/download"))
	wantRequests(t, w.takeRequests(), `^200 CONNECT `+condaChannels)
}

func TestWithOnlyAProxy(t *testing.T) {
	w := newWorld(t)
	w.publishNode()
	w.publishTrainer()
	w.startBehindProxy()

	w.run(0, "e2e-runner", "run", "managedby", "--profile", "trainer", "--install", "helm").passedOnline("managedby")
	w.run(0, "e2e-runner", "parity", "--profile", "trainer")
	requests := w.takeRequests()
	wantRequests(t, requests, `^200 CONNECT registry.k8s.io`, `^200 CONNECT github.com`)
	// What is for the cluster must not go to the proxy.
	wantNoRequest(t, requests, `^403 `)
}

func TestWithOnlyAMirror(t *testing.T) {
	w := newWorld(t)
	w.publishNode()
	w.installKubectl()
	w.publishDebian("debian:13-slim", "acme/reader:v1.2.3")
	w.resolveOnly(mirror)
	w.startDocker("--registry-mirror", "https://"+mirror)

	w.run(0, "e2e-runner", "run", "--source", w.checkOut("testdata/project")).passedOnline("greeting")
	wantRequests(t, w.takeRequests(), `^200 GET `+mirror+`/v2/kindest/node/blobs/`, `^200 GET `+mirror+`/v2/acme/reader/blobs/`)
}

func TestWithOnlyAMirrorInHostsTOML(t *testing.T) {
	w := newWorld(t)
	w.publishDebian("debian:13-slim")
	w.resolveOnly(mirror)
	hosts := w.at("hosts.toml")
	writeFile(t, hosts, `[host."https://`+mirror+`"]`+"\ncapabilities = [\"pull\", \"resolve\"]\n")
	check(t, w.inside.do(exec.Command("install", "-D", hosts, "/etc/docker/certs.d/docker.io/hosts.toml").Run))
	w.startDocker()

	build := []string{"e2e-runner", "build", "tiny", "--profile", "trainer", "--offline=false"}
	w.run(0, build...)
	wantRequests(t, w.takeRequests(), `^200 GET `+mirror+`/v2/library/debian/blobs/`)
	w.run(1, "docker", "image", "inspect", "debian:13-slim")

	w.run(0, "docker", "pull", "debian:13-slim")
	w.run(3, append([]string{"env", "CI=true"}, build...)...).says("remove the engine's tag debian:13-slim")
	byDigest := strings.TrimSpace(w.run(0, "docker", "inspect", "--format={{index .RepoDigests 0}}", "debian:13-slim").stdout)
	w.run(0, "docker", "rmi", "debian:13-slim")
	w.run(0, "docker", "pull", byDigest)
	w.run(0, build...)
	w.run(0, "docker", "image", "inspect", byDigest)
}

func TestAPrivateImageWithThePolicyAlways(t *testing.T) {
	w := newWorld(t)
	w.publishNode()
	w.installKubectl()
	w.publishDebian("debian:13-slim", "acme/reader:v1.2.3")
	w.startDocker()
	run := []string{"e2e-runner", "run", "--keep", "--source", w.checkOut("testdata/project")}

	w.run(3, run...).says("acme/reader:v1.2.3", "docker login docker.io")
	w.logIn("https://index.docker.io/v1/")
	read := w.run(0, run...).passedOnline("greeting")
	if !slices.Contains(read.Tunings, tuning{"image acme/reader:v1.2.3: imagePullPolicy is IfNotPresent, not Always"}) {
		t.Errorf("the report lists the changes %q", read.Tunings)
	}
	wantNoRequest(t, w.takeRequests(), `/acme/.* containerd$`)
	w.run(1, append(run, "--as-written")...).says("imagePullPolicy: Always")
}

// The world has no image with that digest, so all that it can show is that no other is taken.
func TestTheDefaultNodeImageIsTakenOnlyByItsDigest(t *testing.T) {
	w := newWorld(t)
	w.publishDebian("debian:13-slim", "acme/reader:v1.2.3")
	w.logIn("https://index.docker.io/v1/")
	w.limitRate(15 * time.Second)
	w.startDocker()
	project := w.checkOut("testdata/project")
	tag, digest, _ := strings.Cut(regexp.MustCompile(`kindest/node:[\w.@:]+`).FindString(w.run(0, "e2e-runner", "plan", "--source", project, "--output", "json").stdout), "@")
	impostor := imageOf(t, v1.Config{})
	w.pushManifest(tag, impostor)
	forged := inMemory(string(types.DockerManifestSchema2), must(impostor.RawManifest())(t))
	forged.digest = digest
	w.publish(map[string]content{w.locate(tag, "manifests", digest): forged})

	w.run(3, "e2e-runner", "run", "--source", project).says("cannot pull the node image " + tag + "@sha256:")
	requests := w.takeRequests()
	wantRequests(t, requests, `^200 GET \S+/kindest/node/manifests/`+digest)
	wantNoRequest(t, requests, `/kindest/node/manifests/v|^200 .*/kindest/node/blobs/`)
}

func TestAnUpgradeFromPublishedImages(t *testing.T) {
	const earlier, controller = "v2.1.0", "kubeflow/trainer/trainer-controller-manager"
	w := newWorld(t)
	w.publishNode()
	w.publishTrainer()
	w.push("ghcr.io/"+controller+":"+earlier, saved(t, built(t, "controller", "--profile", "trainer", "--release", earlier)))
	w.publishRelease("jobset", "v0.10.1", built(t, "jobset", "--profile", "trainer", "--release", earlier))
	w.publishChart("jobset", "v0.10.1")
	// No module file pins this release, so Go asks a proxy about it. A module cache has the layout of one.
	w.env = append(w.env, "GOPROXY=file://"+w.at("home/go/pkg/mod/cache/download"))
	w.startDocker()

	w.run(0, "e2e-runner", "run", "install", "--profile", "trainer", "--upgrade-from", earlier, "--label-filter", "scenario:earlier").passedOnline("install")
	wantRequests(t, w.takeRequests(), `^200 GET ghcr.io/v2/`+controller+`/blobs/`)
}

func TestKueueIsPreloadedAndDiagnosed(t *testing.T) {
	w := newWorld(t)
	w.publishNode()
	w.installKubectl()
	w.publishRelease("kueue", "v0.17.8", built(t, "kueue", "--profile", "trainer"))
	w.startDocker()
	project := w.checkOut("testdata/queue")

	w.run(1, "e2e-runner", "run", "--source", project).says("kueue-controller-manager", "localqueues/status")
	wantNoRequest(t, w.takeRequests(), `/kueue/.* containerd$`)

	// This project's only image from Docker Hub is the nodes'.
	w.resolveOnly()
	w.run(0, "e2e-runner", "plan", "--source", project, "--output", "json").says(`"offline": false`)
}

package build

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// stepProgram stands in for a shell: it prints its second argument and writes it to its first.
const stepProgram = `package main

import "os"

func main() {
	println(os.Args[2])
	if os.WriteFile(os.Args[1], []byte(os.Args[2]), 0o644) != nil {
		os.Exit(9)
	}
}
`

func dockerProject(t *testing.T, build *config.DockerfileRecipe, files map[string]string) *project {
	return newProject(t, images{"image": recipe(config.Recipe{Dockerfile: build})}, files).withEngine()
}

// watchTags fails the test if a temporary tag made during it is left in Docker.
func (p *project) watchTags() {
	p.Cleanup(func() {
		tags, err := p.Engine.Tags(context.Background(), engine.TemporaryRepository(os.Getpid()))
		if err != nil || len(tags) > 0 {
			p.Errorf("left in Docker: %q, %v", tags, err)
		}
	})
}

func wantFiles(t *testing.T, image Image, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(contents(t, image)))); diff != "" {
		t.Error(diff)
	}
}

func TestDockerfileOnAReplacedBase(t *testing.T) {
	server := newRegistry(t)
	p := goProject(t, stepProgram).withEngine()
	p.watchTags()
	p.write("build/Dockerfile", `FROM `+server.host+`/shell:1 AS write
USER 0
ARG WORD
SHELL ["/manager", "/word"]
RUN fixed
COPY note /$WORD
FROM scratch AS slim
COPY --from=write /word /caf* /
FROM write AS broken
RUN ["/manager", "/no/such/folder", "the step's own words"]
`)
	p.write("build/note", "one")
	build := &config.DockerfileRecipe{Context: "build", Target: "slim", Network: "none",
		Args: map[string]string{"WORD": "café"}, Bases: map[string]string{server.host + "/shell": "app"}}
	p.Workspace.Config.Images["image"] = recipe(config.Recipe{Dockerfile: build})

	first := p.build("image")
	wantFiles(t, first, "café 644 0 one", "word 644 0 fixed")
	if first.Cached || !p.build("image").Cached || len(first.Substitutions) != 1 {
		t.Errorf("want only the second build cached, and the base's substitution: %+v", first)
	}
	build.Args["WORD"] = "cafe"
	wantFiles(t, p.build("image"), "cafe 644 0 one", "word 644 0 fixed")
	p.write("cmd/main.go", strings.Replace(stepProgram, "[]byte(", `[]byte("new "+`, 1))
	wantFiles(t, p.build("image"), "cafe 644 0 one", "word 644 0 new fixed")

	build.Target = "broken"
	p.fails("image", fault.BlameChange, "build/Dockerfile does not build", " the step's own words\n", "exit code: 9")
	if requests := server.takeRequests(); len(requests) > 0 {
		t.Errorf("asked the registry: %q", requests)
	}
}

func TestDockerfileContextAndIgnoreFiles(t *testing.T) {
	build := &config.DockerfileRecipe{Context: "src", File: "ci/app.Dockerfile"}
	p := dockerProject(t, build, map[string]string{
		"ci/app.Dockerfile": "FROM scratch\nCOPY . /\n", "src/.dockerignore": ".*\nb\n", "src/a": "1", "src/b": "2"})
	p.Workspace.Config.Images["image"] = recipe(config.Recipe{Dockerfile: build, Go: &config.GoRecipe{Package: "absent"}})
	p.Offline, p.Builder = true, "dockerfile"
	wantFiles(t, p.build("image"), "a 644 0 1")

	p.write("src/b", "3")
	moved := p.Workspace.Dir + " déplacé"
	must(t, os.Rename(p.Workspace.Dir, moved))
	p.Workspace.Dir = moved
	if !p.build("image").Cached {
		t.Error("an ignored file or the folder's name caused a build")
	}
	p.write("src/a", "4")
	wantFiles(t, p.build("image"), "a 644 0 4")
	p.write("ci/app.Dockerfile.dockerignore", ".*\na\n")
	wantFiles(t, p.build("image"), "b 644 0 3")
	p.write("ci/app.Dockerfile", "FROM scratch\nCOPY b /c\n")
	wantFiles(t, p.build("image"), "c 644 0 3")
}

func TestDockerfileFollowsItsBaseInARegistry(t *testing.T) {
	server := newRegistry(t)
	ref, _ := server.push("base:1", imageWith(t, "one"))
	p := dockerProject(t, &config.DockerfileRecipe{}, map[string]string{"Dockerfile": "FROM " + ref + "\nCOPY a /\n", "a": ""})
	p.watchTags()
	wantFiles(t, p.build("image"), "a 644 0", "one 644 0")
	if !p.build("image").Cached {
		t.Error("built again")
	}
	server.push("base:1", imageWith(t, "two"))
	wantFiles(t, p.build("image"), "a 644 0", "two 644 0")

	server.push("base:1", imageWith(t, "three"))
	server.misbehave(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/blobs/") {
			w.WriteHeader(http.StatusForbidden)
			return true
		}
		return false
	})
	p.fails("image", fault.BlameMachine, "a download failed", "403")

	p.write("Dockerfile", "FROM "+server.host+"/base:2\n")
	p.fails("image", fault.BlameChange, "base:2 does not exist")
}

func TestOfflineDockerfileUsesOnlyWhatDockerHas(t *testing.T) {
	server := newRegistry(t)
	ref, _ := server.push("base:1", imageWith(t, "remote"))
	p := dockerProject(t, &config.DockerfileRecipe{}, map[string]string{"Dockerfile": "FROM " + ref + "\nCOPY a /\n", "a": ""})
	p.Offline = true
	p.fails("image", fault.BlameMachine, ref+" is not in Docker", "bases")
	p.put(imageWith(t, "local"), ref)
	wantFiles(t, p.build("image"), "a 644 0", "local 644 0")

	p.write("Dockerfile", "# syntax="+server.host+"/frontend:1\nFROM scratch\n")
	p.fails("image", fault.BlameMachine, "syntax line", "frontend:1 is not in Docker")
	if requests := server.takeRequests(); len(requests) > 0 {
		t.Errorf("asked the registry: %q", requests)
	}

	build := &dockerBuild{dockerfile: []byte("# syntax=docker/dockerfile:0.0\nFROM scratch\n")}
	must(t, p.builder().findFrontend(t.Context(), build))
	if string(build.dockerfile) != "\nFROM scratch\n" || len(build.substitutions) != 1 {
		t.Errorf("the standard frontend was not replaced: %+v", build)
	}
}

func TestBadDockerfiles(t *testing.T) {
	build := &config.DockerfileRecipe{}
	p := dockerProject(t, build, nil)
	p.Offline = true
	p.fails("image", fault.BlameUsage, "cannot read Dockerfile")
	for dockerfile, words := range map[string]string{
		"":                              "no instructions",
		"FROM scratch\nCOPPY a b\n":     "unknown instruction: COPPY",
		"FROM scratch\nCOPY absent /\n": `"/absent": not found`,
		"FROM $UNSET\n":                 "an ARG with no default",
		"FROM Upper:\n":                 "not an image reference",
	} {
		p.write("Dockerfile", dockerfile)
		p.fails("image", fault.BlameChange, words)
	}
	p.write("Dockerfile", "FROM scratch\n")
	*build = config.DockerfileRecipe{Target: "final"}
	p.fails("image", fault.BlameUsage, `no stage "final"`)
	*build = config.DockerfileRecipe{Bases: map[string]string{"golang": "other"}}
	p.fails("image", fault.BlameUsage, "the entry golang of dockerfile.bases matches no image")
}

// cancelOn cancels at the first note that starts so.
type cancelOn struct {
	byteCount
	prefix string
	cancel func()
}

func (c *cancelOn) Note(text string) {
	if strings.HasPrefix(text, c.prefix) {
		c.cancel()
	}
}

func TestCancelledDockerfileLeavesNoTags(t *testing.T) {
	base, _ := newRegistry(t).push("base:1", imageWith(t, "base"))
	p := dockerProject(t, &config.DockerfileRecipe{Bases: map[string]string{base: base}},
		map[string]string{"Dockerfile": "FROM " + base + "\nCOPY Dockerfile /\n"})
	p.watchTags()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := p.builder().Build(progress.With(ctx, &cancelOn{prefix: "reading the result", cancel: cancel}), "image")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

package build

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// compilingDockerfile cannot be built offline, since its first base has no stand-in.
const compilingDockerfile = "FROM registry.invalid/golang:1 AS build\nRUN go build\nFROM scratch\nCOPY --from=build /app /\n"

// projectWithBoth has an offline image "app" with both recipes.
func projectWithBoth(t *testing.T, dockerfile string) *project {
	p := goSource(t, programSaying("one"))
	p.write("Dockerfile", dockerfile)
	p.Workspace.Config.Images["app"] = recipe(config.Recipe{Go: &config.GoRecipe{Package: "cmd"}, Dockerfile: &config.DockerfileRecipe{}})
	return p
}

func TestTheDockerfileIsBuiltWhereItCanBe(t *testing.T) {
	for _, offline := range []bool{false, true} {
		p := projectWithBoth(t, "FROM scratch\nCOPY note /\n").withEngine()
		base, _ := newRegistry(t).push("base:1", imageWith(t, "base"))
		if p.Offline = offline; !offline {
			p.Workspace.Config.Images["app"].Go.Base = base
		}
		p.fails("app", fault.BlameChange, `"/note": not found`)
		p.write("note", "one")
		image := p.build("app")
		if wantFiles(t, image, "note 644 0 one"); len(image.Substitutions) > 0 {
			t.Errorf("stand-ins: %+v", image.Substitutions)
		}
	}
}

func TestOfflineDockerfileGetsTheStandInForDistroless(t *testing.T) {
	p := projectWithBoth(t, "FROM "+defaultGoBase+"\nCOPY go.mod /\n").withEngine()
	p.watchTags()
	image := p.build("app")
	if got := topLayer(t, image); len(got) != 1 || !strings.HasPrefix(got[0], "go.mod") {
		t.Errorf("the top layer is %q", got)
	}
}

func TestTheGoRecipeIsAStandInForTheDockerfile(t *testing.T) {
	t.Parallel()
	compiles(t)
	p := projectWithBoth(t, compilingDockerfile)
	for builder, reason := range map[string]string{"": "offline, registry.invalid/golang:1 has no stand-in", "go": "--builder go"} {
		p.Builder = builder
		want := report.Substitution{Wanted: "Dockerfile", Used: "go build of cmd (" + reason + ")", Unbuilt: true}
		if got := p.build("app").Substitutions; !slices.Contains(got, want) {
			t.Errorf("got %+v, want %+v among them", got, want)
		}
	}
}

func TestNothingStandsInForAnInvalidDockerfile(t *testing.T) {
	t.Parallel()
	p := projectWithBoth(t, "")
	entries := p.Workspace.Config.Images
	entries["other"] = config.Image{Recipe: config.Recipe{Dockerfile: entries["app"].Dockerfile}, Offline: &config.Recipe{Go: entries["app"].Go}}
	for _, c := range []struct{ image, builder string }{{"app", ""}, {"app", "go"}, {"other", ""}} {
		p.Builder = c.builder
		for dockerfile, words := range map[string]string{
			"":                                     "no instructions",
			"ARG A\n":                              "no FROM",
			compilingDockerfile + "COPPY a b\n":    "line 5: unknown instruction: COPPY",
			compilingDockerfile + "COPY a\n":       "line 5: COPY requires at least two arguments",
			compilingDockerfile + "RUN <<END\n":    "unterminated heredoc",
			compilingDockerfile + "FROM a b\n":     "line 5: FROM",
			compilingDockerfile + "FROM Golang:\n": "not an image reference",
			"RUN make\n" + compilingDockerfile:     "line 1: RUN comes before the first FROM",
		} {
			p.write("Dockerfile", dockerfile)
			p.fails(c.image, fault.BlameChange, words)
		}
		must(t, os.Remove(p.path("Dockerfile")))
		p.fails(c.image, fault.BlameUsage, "cannot read Dockerfile")
	}
}

func TestWhichRecipeIsChosen(t *testing.T) {
	t.Parallel()
	const simple = "FROM scratch\nCOPY a /\n"
	for name, c := range map[string]struct {
		dockerfile string
		change     func(*project)
		reason     string
	}{
		"online":              {compilingDockerfile, func(p *project) { p.Offline = false }, ""},
		"offline, no base":    {simple, func(*project) {}, ""},
		"an unused stage":     {"FROM golang AS test\n" + simple, func(*project) {}, ""},
		"a newer flag":        {"FROM scratch\nCOPY --parents --newer=1 a /\n", func(*project) {}, ""},
		"a heredoc":           {"FROM scratch\nCOPY <<END /a\nno instruction\nEND\nENV A=\nCMD []\n", func(*project) {}, ""},
		"the usual frontend":  {"# syntax=docker/dockerfile:1\n" + simple, func(*project) {}, ""},
		"another frontend":    {"# syntax=registry.invalid/yaml\nstages: []\n", func(*project) {}, "offline, its frontend registry.invalid/yaml has no stand-in"},
		"offline, a download": {simple + "ADD https://host.invalid/a /\n", func(*project) {}, "offline, it adds from a URL"},
		"the edit loop":       {simple, func(p *project) { p.EditLoop = true }, "the default for up, test and watch"},
		"asked for":           {compilingDockerfile, func(p *project) { p.EditLoop, p.Builder = true, DockerfileBuilder }, ""},
		"coverage":            {simple, func(p *project) { p.Cover = []string{"app"} }, "--cover"},
		"another's coverage":  {simple, func(p *project) { p.Cover = []string{"other"} }, ""},
		"a release":           {"", func(p *project) { p.Offline, p.Workspace.Released = false, true }, "a release is built as a Go module"},
		"a replaced base": {compilingDockerfile, func(p *project) {
			p.Workspace.Config.Images["app"].Dockerfile.Bases = map[string]string{"registry.invalid/golang": "toolchain"}
			p.Workspace.Config.Images["toolchain"] = config.Image{Offline: &config.Recipe{Packages: &config.PackagesRecipe{}}}
		}, ""},
	} {
		p := projectWithBoth(t, c.dockerfile)
		c.change(p)
		got, from, inPlaceOf := Choose(t.Context(), p.Options, "app"), "Dockerfile", ""
		if c.reason != "" {
			from, inPlaceOf = "go build of cmd", "Dockerfile"
		}
		if got.From != from || got.InPlaceOf != inPlaceOf || got.Reason != c.reason || got.err != nil {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAMissingEngineNeverLeadsToTheGoRecipe(t *testing.T) {
	t.Parallel()
	p := projectWithBoth(t, "FROM scratch\n")
	p.NoEngine = fault.Machine("no engine answers")
	p.fails("app", fault.BlameMachine, "Dockerfile needs an engine", "--builder go")
}

package shipped

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

type files map[string]string

const builder = "FROM golang:1 AS build\nARG TARGETARCH\nWORKDIR /src\nCOPY . .\n"

func read(dockerfile string, more files) (*Image, error) {
	all := files{"go.mod": "module example.com/queue/v2", "main.go": "package main", "cmd/a/main.go": "package main", "cmd/b/main.go": "package main", "assets/x": "x"}
	maps.Copy(all, more)
	tree := fstest.MapFS{}
	for name, text := range all {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return Read(Request{Files: tree, Dockerfile: []byte(dockerfile), Arch: "arm64", Args: map[string]string{"GIVEN": "yes"}})
}

// outline has a line for each entry and gap.
func outline(image *Image) (lines []string) {
	for _, entry := range image.Entries {
		line := entry.Path + " <- " + entry.Source + entry.Link
		if program := entry.Program; program != nil {
			line += fmt.Sprint("go ", program.Package, program.Tags, program.LDFlags(), program.Stamps)
		}
		lines = append(lines, line)
	}
	if image.Prebuilt {
		lines = append(lines, "prebuilt")
	}
	return append(lines, image.Gaps...)
}

func TestEntries(t *testing.T) {
	for name, test := range map[string]struct {
		dockerfile string
		files      files
		want       []string
	}{
		"a file to compile": {builder + "RUN GOARCH=${TARGETARCH} go build -a -tags a,b -o manager cmd/a/main.go\nFROM scratch\nCOPY --from=build /src/manager .",
			files{"manager": "stale"}, []string{"/manager <- go cmd/a[a b] [] []"}},
		"through make": {builder + "ARG GIVEN\nRUN make V=$GIVEN\nFROM scratch\nCOPY --from=0 /src/bin/* /opt/",
			files{"Makefile": "F = -s -X a.Mode=$(V) -X 'a.Date=$(shell date)'\nall:\n\tgo build -ldflags=\"$(F)\" -o bin/queue.$(V) .\n\tln -s queue.$(V) bin/queue"},
			[]string{"/opt/queue.yes <- go .[] [-X 'a.Mode=yes'] [Date]", "/opt/queue <- queue.yes"}},
		"go install": {builder + "RUN go install ./cmd/... example.com/queue/v2\nFROM scratch\nCOPY --from=build /go/bin /bin", nil,
			[]string{"/bin/a <- go cmd/a[] [] []", "/bin/b <- go cmd/b[] [] []", "/bin/queue <- go .[] [] []"}},
		"a mounted context": {"FROM golang AS b\nRUN --mount=type=bind,target=. --mount=type=cache,target=/c go build -o /out/m ./cmd/b\nFROM scratch\nCOPY --from=b /out/m /m",
			nil, []string{"/m <- go cmd/b[] [] []"}},
		"only some files": {"FROM golang AS b\nWORKDIR /w\nCOPY go.mod main.go ./\nRUN go build -o m && mv m /m\nFROM scratch\nCOPY --from=b /m /m",
			nil, []string{"/m <- go .[] [] []"}},
		"files by way of a stage": {builder + "FROM gcr.io/distroless/static:nonroot\nCOPY --from=build /src/assets assets\nCOPY *.mod /etc/",
			nil, []string{"/home/nonroot/assets <- assets", "/etc/go.mod <- go.mod"}},
		"system files and licences": {builder + "FROM scratch\nCOPY --from=alpine /etc/passwd /etc/ssl/certs /etc/\nCOPY --from=build /licenses /licenses",
			nil, nil},
		"a cross compiler and certificates": {builder + "RUN xx-go build -o m cmd/a/*.go\nFROM alpine\nRUN apk --no-cache add ca-certificates && update-ca-certificates\nCOPY --from=build src/m /bin/",
			nil, []string{"/bin/m <- go cmd/a[] [] []"}},
		"what only a build gives": {builder + "RUN CGO_ENABLED=1 go build -ldflags \"-X a.Key=$(vault read)\" -o /m\nFROM alpine\nRUN apk add git\n" +
			"COPY --from=build /m /m\nCOPY --from=kubectl /kubectl /bin/\nADD a.tgz /", nil, []string{"/m <- go .[] [] []", `it runs "apk add git"`, "it adds a.tgz",
			"it copies /kubectl from kubectl", "the value of -X Key is computed at build time", "it compiles with CGO_ENABLED=1"}},
		"another build tool": {builder + "RUN bazel build\nFROM scratch\nCOPY --from=build /out/m /m\nENTRYPOINT [\"/m\"]",
			nil, []string{"/m <- go [] [] []", "the command that compiles its program is not understood"}},
		"compiled by make before": {"FROM scratch\nARG TARGETARCH\nCOPY bin/m_${TARGETARCH} m",
			files{"versions": "db=7\n", "Makefile": "m:\n\tgo build -o bin/m_$(shell go env GOARCH) -ldflags \"-X a.db=$(shell awk -F= '/^db/ {print $$2}' versions)\" ./cmd/a"},
			[]string{"/m <- go cmd/a[] [-X 'a.db=7'] []", "prebuilt"}},
		"compiled by GoReleaser before": {"FROM scratch\nCOPY dist/m/* operator/",
			files{".goreleaser.yml": "builds:\n- {binary: 'm/m_{{ .Arch }}', main: cmd/b/main.go, ldflags: ['-X a.Commit={{.Commit}}']}\n- {binary: plugin, main: ./cmd/a}"},
			[]string{"/operator/m_arm64 <- go cmd/b[] [] [Commit]", "prebuilt"}},
		"compiled by who knows what": {"FROM scratch\nCOPY out/m /m\nCMD [\"/m\"]", nil, []string{"/m <- go [] [] []", "prebuilt", "the command that compiles its program is not understood"}},
	} {
		t.Run(name, func(t *testing.T) {
			image, err := read(test.dockerfile, test.files)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, outline(image)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSettingsPassFromStageToStage(t *testing.T) {
	image, err := read(`ARG BASE=alpine:3
FROM $BASE AS runtime
ARG GIVEN=no
ENV A=$GIVEN B="x y"
WORKDIR /app
FROM runtime
ENV A=later C=$A
WORKDIR data
USER 7:7
CMD serve`, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(image.Base, " ", strings.Join(image.Describe(), ", "), " ", image.User, image.Cmd)
	if want := "alpine:3 ENV A=later, ENV B=x y, ENV C=yes, WORKDIR /app/data 7:7[/bin/sh -c serve]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

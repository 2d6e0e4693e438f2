//go:build long

package test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const installedVersion = "v0.0.1"

// TestInstalledElsewhere installs the program in each way, and deletes the source before using it.
func TestInstalledElsewhere(t *testing.T) {
	needsCluster(t)
	project := checkout{user{dir: copyOfProject(t)}}
	project.git(t, "init", "--quiet", "--initial-branch=main")
	project.commit(t, "Add the project")
	project.git(t, "tag", installedVersion)
	programs := []struct{ way, path string }{{"go install", goInstall(t, project)}, {"release archive", unpackRelease(t, project)}}
	if err := os.RemoveAll(project.dir); err != nil {
		t.Fatal(err)
	}

	cluster := uniqueCluster()
	t.Cleanup(func() { user{dir: t.TempDir()}.run(t, 0, "down", "--cluster", cluster) })
	for _, installed := range programs {
		t.Run(installed.way, func(t *testing.T) {
			empty, artifacts := user{dir: t.TempDir()}, t.TempDir()
			empty.startProgram(t, installed.path, "version").wait(0).says("e2e-runner "+installedVersion+" ", runtime.GOOS+"/"+runtime.GOARCH)
			empty.startProgram(t, installed.path, "run", "managedby", "--profile=training-operator", "--label-filter=kind:TFJob",
				"--workers=0", "--keep", "--cluster", cluster, "--artifacts", artifacts).wait(0).says("the release")
			report := readReport(t, artifacts)
			equal(t, "some specs passed", len(report.specsIn("passed")) > 0, true)
			equal(t, "the operator was seen running", report.image("controller").VerifiedRunning, true)
			equal(t, "files in the folder", shell(t, empty.dir, "ls", "-A"), "")
		})
	}
}

// goInstall has git take the module's address for the project's folder, and refuse any other kind.
func goInstall(t *testing.T, project checkout) string {
	t.Helper()
	bin, path := t.TempDir(), strings.TrimSuffix(module, "/")
	// A module cache of its own, filled from the usual one, keeps this version from outliving the test.
	usual := strings.Split(shell(t, ".", "go", "env", "GOMODCACHE", "GOPROXY"), "\n")
	install := user{dir: bin}.with("GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOPROXY=file://"+usual[0]+"/cache/download,"+usual[1],
		"GOPRIVATE="+filepath.Dir(path), "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+project.dir+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+path)
	install.startProgram(t, "go", "install", "-modcacherw", "-ldflags=-s -w", module+"cmd/e2e-runner@"+installedVersion).wait(0)
	return filepath.Join(bin, "e2e-runner")
}

func unpackRelease(t *testing.T, project checkout) string {
	t.Helper()
	dir := t.TempDir()
	release := filepath.Join(project.dir, "scripts/release.sh")
	project.startProgram(t, release, dir, "plan9/amd64").wait(2).says("linux/arm64")
	project.with("VERSION=").startProgram(t, release, dir, runtime.GOOS+"/"+runtime.GOARCH).wait(0)
	archive := fmt.Sprintf("e2e-runner_%s_%s_%s.tar.gz", installedVersion, runtime.GOOS, runtime.GOARCH)
	want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(readFile(t, filepath.Join(dir, archive)))), archive)
	equal(t, "checksums", readFile(t, filepath.Join(dir, "checksums.txt")), want)
	shell(t, dir, "tar", "-xf", archive)
	return filepath.Join(dir, "e2e-runner")
}

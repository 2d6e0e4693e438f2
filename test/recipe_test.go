//go:build linux

package test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// brokenDockerfile needs no registry, and copies a file that is not there.
const brokenDockerfile = "FROM scratch\nCOPY absent /\n"

func TestPlanShowsWhichRecipeARunUses(t *testing.T) {
	t.Parallel()
	example := newExample(t)
	for args, want := range map[string]string{
		"--offline=false":              "Dockerfile",
		"--offline=false --builder=go": "go build of cmd, in place of Dockerfile (--builder go)",
		"--offline=false --cover":      "go build of cmd, in place of Dockerfile (--cover)",
		"--offline":                    "go build of cmd, in place of Dockerfile (offline, golang:1.26 has no stand-in)",
	} {
		example.run(t, 0, strings.Fields("plan "+args)...).says("controller  " + want + "\n")
	}
}

func TestOnlyTheEditLoopPassesOverADockerfile(t *testing.T) {
	needsEngine(t)
	s := newSandbox(t)
	writeFile(t, filepath.Join(s.dir, "Dockerfile"), brokenDockerfile)
	cluster := s.withTakenCluster(t)
	u := s.with("E2E_CLUSTER="+cluster, "E2E_ARTIFACTS="+t.TempDir())
	for command, ci := range map[string]string{"run": "", "build": "", "up": "true", "test": "true"} {
		u.with("CI="+ci).start(t, command).ends(1).says("Dockerfile does not build", `"/absent": not found`)
	}
	for command, ci := range map[string]string{"watch": "true", "up": "", "test": ""} {
		run := u.with("CI="+ci).start(t, command)
		run.awaits("the go recipe stands in for Dockerfile (the default for up, test and watch)", 1)
		run.signal(syscall.SIGTERM).ends(130)
	}
}

//go:build long && linux

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const endlessSuite = `run: [sh, -c, 'mktemp; sleep 600 & wait']`

// newWarmSandbox shares the usual layer store, and runs another command as the suite.
func newWarmSandbox(t *testing.T, suite string) sandbox {
	t.Helper()
	s := newSandbox(t)
	usual := os.Getenv("E2E_CACHE_DIR")
	if usual == "" {
		home, _ := os.UserCacheDir()
		usual = filepath.Join(home, "trainyard")
	}
	store, _ := filepath.Abs(filepath.Join(usual, "store"))
	if err := os.MkdirAll(store, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(store, filepath.Join(s.cache, "store")); err != nil {
		t.Fatal(err)
	}
	s.edit(t, "e2e.yaml", "run: [go, run, ./test/e2e]", suite)
	s.edit(t, "e2e.yaml", "        JUNIT_FILE: $(junit)\n", "")
	return s
}

// victim is a run that a test is about to disturb.
type victim struct {
	*process
	cluster, artifacts string
}

func (u user) startVictim(t *testing.T, args ...string) victim {
	t.Helper()
	v := victim{cluster: uniqueCluster(), artifacts: t.TempDir()}
	t.Cleanup(func() {
		for _, node := range nodesOf(t, v.cluster) {
			t.Errorf("%s is left", shell(t, ".", "docker", "rm", "--force", "--volumes", node))
		}
	})
	v.process = u.start(t, append(args, "--cluster", v.cluster, "--artifacts", v.artifacts)...)
	return v
}

func (v victim) node() string { return v.cluster + "-control-plane" }

// awaitNode returns the volume of the control plane, once that runs.
func (v victim) awaitNode() (volume string) {
	v.t.Helper()
	v.awaits("starting the nodes", 1)
	eventually(v.t, "the node runs", func() bool {
		output, _ := exec.Command("docker", "inspect", "--format={{if .State.Running}}{{range .Mounts}}{{.Name}}{{end}}{{end}}", v.node()).Output()
		volume = strings.TrimSpace(string(output))
		return volume != ""
	})
	return volume
}

func (v victim) isGone(volume string) {
	v.t.Helper()
	equal(v.t, "nodes left", len(nodesOf(v.t, v.cluster)), 0)
	equal(v.t, "volume left", shell(v.t, ".", "docker", "volume", "ls", "--quiet", "--filter=name="+volume), "")
}

func TestASignalInEachStage(t *testing.T) {
	needsCluster(t)
	for _, test := range []struct {
		stage, suite, result string
		signal               syscall.Signal
	}{
		{"cluster/main", endlessSuite, "cancelled", syscall.SIGTERM},
		{"load/controller", endlessSuite, "cancelled", syscall.SIGINT},
		{"deploy/operator", endlessSuite, "cancelled", syscall.SIGTERM},
		{"test/tasks", endlessSuite, "cancelled", syscall.SIGTERM},
		{"teardown/main", `run: ["true"]`, "done", syscall.SIGINT},
	} {
		t.Run(test.stage, func(t *testing.T) {
			t.Parallel()
			s := newWarmSandbox(t, test.suite)
			run := s.startVictim(t, "run")
			volume := run.awaitNode()
			run.awaits("start     "+test.stage, 1)
			if test.stage == "test/tasks" {
				s.awaitProcess(t, "sleep 600")
			}
			run.signal(test.signal).signal(test.signal).ends(130)
			report := readReport(t, run.artifacts)
			equal(t, "result", report.Result, "interrupted")
			equal(t, "diagnoses", len(report.Diagnosis), 0)
			report.hasStages(t, test.result, test.stage)
			run.isGone(volume)
			s.isClean(t)
		})
	}
}

func TestANodeDies(t *testing.T) {
	needsCluster(t)
	for moment, how := range map[string][]string{
		"starting the control plane": {"kill"},
		"start     deploy/operator":  {"rm", "--force", "--volumes"},
		"start     test/tasks":       {"kill"},
	} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			s := newWarmSandbox(t, endlessSuite)
			run := s.startVictim(t, "run")
			volume := run.awaitNode()
			run.awaits(moment, 1)
			shell(t, ".", append(append([]string{"docker"}, how...), run.node())...)
			run.ends(3)
			readReport(t, run.artifacts).blames(t, "node "+run.node()+" died with exit code 137 (OOM killed: false)")
			run.isGone(volume)
			s.isClean(t)
		})
	}
}

func TestTheEngineGoes(t *testing.T) {
	needsCluster(t)
	for _, test := range []struct {
		moment, cause string
		end           func(engineProxy)
	}{
		{"starting the control plane", "has not answered for 10s", func(p engineProxy) { p.freeze() }},
		{"start     test/tasks", "went away", func(p engineProxy) { p.die() }},
	} {
		t.Run(test.moment, func(t *testing.T) {
			t.Parallel()
			s, proxy := newWarmSandbox(t, endlessSuite), newEngineProxy(t)
			s.set(t, "timeouts: {engine: 10s}")
			run := s.with(proxy.variable).startVictim(t, "run")
			volume := run.awaitNode()
			run.awaits(test.moment, 1)
			test.end(proxy)
			run.ends(3)
			readReport(t, run.artifacts).blames(t, test.cause)
			equal(t, "processes left", s.processes(), nil)
			equal(t, "pruned", s.prune(t), []string{run.cluster, "temporary"})
			run.isGone(volume)
			s.isClean(t)
		})
	}
}

func TestOnlyWhatDeadRunsLeftIsRemoved(t *testing.T) {
	needsCluster(t)
	s := newWarmSandbox(t, endlessSuite)
	// killEarly kills a run while Kind is creating its node, whose ID is then in no record.
	killEarly := func(t *testing.T, args ...string) (run victim, volume string) {
		t.Helper()
		proxy := newEngineProxy(t)
		run = s.with(proxy.variable).startVictim(t, args...)
		run.awaits("starting the nodes", 1)
		eventually(t, "the node exists", func() bool { return len(nodesOf(t, run.cluster)) > 0 })
		proxy.freeze()
		run.signal(syscall.SIGKILL).ends(-1)
		if record := readFile(t, filepath.Join(s.cache, "clusters", run.cluster, "record.json")); !strings.Contains(record, `"nodeIDs": null`) {
			t.Fatalf("the kill came too late to prove anything: %s", record)
		}
		return run, shell(t, ".", "docker", "inspect", "--format={{range .Mounts}}{{.Name}}{{end}}", run.node())
	}
	t.Run("down deletes a cluster that was never recorded", func(t *testing.T) {
		run, volume := killEarly(t, "up")
		eventually(t, "Kind's docker commands have ended", func() bool { return len(s.processes()) == 0 })
		s.run(t, 0, "down", "--cluster", run.cluster).says("deleted cluster")
		run.isGone(volume)
	})
	t.Run("a stranger takes a dead run's name", func(t *testing.T) {
		run, _ := killEarly(t, "run")
		image := shell(t, ".", "docker", "inspect", "--format={{.Image}}", run.node())
		shell(t, ".", "docker", "rm", "--force", "--volumes", run.node())
		shell(t, ".", "docker", "create", "--name", run.node(), "--label=io.x-k8s.kind.cluster="+run.cluster, image)
		defer shell(t, ".", "docker", "rm", "--volumes", run.node())
		s.prune(t)
		s.run(t, 2, "down", "--cluster", run.cluster).says("left alone")
		equal(t, "its nodes", nodesOf(t, run.cluster), []string{run.node()})
	})

	early, earlyVolume := killEarly(t, "up")
	kept, live := s.startVictim(t, "up"), s.startVictim(t, "run")
	kept.wait(0)
	t.Cleanup(func() { s.run(t, 0, "down", "--cluster", kept.cluster) })
	if want := "removed cluster " + early.cluster; !strings.Contains(kept.output()+live.output(), want) {
		t.Errorf("neither of the next runs says %q", want)
	}
	early.isGone(earlyVolume)

	volume := live.awaitNode()
	s.awaitProcess(t, "sleep 600")
	equal(t, "pruned beside a live run", s.prune(t), nil)
	live.signal(syscall.SIGKILL).ends(-1)
	eventually(t, "the suite's command has ended", func() bool { return len(s.processes()) == 0 })
	equal(t, "pruned through another cache", newSandbox(t).prune(t), nil)
	for _, args := range [][]string{{"--dry-run"}, nil} {
		equal(t, "nodes before", len(nodesOf(t, live.cluster)), 1)
		equal(t, "pruned", s.prune(t, args...), []string{live.cluster, "temporary"})
	}
	live.isGone(volume)
	equal(t, "kept nodes", nodesOf(t, kept.cluster), []string{kept.node()})
}

func TestTwoRunsShareAColdCacheWhichIsThenDamaged(t *testing.T) {
	needsCluster(t)
	s := newSandbox(t)
	kept, other := s.startVictim(t, "run", "--keep"), s.startVictim(t, "run")
	t.Cleanup(func() { s.run(t, 0, "down", "--cluster", kept.cluster) })
	kept.awaits("start     build/workload", 1)
	s.run(t, 0, "prune", "--caches").says("another run is in progress")
	kept.wait(0)
	other.wait(0)
	first := readReport(t, kept.artifacts)
	equal(t, "the other run's controller", readReport(t, other.artifacts).image("controller").ID, first.image("controller").ID)

	damage := func(patterns ...string) (files []string) {
		for _, pattern := range patterns {
			found, _ := filepath.Glob(filepath.Join(s.cache, pattern))
			if len(found) == 0 {
				t.Fatalf("the cache has no %s", pattern)
			}
			files = append(files, found...)
		}
		for _, file := range files {
			writeFile(t, file, "damaged")
		}
		return files
	}
	s.user = s.with("E2E_CLUSTER=" + kept.cluster)
	damaged := damage("store/blobs/*", "embedded/*/*.yaml", "clusters/*/kubeconfig")
	_, report := s.reported(t, 0, "test")
	report.hasStages(t, "done", "build/controller", "build/workload")
	for _, file := range damaged {
		if data, _ := os.ReadFile(file); string(data) == "damaged" {
			t.Errorf("%s is still damaged", file)
		}
	}

	damage("clusters/*/record.json")
	equal(t, "pruned", s.prune(t), nil)
	s.run(t, 0, "up").says("its record is damaged")
}

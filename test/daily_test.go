package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withOwnCache also has an engine that is not there.
func withOwnCache(t *testing.T, u user) user {
	t.Helper()
	return u.with("E2E_CACHE_DIR="+t.TempDir(), "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "absent.sock"), "BROWSER=")
}

func TestReportOpensTheLastRunOfTheFolder(t *testing.T) {
	t.Parallel()
	example := withOwnCache(t, newExample(t).user)
	example.run(t, 2, "report").says("there is no report for this folder")

	first, second := t.TempDir(), filepath.Join(t.TempDir(), "the last; run")
	for _, artifacts := range []string{first, second} {
		example.run(t, 3, "run", "--artifacts", artifacts)
	}
	example.run(t, 2, "run", "mistyped")
	other := user{dir: newExample(t).dir, env: example.env}
	other.run(t, 2, "report")
	other.run(t, 3, "run")

	page := filepath.Join(second, "report.html")
	inside := user{dir: filepath.Join(example.dir, "cmd"), env: example.env}
	equal(t, "what report prints", inside.run(t, 0, "report").says("ERROR: no specs ran").stdout.String(), page+"\n")
	var printed runReport
	other.run(t, 0, "report", "--source", example.dir, "-o", "json").decode(&printed)
	equal(t, "result", printed.Result, "error")

	browser := filepath.Join(t.TempDir(), "my browser")
	if err := os.WriteFile(browser, []byte("#!/bin/sh\nprintf %s \"$1\" >\"$0.draft\"; mv \"$0.draft\" \"$0.opened\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	example.with("BROWSER="+browser).run(t, 0, "report")
	eventually(t, "the browser has started", func() bool {
		_, err := os.Stat(browser + ".opened")
		return err == nil
	})
	equal(t, "what the browser got", readFile(t, browser+".opened"), page)
	example.with("BROWSER=no-such-browser").run(t, 0, "report").says("cannot open a browser", page)

	if err := os.RemoveAll(second); err != nil {
		t.Fatal(err)
	}
	example.run(t, 2, "report").says("cannot find the last run's report")
}

func TestDailyCommandsRefuseWhatCannotWork(t *testing.T) {
	t.Parallel()
	example := withOwnCache(t, newExample(t).user)
	for args, want := range map[string]string{
		"run --failed":                                       "--failed has nothing to run",
		"test --failed --shard=1/2":                          "cannot use --failed with --shard",
		"watch --failed":                                     "runs the last failures first",
		"logs -f --previous":                                 "cannot use --previous with --follow",
		"logs --kubeconfig=absent":                           "absent",
		"status extra":                                       "unknown command",
		"up --debug --as-written":                            "cannot use --debug with --as-written",
		"up --debug --debug-port=70000":                      "not between",
		"up --debug --builder=dockerfile":                    "nothing to debug",
		"up --debug --image=controller=other":                "nothing to debug",
		"up --debug --kubeconfig=k --registry=localhost:1/r": "others may use",
	} {
		example.run(t, 2, strings.Fields(args)...).says(want)
	}
	for _, command := range []string{"status", "kubeconfig", "logs"} {
		example.run(t, 3, command).says("absent.sock")
	}
	// It gets as far as the engine, so the argument was not taken for a suite.
	example.run(t, 3, "test", "tasks", "--", "-v").says("absent.sock")
	example.run(t, 0, "plan", "--debug", "--offline=false").says("in place of Dockerfile (--debug)")
	// A project's own scripts may use these names.
	example.with("E2E_DEBUG=verbose", "E2E_FAILED=1").run(t, 0, "plan")
}

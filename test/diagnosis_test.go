package test

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// faulty is the example on a kept cluster, with the suite of test/faults.
type faulty struct {
	checkout
	program, cluster string
}

func withFaults(t *testing.T, example checkout, cluster string) faulty {
	t.Helper()
	f := faulty{example, filepath.Join(t.TempDir(), "faults"), cluster}
	shell(t, ".", "go", "build", "-ldflags=-s -w", "-o", f.program, "./faults")
	f.user = f.with("E2E_CLUSTER=" + cluster)
	return f
}

type finding struct{ Cause, Evidence, Fix string }

type diagnosedSpec struct {
	Name, State, Message, Rerun, Artifacts string
	Diagnosis                              *finding
}

type diagnosedRun struct {
	*process
	artifacts string
	Specs     []diagnosedSpec
	Diagnosis []finding
}

func (f faulty) start(t *testing.T, args ...string) *diagnosedRun {
	t.Helper()
	artifacts := t.TempDir()
	return &diagnosedRun{artifacts: artifacts, process: f.startProgram(t, f.program, append([]string{"run", "--keep", "--artifacts", artifacts}, args...)...)}
}

func (r *diagnosedRun) exits(code int) *diagnosedRun {
	r.t.Helper()
	r.wait(code)
	if err := json.Unmarshal([]byte(readFile(r.t, filepath.Join(r.artifacts, "report.json"))), r); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func (r *diagnosedRun) spec(name string) diagnosedSpec {
	r.t.Helper()
	i := slices.IndexFunc(r.Specs, func(spec diagnosedSpec) bool { return spec.Name == name })
	if i < 0 {
		r.t.Fatalf("there is no spec %q:\n%s", name, r.output())
	}
	return r.Specs[i]
}

// is fails the test unless each field holds what is wanted, and there is some fix.
func (got *finding) is(t *testing.T, want finding) {
	t.Helper()
	if got == nil || got.Fix == "" ||
		!strings.Contains(got.Cause, want.Cause) || !strings.Contains(got.Evidence, want.Evidence) || !strings.Contains(got.Fix, want.Fix) {
		t.Errorf("the diagnosis is %+v, want %+v", got, want)
	}
}

// leakyJob logs a secret of its own namespace, and one of another that runs pods.
const leakyJob = `{apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {PASSWORD: let-me-in-42}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: storage}}
---
{apiVersion: v1, kind: Secret, metadata: {name: bucket, namespace: storage}, stringData: {KEY: open-sesame-7}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup, namespace: storage}
spec:
  schedule: "@yearly"
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: migration}]}}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migration}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: migration
          command: [sh, -c, 'echo "cannot log in with $PASSWORD or open-sesame-7"; exit 1']
          envFrom: [secretRef: {name: database}]
          resources: {requests: {cpu: 50m}}
`

func testFaultsOfPods(t *testing.T, f faulty) {
	f.edit(t, "e2e.yaml", "\ncomponents:\n", `  pytorch:
    packages: {conda: "builtin:pytorch/packages.txt"}

components:
`)
	f.edit(t, "e2e.yaml", "suites:\n", "suites:\n  faults: {images: [workload, pytorch]}\n")
	run := f.start(t, "faults", "--focus", "^faults pod", "--procs", "8").exits(1)

	for name, want := range map[string]finding{
		"pod was never loaded":          {"localhost:1/absent:1, which was never loaded", "Back-off pulling", "List the image"},
		"pod exits with an error":       {"failed with exit code 3: no such dataset", "exited with code 3", ""},
		"pod waits for a peer for ever": {"subject is running but idle", "no answer from nobody:29500\n  PEER_ADDRESS=nobody:29500", "timeouts.idle"},
		"pod always pulls":              {"has imagePullPolicy: Always", "", "IfNotPresent"},
		"pod is too large":              {"requests more than a whole node has", "cpu 1k requested", ""},
		"pod runs out of memory":        {"was killed at its memory limit of 20Mi", "", "limits.memory"},
		"pod has a rank that fails":     {"rank-1 failed with exit code 1 while rank-0 kept running: RuntimeError: mat1 and mat2", "Traceback", ""},
	} {
		spec := run.spec(name)
		spec.Diagnosis.is(t, want)
		if !strings.HasPrefix(spec.Message, "gave up waiting") {
			t.Errorf("%s did not stop waiting early: %s", name, spec.Message)
		}
		run.says(want.Cause, spec.Rerun)
	}

	equal(t, "the output has the value of a variable that is named like a secret", strings.Contains(run.output(), "let-me-in-43"), false)

	leaky := run.spec("pod prints secrets and is deleted")
	equal(t, "a failure that left nothing in the cluster has a diagnosis", leaky.Diagnosis != nil, false)
	run.says(leaky.Artifacts)
	logs, _ := filepath.Glob(filepath.Join(run.artifacts, leaky.Artifacts, "main/*/logs/leaky.*/main.0.log"))
	if len(logs) != 1 {
		t.Fatalf("the deleted pod has the logs %q", logs)
	}
	equal(t, "the deleted pod's log", readFile(t, logs[0]), "password (omitted) and (omitted)\nLAST WORDS\n")
	holdsNoSecret(t, run, "open-sesame-42", "eyJhbGci", "client-key-data")

	t.Run("the printed command runs one spec", func(t *testing.T) {
		rerun := run.spec("pod is too large").Rerun
		f.startProgram(t, "sh", "-c", `PATH="$0:$PATH"; `+rerun, filepath.Dir(f.program)).wait(1).says("1 of 1 specs failed", "whole node")
	})

	t.Run("a component's Job that names no namespace", func(t *testing.T) {
		writeFile(t, filepath.Join(f.dir, "migration.yaml"), leakyJob)
		f.edit(t, "e2e.yaml", "components:\n  operator:", "components:\n  migration: {images: [workload], kustomize: {resources: [migration.yaml]}}\n  operator:")
		f.edit(t, "e2e.yaml", "  workload:\n", "  workload:\n    replaces: [migration]\n")
		f.edit(t, "e2e.yaml", "faults: {", "faults: {components: [migration], ")
		run := f.start(t, "faults").exits(1)
		run.says("cannot log in with (omitted)")
		shell(t, run.artifacts, "grep", "-r", "cannot log in with (omitted)", "deploy/migration/default/logs")
		holdsNoSecret(t, run, "let-me-in-42", "open-sesame-7")
	})
}

func holdsNoSecret(t *testing.T, run *diagnosedRun, secrets ...string) {
	t.Helper()
	check := func(where, text string) {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q", where, secret)
			}
		}
	}
	check("the output", run.output())
	err := filepath.WalkDir(run.artifacts, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			check(path, readFile(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

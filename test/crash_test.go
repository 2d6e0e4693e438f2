package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// crasher is a controller that goes wrong as a signal asks.
const crasher = `package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

func main() {
	if os.Getenv("BROKEN") != "" {
		fmt.Println("cannot start")
		os.Exit(7)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGHUP)
	fmt.Println("up, with", os.Getenv("PASSWORD"))
	for received := range signals {
		switch received {
		case syscall.SIGTERM:
			return
		case syscall.SIGUSR1:
			fmt.Println("giving up")
			os.Exit(1)
		case syscall.SIGHUP:
			panic("planted")
		}
		func() {
			defer func() { fmt.Printf("%v\n%s", recover(), debug.Stack()) }()
			panic("planted")
		}()
	}
}
`

const crasherDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: crasher}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: crasher}}
  template:
    metadata: {labels: {app: crasher}}
    spec:
      containers:
        - name: crasher
          image: {{ .Values.image }}
          env: [{name: PASSWORD, value: {{ .Values.password | quote }}}]
          resources: {requests: {cpu: 10m}}
`

const crasherConfig = `version: 1
name: crasher
clusters: {main: {workers: 0}}
images: {app: {go: {package: .}, replaces: [example.com/crasher]}}
components:
  crasher: {images: [app], helm: {chart: chart, namespace: default, images: {app: {reference: image}}}}
suites:
  quiet: {components: [crasher], command: {run: [sh, suite.sh]}}
  announced: {components: [crasher], disrupts: [crasher], command: {run: [sh, suite.sh]}}
`

const crasherSuite = `k() { docker exec "$NODE" kubectl --kubeconfig=/etc/kubernetes/admin.conf "$@"; }
send() { docker exec "$NODE" sh -c 'kill -$0 $(crictl inspect -o go-template --template {{.info.pid}} $(crictl ps -q --name crasher))' "$1"; }
set -e
eval "$DO"
`

// newCrasher returns its project, installed on a kept cluster.
func newCrasher(t *testing.T, cluster string) checkout {
	t.Helper()
	c := checkout{user{dir: t.TempDir()}.with("E2E_CLUSTER="+cluster, "NODE="+cluster+"-control-plane")}
	for file, content := range map[string]string{
		"go.mod": "module crasher\n\ngo 1.24\n", "main.go": crasher, "e2e.yaml": crasherConfig, "suite.sh": crasherSuite,
		"chart/Chart.yaml":             "{apiVersion: v2, name: crasher, version: 0.1.0}",
		"chart/values.yaml":            "{image: 'example.com/crasher:1', replicas: 1, password: none}",
		"chart/templates/crasher.yaml": crasherDeployment,
	} {
		writeFile(t, filepath.Join(c.dir, file), content)
	}
	c.run(t, 0, "up")
	return c
}

func testCrashes(t *testing.T, c checkout) {
	for _, test := range []struct {
		name, suite, do string
		code            int
		says            string
	}{
		{"one exit, which no retry excuses", "quiet", "test -e once || { touch once; send USR1; sleep 60; }", 1, "crashes with exit code 1: giving up"},
		{"a panic as the suite ends", "quiet", "send HUP", 1, "panic: planted"},
		{"a panic that is recovered", "quiet", "send USR2", 1, "panics"},
		{"the next run, which replaces the pod", "quiet", "k rollout restart deployment crasher; k rollout status deployment crasher", 0, "PASSED"},
		{"a replacement that keeps crashing", "quiet", "k set env deployment crasher BROKEN=1", 1, "exit code 7: cannot start"},
		{"crashes that were announced", "announced", "send USR2; send USR1", 0, "PASSED"},
		{"an older build", "quiet", `k run old --restart=Never --image-pull-policy=Never --image="${E2E_IMAGE_APP%:*}:older"; k delete pod old --now`, 1, "a different build of image"},
	} {
		t.Run(test.name, func(t *testing.T) {
			run, _ := c.with("DO="+test.do).reported(t, test.code, "test", test.suite, "--retries=1")
			run.says(test.says)
		})
	}

	t.Run("a password in --set reaches no artifact, even after a kill", func(t *testing.T) {
		const show = "k get deployment crasher -o yaml; k logs deployment/crasher; echo all shown"
		run := func(do string) *diagnosedRun {
			artifacts := t.TempDir()
			return &diagnosedRun{artifacts: artifacts, process: c.with("DO="+do).start(t, "test", "quiet", "--set", `password=hunt\,er2`, "--set-string", "token=0451-0451", "--artifacts", artifacts)}
		}
		failed := run(show + "; exit 1").exits(1)
		failed.says("up, with (omitted)", "--set=password=...", "--set-string=token=...")
		holdsNoSecret(t, failed, "er2")

		killed := run(show + "; sleep 600")
		killed.awaitsFile(filepath.Join(killed.artifacts, "suites/quiet/output.log"), "all shown")
		_ = killed.cmd.Process.Signal(syscall.SIGKILL)
		killed.wait(-1)
		holdsNoSecret(t, killed, "er2")
	})
}

// awaitsFile blocks until a file holds text.
func (p *process) awaitsFile(file, text string) {
	p.t.Helper()
	for {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), text) {
			return
		}
		select {
		case <-p.ended:
			p.t.Fatalf("it ended before %s held %q:\n%s", file, text, p.output())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Package test drives the built e2e-runner as its users do.
package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trainyard-ci/trainyard/test/runnertest"
)

// program is the path of the built runner.
var program string

func TestMain(m *testing.M) { os.Exit(runnertest.BuildAndRun(m, &program)) }

// needsCluster runs the test beside others, since much of a run is waiting.
func needsCluster(t *testing.T) {
	t.Helper()
	needsEngine(t)
	t.Parallel()
}

func needsEngine(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs an engine")
	}
}

// user runs the program in a folder, offline, with further environment variables.
type user struct {
	dir string
	env []string
}

func (u user) with(env ...string) user {
	return user{u.dir, append(u.env[:len(u.env):len(u.env)], env...)}
}

// signsOfCI change which recipe up and test use.
var signsOfCI = []string{"CI=", "GITHUB_ACTIONS=", "JENKINS_URL=", "TEAMCITY_VERSION=", "TF_BUILD="}

// environment returns ours without the variables that are flags.
func environment() (variables []string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); !strings.HasPrefix(name, "E2E_") || name == "E2E_CACHE_DIR" || name == "E2E_DEBIAN_MIRROR" {
			variables = append(variables, variable)
		}
	}
	return variables
}

// process is a run of the program that may not have ended.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	ended          chan struct{}
}

func (u user) start(t *testing.T, args ...string) *process {
	t.Helper()
	return u.startProgram(t, program, args...)
}

func (u user) startProgram(t *testing.T, name string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(name, args...), ended: make(chan struct{})}
	p.cmd.Env = slices.Concat(environment(), signsOfCI, []string{"E2E_OFFLINE=1", "GITHUB_STEP_SUMMARY="}, u.env)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = u.dir, &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Signal(os.Interrupt)
		<-p.ended
	})
	return p
}

// run runs the program to its end, and stops the test unless it exits with the code.
func (u user) run(t *testing.T, code int, args ...string) *process {
	t.Helper()
	return u.start(t, args...).wait(code)
}

func (p *process) wait(code int) *process {
	p.t.Helper()
	<-p.ended
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%q exited %d, want %d\n%s", p.cmd.Args[1:], got, code, p.output())
	}
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) output() string { return p.stderr.String() + p.stdout.String() }

// says fails the test unless the output holds each text.
func (p *process) says(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			p.t.Errorf("%q does not say %q:\n%s", p.cmd.Args[1:], text, p.output())
		}
	}
	return p
}

// awaits blocks until the output holds text that many times.
func (p *process) awaits(text string, times int) {
	p.t.Helper()
	deadline := time.After(10 * time.Minute)
	for strings.Count(p.output(), text) < times {
		select {
		case <-p.ended:
			if strings.Count(p.output(), text) < times {
				p.t.Fatalf("it ended before saying %q %d times:\n%s", text, times, p.output())
			}
		case <-deadline:
			p.t.Fatalf("it never said %q %d times:\n%s", text, times, p.output())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// decode reads the JSON on standard output.
func (p *process) decode(into any) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), into); err != nil {
		p.t.Fatalf("standard output is not JSON: %v\n%s", err, p.output())
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// shell runs another program, and returns its trimmed standard output.
func shell(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	output, err := cmd.Output()
	if err != nil {
		var exit *exec.ExitError
		if errors.As(err, &exit) {
			output = append(output, exit.Stderr...)
		}
		t.Fatalf("%q: %v\n%s", argv, err, output)
	}
	return strings.TrimSpace(string(output))
}

package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
)

// call is a command line that a shim passes on.
type call struct {
	Program, Dir string
	Args         []string
}

// answer tells a shim what to do.
type answer struct {
	// Run, if set, is the real program, which gets the call.
	Run string
	// Output is printed. With an Error, the shim fails.
	Output, Error string
}

// tools answers for the programs that have a shim in a folder on the tests' PATH.
type tools struct {
	attempt *suite.Attempt
	dir     string
	stop    func()

	mu sync.Mutex
	// built maps each reference that the tests have asked docker to build to the run's image.
	built map[string]string
	// theirs has each reference that the real docker has pulled or built for the tests. built outranks it.
	theirs map[string]bool
	// hasImported says that the real docker has taken in images under names that we cannot see, as docker load does.
	hasImported bool
	// created is the name of the cluster that the tests have asked kind for.
	created string
}

func startTools(ctx context.Context, a *suite.Attempt, dir string) (*tools, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	t, path, mux := &tools{attempt: a, dir: dir, built: map[string]string{}, theirs: map[string]bool{}}, "/"+rand.Text(), http.NewServeMux()
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var c call
		if json.NewDecoder(r.Body).Decode(&c) == nil {
			_ = json.NewEncoder(w).Encode(t.answer(ctx, c))
		}
	})
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.stop = func() {
		cancel()
		_ = server.Close()
		// A load must not outlast the suite.
		t.mu.Lock()
		defer t.mu.Unlock()
	}

	err = os.Mkdir(dir, 0o700)
	for _, name := range []string{"kind", "docker"} {
		script := fmt.Sprintf("#!/bin/sh\n%s=http://%s%s exec %s \"$0\" \"$@\"\n", shimVariable, listener.Addr(), path, shellescape.Quote(self))
		err = errors.Join(err, WriteScript(filepath.Join(dir, name), script))
	}
	if err != nil {
		t.stop()
		return nil, err
	}
	return t, nil
}

// env has the variables by which Makefiles and tests choose their programs and their cluster.
func (t *tools) env() []string {
	// A script may end with bin/kind delete cluster, which no shim answers.
	name := "e2e-runner-stand-in"
	if t.attempt.Exclusive {
		name = t.cluster().Name
	}
	return []string{
		"PATH=" + t.dir + string(os.PathListSeparator) + os.Getenv("PATH"), "KIND=" + filepath.Join(t.dir, "kind"), "CONTAINER_TOOL=docker",
		"KIND_CLUSTER=" + name, "KIND_CLUSTER_NAME=" + name,
	}
}

func (t *tools) cluster() suite.Cluster { return t.attempt.Clusters[config.MainCluster] }

func (t *tools) answer(ctx context.Context, c call) (a answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	if c.Program == "kind" {
		a.Output, err = t.kind(ctx, c)
	} else {
		a, err = t.docker(ctx, c)
	}
	if err != nil {
		explained := fault.Explain(err)
		a.Error = strings.TrimSpace(fmt.Sprintf("%v\n%s\n%s", err, explained.Evidence, explained.Fix))
	}
	return a
}

func (t *tools) passOn(c call) (answer, error) {
	program, err := exec.LookPath(c.Program)
	if podman, absent := exec.LookPath("podman"); err != nil && absent == nil && c.Program == "docker" {
		return answer{Run: podman}, nil
	}
	return answer{Run: program}, err
}

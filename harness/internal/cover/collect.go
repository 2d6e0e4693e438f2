package cover

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/gotool"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// Executor runs a program in a node, as an engine does.
type Executor interface {
	Exec(ctx context.Context, node string, stdin io.Reader, argv ...string) ([]byte, error)
}

// Folder is where the nodes keep one run's counters. Each process has a folder of its own inside.
type Folder string

// NewFolder returns one that no other run has. Pods that mount it are therefore new ones, even on a
// kept cluster, and start from zero.
func NewFolder() Folder { return Folder("/var/lib/trainyard-cover/" + strings.ToLower(rand.Text())) }

// A pod of an earlier run may still be writing, so not all of its folder may go this time.
const prepareScript = `rm -rf "${1%/*}" 2>/dev/null; mkdir -p "$1" && chmod 1777 "$1"`

// Prepare makes the folder on a node, for any user, and removes those of earlier runs.
func (f Folder) Prepare(ctx context.Context, executor Executor, node string) error {
	_, err := executor.Exec(ctx, node, nil, "sh", "-c", prepareScript, "sh", string(f))
	return err
}

// collectScript asks the living processes to save their counters once more. It waits for ten seconds
// at least, and then takes what they saved last.
const collectScript = `cd "$1" && : >collect || exit
tries=0
for process in process-*; do
	[ -d "$process" ] || continue
	until [ -e "$process/answered" ] || flock -n "$process" true || [ $((tries += 1)) -gt 200 ]; do
		sleep 0.05
	done
done
find . -type f \( -name 'covmeta.*' -o -name 'covcounters.*' -o -name snapshot \) | tar -cf - -T -`

// Collect writes the profile of every process that has run on the nodes. It can be done only once.
func (f Folder) Collect(ctx context.Context, executor Executor, nodes []string, profile string) error {
	found := make([][]process, len(nodes))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, node := range nodes {
		group.Go(func() error {
			archive, err := executor.Exec(groupCtx, node, nil, "sh", "-c", collectScript, "sh", string(f))
			if err == nil {
				found[i], err = readProcesses(archive)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("collecting coverage counters: %w", err)
	}

	dir, err := os.MkdirTemp("", "e2e-cover-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	processes := slices.Concat(found...)
	for i, p := range processes {
		if err := p.write(dir, i+1); err != nil {
			return err
		}
	}
	if len(processes) == 0 {
		return fault.Change("no pod wrote coverage counters, so nothing was measured").
			WithFix("Check that a workload in a component's manifests runs the Go program under test, and that the chosen specs start it.")
	}
	progress.Note(ctx, "processes that wrote coverage data: %d", len(processes))
	cmd := gotool.Command(ctx, dir, "tool", "covdata", "textfmt", "-i=.", "-o="+profile)
	cmd.Env = append(cmd.Env, "GOWORK=off")
	if err := proc.Run(cmd); err != nil {
		return fmt.Errorf("making a profile of the coverage counters: %w", err)
	}
	return nil
}

// process is what one start of a program left.
type process struct {
	// hash identifies the program's metadata.
	hash           string
	meta, counters []byte
}

// readProcesses takes one set of counters for each process, since Go adds up all that it is given.
func readProcesses(archive []byte) ([]process, error) {
	byFolder := map[string]process{}
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
		folder, name := path.Split(header.Name)
		p := byFolder[folder]
		if hash, ok := strings.CutPrefix(name, "covmeta."); ok {
			p.hash, p.meta = hash, content
		} else if name != "snapshot" || p.counters == nil {
			// What Go wrote at the exit is later than any snapshot.
			p.counters = content
		}
		byFolder[folder] = p
	}
	maps.DeleteFunc(byFolder, func(_ string, p process) bool { return p.meta == nil || p.counters == nil })
	return slices.Collect(maps.Values(byFolder)), nil
}

// write names the files as Go does, with number in place of a process ID.
func (p process) write(dir string, number int) error {
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "covmeta."+p.hash), p.meta, 0o644),
		os.WriteFile(filepath.Join(dir, fmt.Sprintf("covcounters.%s.%d.0", p.hash, number)), p.counters, 0o644))
}

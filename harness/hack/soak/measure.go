package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// nodeScript prints a node's number of images, and the kilobytes of containerd, of the rest of /var, and of the store.
// The 0 is for a node that has no store.
const nodeScript = `crictl images --quiet | wc -l; du -skx --exclude=trainyard-store /var/lib/containerd /var ` + unpacked.Dir + ` 2>/dev/null | cut -f1; echo 0`

// measure prints a row of the table. Nodes are counted for the cluster and its siblings, if one is named.
func (s *soak) measure(ctx context.Context, name, cluster string, took time.Duration) (sample, error) {
	var failure error
	docker := func(args ...string) []string {
		output, err := proc.Output(proc.Command(ctx, "docker", args...))
		failure = errors.Join(failure, withOutput(err))
		return strings.Fields(output)
	}
	m := sample{name: name, values: map[measure]float64{
		containers: float64(len(docker("ps", "--all", "--quiet"))),
		volumes:    float64(len(slices.DeleteFunc(docker("volume", "ls", "--quiet"), func(name string) bool { return name == unpacked.VolumeName }))),
		images:     float64(len(docker("images", "--all", "--quiet"))),
		seconds:    took.Seconds(),
	}}
	// Volumes are the nodes' /var and the one store of unpacked layers, which are measured from inside.
	for _, text := range docker("system", "df", "--format", `{{if ne .Type "Local Volumes"}}{{.Size}}{{end}}`) {
		bytes, err := units.FromHumanSize(text)
		m.values[engineDisk] += float64(bytes) / 1e6
		failure = errors.Join(failure, err)
	}
	if cluster != "" {
		for _, node := range docker("ps", "--format={{.Names}}", "--filter=label=io.x-k8s.kind.cluster", "--filter=name="+cluster) {
			var count, containerd, rest, store float64
			_, err := fmt.Sscan(strings.Join(docker("exec", node, "sh", "-c", nodeScript), " "), &count, &containerd, &rest, &store)
			failure = errors.Join(failure, err)
			m.values[nodeImages] += count
			m.values[nodeLayers] += containerd * 1024 / 1e6
			m.values[nodeState] += rest * 1024 / 1e6
			m.values[storeDisk] = store * 1024 / 1e6
		}
	}
	failure = errors.Join(failure, s.measureFiles(m))
	fmt.Print(m)
	return m, failure
}

func (s *soak) measureFiles(m sample) error {
	artifacts := s.path("cache/artifacts")
	folders, err := os.ReadDir(artifacts)
	m.values[reports], m.values[reportsDisk] = float64(len(folders)), float64(cachedir.Size(artifacts))/1e6
	for _, dir := range []string{"cache", "temp"} {
		m.values[cacheDisk] += float64(cachedir.Size(s.path(dir))) / 1e6
		err = errors.Join(err, filepath.WalkDir(s.path(dir), func(path string, _ fs.DirEntry, err error) error {
			if path == artifacts {
				return filepath.SkipDir
			}
			m.values[cacheFiles]++
			return err
		}))
	}
	m.values[cacheDisk] -= m.values[reportsDisk]
	return err
}

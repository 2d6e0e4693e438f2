package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/cluster/constants"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/load"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// StageFunc shows work that is not part of a run as one stage.
type StageFunc func(ctx context.Context, name string, work func(context.Context) (cached bool, err error)) error

// LoadOptions say what to load, and where.
type LoadOptions struct {
	load.Options
	// Images are in Docker, and Archives are files. Only one of the two is set.
	Images, Archives []string
	Cluster          string
	Nodes            []string
}

// Load puts images or archives into any Kind cluster.
func Load(ctx context.Context, o LoadOptions, stage StageFunc) (total load.Result, err error) {
	if (len(o.Images) == 0) == (len(o.Archives) == 0) {
		return total, fault.Usage("give either image names or --archive FILE").WithFix("To load several archives, repeat --archive.")
	}
	if o.Stall < load.ShortestStall {
		return total, fault.Usage("--stall-timeout %s is below the minimum of %s", o.Stall, load.ShortestStall)
	}
	archives := make([]*os.File, len(o.Archives))
	for i, name := range o.Archives {
		if archives[i], err = openArchive(name); err != nil {
			return total, err
		}
		defer func() { _ = archives[i].Close() }()
	}
	docker, err := engine.Connect(ctx)
	if err != nil {
		return total, err
	}
	nodes, err := o.findNodes(ctx, docker)
	if err != nil {
		return total, err
	}
	cacheDir, _ := cachedir.Root() // A load needs no cache. It serves only to trim in the right order.
	if o.Store, err = openUnpacked(docker, cacheDir); err != nil {
		return total, err
	}
	loader := load.New(docker, nodes, o.Options)
	loadStage := func(name string, work func(context.Context) (load.Result, error)) error {
		return stage(ctx, "load/"+name, func(ctx context.Context) (cached bool, err error) {
			result, err := work(ctx)
			if total.Add(result); err == nil && result.BytesUnpacked > 0 {
				lastUse := func() map[string]time.Time { return lastUseIn(cacheDir) }
				warnOfTrim(func(text string) { progress.Note(ctx, "%s", text) }, o.Store.TrimIfOver(ctx, DefaultStoreLimit, lastUse))
			}
			return !slices.ContainsFunc(result.Nodes, func(node load.NodeResult) bool { return node.BytesSent > 0 }), err
		})
	}
	for i, archive := range archives {
		if err := loadStage(o.Archives[i], func(ctx context.Context) (load.Result, error) { return loader.LoadArchive(ctx, archive) }); err != nil {
			return total, fmt.Errorf("%s: %w", archive.Name(), err)
		}
	}
	if len(o.Images) > 0 {
		err = loadStage(strings.Join(o.Images, ","), func(ctx context.Context) (load.Result, error) { return loader.LoadDocker(ctx, o.Images...) })
	}
	return total, err
}

func openArchive(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, fault.Usage("--archive %s is a folder", name).WithFix("For an OCI layout, run: tar -C FOLDER -c . | e2e-runner load --archive -")
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fault.Usage("--archive: %w", err)
	}
	return file, nil
}

func (o LoadOptions) findNodes(ctx context.Context, docker *engine.Engine) ([]engine.Node, error) {
	cluster := cmp.Or(o.Cluster, os.Getenv("KIND_CLUSTER_NAME"), constants.DefaultClusterName)
	nodes, err := docker.Nodes(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return load.ChooseNodes(cluster, nodes, o.Nodes)
}

package bootstrap

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard-ci/trainyard/harness/internal/image/store"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/images/node"
)

// NodeRepository holds the node images that NodeImage makes.
const NodeRepository = "trainyard.local/node"

// PauseImage is on every node of ours. Its one process sleeps until it is told to stop.
const PauseImage = "registry.k8s.io/pause:3.10"

var nodePackages = []string{
	"catatonit", "containerd", "containernetworking-plugins", "etcd-server", "iproute2", "iptables",
	"mount", "nftables", "procps", "runc", "systemd",
}

// NodeOptions selects a node image.
type NodeOptions struct {
	// Kubernetes is a full version that conda-forge has, such as "1.34.3".
	Kubernetes string
	// Containerd2 replaces Debian's containerd 1.7 with the major version of Kind's published nodes.
	Containerd2 bool
}

// NodeImage makes sure that the engine has a sealed Kind node image, and returns its reference.
func NodeImage(ctx context.Context, docker *engine.Engine, layers *store.Store, cacheDir string, options NodeOptions) (ref string, cached bool, err error) {
	recipe, err := nodeFiles()
	if err != nil {
		return "", false, err
	}
	ref, err = nodeReference(ctx, recipe, docker.Arch(), options)
	if err != nil {
		return "", false, err
	}
	unlock, err := cachedir.Lock(ctx, filepath.Join(cacheDir, "node-images", ref[strings.LastIndex(ref, ":")+1:]))
	if err != nil {
		return "", false, err
	}
	defer unlock()
	if _, found, err := docker.ImageID(ctx, ref); found || err != nil {
		return ref, found, err
	}
	builder := nodeBuilder{layers: layers, cacheDir: cacheDir, arch: docker.Arch(), recipe: recipe}
	img, err := builder.build(ctx, options)
	if err != nil {
		return "", false, fmt.Errorf("making the node image: %w", err)
	}
	progress.Note(ctx, "importing the node image into Docker")
	return ref, false, docker.PutOwned(ctx, cacheDir, img, ref)
}

// nodeFiles returns the files of images/node.
func nodeFiles() (tree, error) {
	files := tree{}
	return files, fs.WalkDir(node.FS, ".", func(name string, info fs.DirEntry, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		data, err := node.FS.ReadFile(name)
		files[name] = literal(data)
		return err
	})
}

func nodeReference(ctx context.Context, recipe tree, arch string, options NodeOptions) (string, error) {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, revision, arch, options, nodePackages, corednsPackage, componentLibraries)
	if err := recipe.write(ctx, hash); err != nil {
		return "", err
	}
	variant := ""
	if options.Containerd2 {
		variant = "-containerd2"
	}
	return fmt.Sprintf("%s:v%s%s-%.6x", NodeRepository, options.Kubernetes, variant, hash.Sum(nil)), nil
}

type nodeBuilder struct {
	layers   *store.Store
	cacheDir string
	arch     string
	recipe   tree
}

// build stacks the layers so that those which all node images share come first.
func (b nodeBuilder) build(ctx context.Context, options NodeOptions) (v1.Image, error) {
	programs := []goPrograms{crictl}
	if options.Containerd2 {
		programs = append(programs, containerd2)
	}
	var debian v1.Image
	added := make([]v1.Layer, len(programs)+2)
	group, groupCtx := errgroup.WithContext(ctx)
	for i, each := range programs {
		group.Go(func() (err error) {
			added[i], err = b.goLayer(groupCtx, each)
			return err
		})
	}
	group.Go(func() (err error) {
		if debian, _, err = Packages(groupCtx, b.layers, PackageSet{Debian: nodePackages, Arch: b.arch}); err != nil {
			return err
		}
		added[len(programs)], err = b.kubernetesLayer(groupCtx, debian, options.Kubernetes)
		return err
	})
	group.Go(func() (err error) {
		added[len(programs)+1], err = b.ownFiles(options.Kubernetes).layer(groupCtx, b.layers)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	img, err := mutate.AppendLayers(debian, added...)
	if err != nil {
		return nil, err
	}
	return mutate.Config(img, v1.Config{
		Entrypoint: []string{"/kind/bin/entrypoint"},
		// systemd learns from this variable that it is in a container, and halts on this signal.
		Env:        []string{"PATH=" + systemPath, "container=docker"},
		StopSignal: "SIGRTMIN+3",
	})
}

func (b nodeBuilder) ownFiles(kubernetes string) tree {
	files := tree{
		"etc/kubernetes/manifests": folder(0o755),
		"etc/machine-id":           literal(nil),
		"kind/version":             literal([]byte("v" + kubernetes)),
	}
	for name, e := range b.recipe {
		if inNode, found := strings.CutPrefix(name, "rootfs/"); found {
			files[inNode] = e
		}
	}
	return files
}

// cachedLayer keeps a layer in the store, as an image of that one layer.
func (b nodeBuilder) cachedLayer(ctx context.Context, key string, build func(context.Context) (v1.Layer, error)) (v1.Layer, error) {
	key = fmt.Sprintf("bootstrap %d node layer %s %s", revision, b.arch, key)
	img, _, err := b.layers.Ensure(ctx, key, func(ctx context.Context) (v1.Image, error) {
		layer, err := build(ctx)
		if err != nil {
			return nil, err
		}
		return layeredImage(b.arch, v1.Config{}, layer)
	})
	if err != nil {
		return nil, err
	}
	all, err := img.Layers()
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

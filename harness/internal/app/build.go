package app

import (
	"context"
	"maps"
	"slices"

	"github.com/distribution/reference"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/bootstrap"
	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/kindconfig"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/run"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
)

// Build builds the named images, or else those that a run needs, and tags them in Docker: by
// content, and as tags says.
func Build(ctx context.Context, o Options, names []string, tags map[string]string, observer run.Observer) ([]report.Image, error) {
	p, err := planBuild(ctx, o.Request, names, tags)
	if err != nil {
		return nil, err
	}
	r := run.Begin(ctx, o.Request, "", observer)
	r.Planned(p)
	options := p.BuildOptions()
	options.MayLackNetwork = !InCI()
	if options.Engine, options.Store, err = Connect(ctx, o.Source.CacheDir); err != nil {
		return nil, err
	}
	defer options.Store.Release()
	images, err := r.Build(ctx, p, build.New(options), func(ctx context.Context, image build.Image) (build.Image, error) {
		own := image.Reference
		var more []string
		if tag, ok := tags[image.Name]; ok {
			more, image.Reference = []string{tag}, tag
		}
		return image, r.Stage(ctx, "tag/"+image.Name, func(ctx context.Context, _ *report.Stage) error {
			return options.Engine.PutOwned(ctx, o.Source.CacheDir, image.Image, own, more...)
		})
	})
	if err != nil {
		return nil, err
	}
	results := make([]report.Image, len(images))
	for i, image := range images {
		results[i] = report.Image{Name: image.Name, Reference: image.Reference, ID: image.ID, Digest: image.Digest}
	}
	_, err = options.Store.Trim(ctx, o.StoreLimit)
	return results, err
}

func planBuild(ctx context.Context, request plan.Request, names []string, tags map[string]string) (*plan.Plan, error) {
	for name, tag := range tags {
		named, err := reference.ParseNormalizedNamed(tag)
		if _, byDigest := named.(reference.Digested); err != nil || byDigest {
			return nil, fault.Usage("--image %s=%s: not a valid image tag", name, tag).WithFix("Give a lower-case name and a tag, as in example/operator:test.")
		}
	}
	if names = slices.Concat(names, slices.Sorted(maps.Keys(tags))); len(names) > 0 {
		return Planner.ForImages(ctx, request, names)
	}
	return Planner.ForSetup(ctx, request)
}

// NodeImage builds a Kind node image without a registry, and returns its reference.
func NodeImage(ctx context.Context, kubernetes string, containerd2 bool, stage StageFunc) (ref string, err error) {
	version, err := kindconfig.ResolveVersion(kubernetes, true)
	if err != nil {
		return "", err
	}
	cacheDir, err := cachedir.Root()
	if err != nil {
		return "", err
	}
	docker, layers, err := Connect(ctx, cacheDir)
	if err != nil {
		return "", err
	}
	defer layers.Release()
	err = stage(ctx, "node-image/"+version, func(ctx context.Context) (cached bool, err error) {
		ref, cached, err = bootstrap.NodeImage(ctx, docker, layers, cacheDir, bootstrap.NodeOptions{Kubernetes: version, Containerd2: containerd2})
		return cached, err
	})
	return ref, err
}

// Package build makes a config's images and keeps them in the layer store, keyed by content.
package build

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trainyard-ci/trainyard/harness/internal/cover"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/store"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/delve"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const (
	// localRegistry does not exist, so a node can never pull in place of what we load.
	localRegistry = "trainyard.local"
	tagLength     = 16
)

// Options say what a Builder builds, and how.
type Options struct {
	Workspace *source.Workspace
	Store     *store.Store
	Engine    *engine.Engine
	// NoEngine says why Engine is nil, which only a Dockerfile minds.
	NoEngine error
	// Arch is the nodes' GOARCH, if that is not the engine's.
	Arch    string
	Offline bool
	// MayLackNetwork lets an earlier copy stand in for a tag whose registry cannot be reached at all.
	MayLackNetwork bool
	// Builder chooses where an image has both recipes. Without it the Dockerfile is built if it can be.
	Builder string
	// EditLoop prefers the go recipe, unless Builder is set.
	EditLoop bool
	// NoCache makes each image again, but for an offline recipe's packages.
	NoCache bool
	// Overrides map an image's name to a reference that is used in place of building it.
	Overrides map[string]string
	// Cover names the images whose go recipes are built with coverage.
	Cover []string
	// Debug names those that are built for debugging, with Delve.
	Debug []string
}

// Image is an image in the store.
type Image struct {
	// Name is the config's name for it, or the reference given to Pull.
	Name      string
	Reference string
	// ID is the digest of its config.
	ID string
	// Digest is what its tag resolved to, if it came from a registry.
	Digest string
	// Inputs is a digest of what it was made from. Unlike the ID of what a Dockerfile or an installer
	// makes, it is the same on every machine.
	Inputs string
	// Cached says that the store had it already.
	Cached bool
	Image  v1.Image
	// Substitutions are the stand-ins in it, those in its bases included.
	Substitutions []report.Substitution
	// ServedByNodes says that a node must answer pulls of its Reference, since no registry will.
	ServedByNodes bool
	// Covered is nil unless its program was built with coverage.
	Covered cover.Files
	// Debug is nil unless it holds Delve.
	Debug *delve.Image

	// programPaths are where its go recipe put its own program.
	programPaths []string
}

// Builder builds each image once. It is safe for concurrent use. Edits need a new Builder.
type Builder struct {
	options Options
	arch    string
	// backoff spaces the attempts to use a registry.
	backoff wait.Backoff
	// unreachable maps each registry that only the engine can reach to the error that we got.
	unreachable sync.Map

	built, pulled, resolved memo
	// compiler admits one compile at a time. Two at once would each compile the packages that they share.
	compiler *semaphore.Weighted
	// tagging keeps one build from removing a base from Docker while another is tagging it.
	tagging sync.Mutex
}

// New returns a Builder for the architecture of the nodes.
func New(options Options) *Builder {
	if options.Arch != "" {
		return newBuilder(options, options.Arch)
	}
	return newBuilder(options, options.Engine.Arch())
}

func newBuilder(options Options, arch string) *Builder {
	return &Builder{
		options: options, arch: arch, compiler: semaphore.NewWeighted(1),
		backoff: wait.Backoff{Duration: time.Second, Factor: 3, Steps: 4},
	}
}

// Build returns the config's image of that name, tagged by its content. It builds its bases too.
func (b *Builder) Build(ctx context.Context, name string) (Image, error) {
	return b.built.get(ctx, name, func() (Image, error) {
		image, err := b.produce(ctx, name)
		if err == nil && len(b.options.Debug) > 0 {
			image, err = b.withDelve(ctx, name, image)
		}
		if err != nil {
			return Image{}, fmt.Errorf("image %s: %w", name, err)
		}
		image.Name = name
		image.Reference = fmt.Sprintf("%s/%s/%s:%s", localRegistry, b.options.Workspace.Config.Name, name,
			image.ID[len("sha256:"):][:tagLength])
		return image, nil
	})
}

func (b *Builder) produce(ctx context.Context, name string) (Image, error) {
	workspace := b.options.Workspace
	entry, ok := workspace.Config.Images[name]
	if !ok {
		return Image{}, fault.Usage("the config has no such image")
	}
	if ref, ok := b.options.Overrides[name]; ok {
		return b.override(ctx, ref)
	}
	if !b.hasRecipe(name) {
		return Image{}, fault.Usage("it has a recipe only for --offline")
	}
	chosen := b.choose(ctx, name)
	if chosen.err != nil {
		return Image{}, chosen.err
	}
	if chosen.InPlaceOf != "" {
		progress.Note(ctx, "the go recipe stands in for %s (%s)", chosen.InPlaceOf, chosen.Reason)
	}
	image, err := recipeOf(chosen.recipe).build(ctx, b, name)
	if chosen.unchosenGo && fault.BlamesMachine(err) && ctx.Err() == nil {
		fix := fault.Explain(err).Fix + " To build with the go recipe instead of the Dockerfile, pass --builder go."
		return Image{}, fault.Machine("%w", err).WithFix("%s", strings.TrimSpace(fix))
	}
	if err != nil {
		return Image{}, err
	}
	if b.isOfflineRecipe(name) {
		image.addSubstitutions(report.Substitution{Wanted: wanted(name, entry, workspace.Describe), Used: chosen.From})
	}
	if chosen.InPlaceOf != "" {
		image.addSubstitutions(report.Substitution{Wanted: chosen.InPlaceOf, Used: fmt.Sprintf("%s (%s)", chosen.From, chosen.Reason), Unbuilt: true})
	}
	return image, nil
}

// base returns another image or, failing that, a reference. Loading the config has refused cycles.
func (b *Builder) base(ctx context.Context, base string) (Image, error) {
	switch {
	case b.isImage(base):
		return b.Build(ctx, base)
	case base == defaultGoBase && b.options.Offline:
		return b.staticStandIn(ctx)
	default:
		return b.fetch(ctx, base)
	}
}

// ensure returns the image that the store keeps under key, after building it if need be.
func (b *Builder) ensure(ctx context.Context, key string, build func(context.Context) (v1.Image, error)) (Image, error) {
	if b.options.NoCache {
		if err := b.options.Store.Forget(ctx, key); err != nil {
			return Image{}, err
		}
	}
	return stored(b.options.Store.Ensure(ctx, key, build))
}

// stored turns the results of a function like Store.Ensure into an Image.
func stored(image v1.Image, cached bool, err error) (Image, error) {
	if err != nil {
		return Image{}, err
	}
	id, err := image.ConfigName()
	return Image{ID: id.String(), Inputs: id.String(), Cached: cached, Image: image}, err
}

// addSubstitutions adds those that are new, to a list that no other Image shares.
func (i *Image) addSubstitutions(substitutions ...report.Substitution) {
	for _, substitution := range substitutions {
		if !slices.Contains(i.Substitutions, substitution) {
			i.Substitutions = append(slices.Clip(i.Substitutions), substitution)
		}
	}
}

// memo remembers the outcome for each key. Its zero value is ready to use.
type memo struct{ outcomes sync.Map }

type outcome struct {
	// lock is held to read or write the other fields.
	lock  chan struct{}
	known bool
	image Image
	err   error
}

// get calls produce unless the outcome is known. If ctx ends first, the next caller tries again.
func (m *memo) get(ctx context.Context, key string, produce func() (Image, error)) (Image, error) {
	value, _ := m.outcomes.LoadOrStore(key, &outcome{lock: make(chan struct{}, 1)})
	o := value.(*outcome)
	select {
	case o.lock <- struct{}{}:
		defer func() { <-o.lock }()
	case <-ctx.Done():
		return Image{}, context.Cause(ctx)
	}
	if !o.known {
		image, err := produce()
		if err != nil && ctx.Err() != nil {
			return Image{}, context.Cause(ctx)
		}
		o.known, o.image, o.err = true, image, err
	}
	return o.image, o.err
}

package run

import (
	"context"

	"github.com/trainyard-ci/trainyard/harness/internal/image/build"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// startPreloads starts to load the public images that a cluster's suites list.
func (s *setup) startPreloads(c *cluster) (loaded []*task) {
	for _, reference := range s.plan.Preloads(c.Key) {
		coming := s.images.start("preload/", reference, s.pullIfThere)
		loaded = append(loaded, s.graph.start(func(ctx context.Context) error {
			image, err := coming.get(ctx)
			if err != nil || image.Reference == "" {
				return err
			}
			return waitAll(ctx, c.load(s.graph, s.recorder, image))
		}))
	}
	return loaded
}

// pullIfThere passes over an image that cannot be had. A test may name one to see its pod fail, or
// not be among those chosen, and one that does need it fails by itself.
func (s *setup) pullIfThere(ctx context.Context, reference string) (build.Image, error) {
	image, err := s.images.builder.Pull(ctx, reference)
	if build.IsNotToBeHad(err) {
		progress.Note(ctx, "cannot preload an image, so pods that use it will not start: %v", err)
		return build.Image{}, nil
	}
	return image, err
}

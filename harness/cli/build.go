package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
)

func newBuildCommand(a *console) *cobra.Command {
	cmd := newSuitesCommand(a, &cobra.Command{
		Use:   "build [IMAGE...]",
		Short: "Build images and tag them in Docker",
		Long: `Build images, tag them in Docker and print their references.

IMAGE is a key under "images" in the config. If you name no image, the command
builds all the images that run would build.`,
		Example: `  e2e-runner build pytorch

  # Choose the tag
  e2e-runner build controller --image controller=example/operator:test`,
	}, func(ctx context.Context, options app.Options) error {
		// Here the arguments name images, and --image says how to tag them.
		names, tags := options.Suites, options.Images
		options.Suites, options.Images = nil, nil
		images, err := app.Build(ctx, options, names, tags, a.display)
		if err != nil {
			return err
		}
		text := ""
		for _, image := range images {
			text += image.Reference + "\n"
		}
		return a.print(map[string]any{"images": images}, text)
	})
	cmd.Flags().Lookup("image").Usage = "`NAME=REF` builds the image NAME and tags it as REF; repeatable"
	return cmd
}

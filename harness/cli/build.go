package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
)

func newBuildCommand(a *app) *cobra.Command {
	return newPipelineCommand(a, &cobra.Command{
		Use:     "build [IMAGE...]",
		Short:   "Build images, tag them in Docker and print their references",
		Long:    "Build images, tag them in Docker and print their references.\n\nWith no image named, it builds those that run would.",
		Example: "  e2e-runner build pytorch\n  e2e-runner build controller --image controller=example/operator:test",
	}, func(ctx context.Context, options pipeline.Options) error {
		names := options.Suites
		options.Suites = nil
		images, err := pipeline.Build(ctx, options, names, a.display)
		if err != nil {
			return err
		}
		text := ""
		for _, image := range images {
			text += image.Reference + "\n"
		}
		return a.print(map[string]any{"images": images}, text)
	})
}

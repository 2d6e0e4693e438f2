package cli

import (
	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
)

func newDownCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "down", Short: "Delete the kept cluster", Args: cobra.NoArgs}
	flags := addSharedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := flags.resolve(a, cmd, nil)
		if err != nil {
			return err
		}
		deleted, err := pipeline.Down(cmd.Context(), options)
		if err != nil {
			return err
		}
		text := ""
		for _, name := range deleted {
			text += "deleted cluster " + name + "\n"
		}
		if text == "" {
			text = "no cluster to delete\n"
		}
		return a.print(map[string]any{"deleted": deleted}, text)
	}
	return cmd
}

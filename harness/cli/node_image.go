package cli

import (
	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/config"
)

func newNodeImageCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node-image",
		Short:   "Build a Kind node image without a registry",
		Long:    `Build a Kind node image without a registry, and print its reference.`,
		Example: `  kind create cluster --image "$(e2e-runner node-image)"`,
		Args:    cobra.NoArgs,
	}
	cmd.Flags().SortFlags = false
	kubernetes := cmd.Flags().String("kubernetes", config.DefaultKubernetes, "Kubernetes `VERSION`")
	containerd := choiceValue{value: "1", choices: []string{"1", "2"}}
	cmd.Flags().Var(&containerd, "containerd", "major version of containerd; 2 is compiled from source, which takes minutes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ref, err := app.NodeImage(cmd.Context(), *kubernetes, containerd.value == "2", a.display.Stage)
		if err != nil {
			return err
		}
		return a.print(map[string]string{"reference": ref}, ref+"\n")
	}
	return cmd
}

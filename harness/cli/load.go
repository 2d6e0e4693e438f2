package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/image/load"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
)

func newLoadCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load [IMAGE...]",
		Short: "Load images into any Kind cluster, like kind load",
		Long: `Load Docker images or image archives into any Kind cluster. Only the layers that
a node lacks are sent to it. This command does not need an e2e.yaml.`,
		Example: `  e2e-runner load example/operator:test --cluster dev
  e2e-runner load --archive images.tar.zst --nodes dev-worker --cluster dev`,
	}
	var o app.LoadOptions
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "name" {
			return "cluster"
		}
		return pflag.NormalizedName(name)
	})
	flags.StringVarP(&o.Cluster, "cluster", "n", "", "`NAME` of any Kind cluster; --name works too (default: $KIND_CLUSTER_NAME, or kind)")
	flags.StringSliceVar(&o.Nodes, "nodes", nil, "`NAMES` of the nodes to load into, separated by commas (default: all)")
	flags.StringArrayVar(&o.Archives, "archive", nil, "load the images in this `FILE`, a docker save or OCI archive; - is standard input; repeatable")
	flags.Var((*sizeValue)(&o.Budget), "disk-budget", "fail if the images need more disk space than this, on all nodes that share a disk")
	flags.DurationVar(&o.Stall, "stall-timeout", load.DefaultStall, "fail if a load makes no progress for this long")
	cmd.RunE = func(cmd *cobra.Command, images []string) error {
		var latest []string
		o.Images, o.OnName = images, func(name string) {
			if manifest.DefaultPullPolicy(name) == "Always" && !slices.Contains(latest, name) {
				latest = append(latest, name)
			}
		}
		result, err := app.Load(cmd.Context(), o, a.display.Stage)
		if err != nil {
			return err
		}
		for _, name := range latest {
			a.display.Line("warning: pods will pull %s and ignore the loaded image, because imagePullPolicy defaults to Always for the tag :latest", name)
		}
		if len(latest) > 0 {
			a.display.Line("fix: Give the image another tag, or set imagePullPolicy to IfNotPresent or Never.")
		}
		a.publishLoad(slices.Concat(images, o.Archives), result)
		var text strings.Builder
		size := func(bytes int64) string { return units.HumanSize(float64(bytes)) }
		if result.BytesUnpacked > 0 {
			fmt.Fprintf(&text, "unpacked %s into the store\n", size(result.BytesUnpacked))
		}
		for _, node := range result.Nodes {
			linked := ""
			if node.BytesLinked > 0 {
				linked = ", linked " + size(node.BytesLinked)
			}
			fmt.Fprintf(&text, "%s: sent %s, already had %s%s\n", node.Name, size(node.BytesSent), size(node.BytesSkipped), linked)
		}
		return a.print(result, text.String())
	}
	return cmd
}

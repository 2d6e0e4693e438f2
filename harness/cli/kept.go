package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// keptFlags are those that a kept cluster remembers. Each has the flags that, when given, leave it no meaning.
// --debug is not among them, since it hides crashes.
var keptFlags = map[string][]string{
	"source": {"release"}, "release": {"source"}, "config": {"profile"}, "profile": {"config"}, "gang-scheduler": nil,
	"kubernetes": {"node-image"}, "node-image": {"kubernetes"}, "workers": nil, "offline": nil,
	"install": nil, "set": nil, "set-string": nil, "values": nil, "as-written": nil,
	"builder": nil, "image": nil, "debug-port": nil,
}

var (
	// pathFlags are kept as absolute paths, since the next command may be typed elsewhere.
	pathFlags = []string{"source", "config", "values"}
	// chartFlags go with the install method that they were given for.
	chartFlags = []string{"set", "set-string", "values"}
	// findingFlags are the only shared flags that matter to a command that just looks at what a run left.
	findingFlags = []string{"source", "config", "profile", "release"}
)

func valuesOf(flag *pflag.Flag) []string {
	if repeatable, ok := flag.Value.(pflag.SliceValue); ok {
		return repeatable.GetSlice()
	}
	return []string{flag.Value.String()}
}

// flagsToKeep returns the values of the keptFlags that were given.
func flagsToKeep(flags *pflag.FlagSet) (kept map[string][]string, err error) {
	kept = map[string][]string{}
	for name := range keptFlags {
		if !flags.Changed(name) {
			continue
		}
		values := slices.Clone(valuesOf(flags.Lookup(name)))
		for i, value := range values {
			if slices.Contains(pathFlags, name) && value != "" {
				if values[i], err = filepath.Abs(value); err != nil {
					return nil, err
				}
			}
		}
		kept[name] = values
	}
	return kept, nil
}

// notOutranked returns those of a cluster's flags that the command line leaves in force.
func notOutranked(flags *pflag.FlagSet, kept map[string][]string) map[string][]string {
	otherMethod := flags.Changed("install") && !slices.Equal(valuesOf(flags.Lookup("install")), kept["install"])
	kept = maps.Clone(kept)
	maps.DeleteFunc(kept, func(name string, _ []string) bool {
		rivals, known := keptFlags[name]
		return !known || flags.Changed(name) || slices.ContainsFunc(rivals, flags.Changed) || otherMethod && slices.Contains(chartFlags, name)
	})
	return kept
}

// resolveKept is resolve with the name of the folder's kept cluster and, if the command sets that up,
// its flags. It leaves the command's own as they were, so that it can be called again.
func (s *sharedFlags) resolveKept(a *console, cmd *cobra.Command, args []string, setsUp bool) (app.Options, error) {
	typed, err := s.resolve(a, cmd, args)
	if err != nil {
		return typed, err
	}
	var name string
	var kept map[string][]string
	if typed.Kubeconfig == "" {
		if name, kept, err = app.FindKept(cmd.Context(), typed, cmd.Name() == "down"); err != nil {
			return typed, err
		}
	}
	kept = notOutranked(cmd.Flags(), kept)
	before, offline := *s, a.offline
	defer func() { *s, a.offline = before, offline }()
	var words []string
	// The other flags say which config --image is about.
	for _, name := range append(slices.DeleteFunc(slices.Sorted(maps.Keys(kept)), func(name string) bool { return name == "image" }), "image") {
		if !setsUp && !slices.Contains(findingFlags, name) {
			continue
		}
		values := kept[name]
		if name == "image" {
			if values, err = s.keptImages(a, cmd, args, values); err != nil {
				return typed, err
			} else if len(values) == 0 {
				continue
			}
		}
		flag := cmd.Flags().Lookup(name)
		if err := setAll(flag, values); err != nil {
			return typed, fault.Usage("the --%s that was saved with the cluster is not valid: %w", name, err).WithFix("Run e2e-runner up --cluster NAME to set the cluster up again.")
		}
		flag.Changed, words = true, append(words, spell(flag)...)
		defer func() { flag.Changed = false }()
	}
	if setsUp && len(words) > 0 {
		a.display.Line("reusing the flags that set up cluster %s: %s", name, shellescape.QuoteCommand(words))
	}
	options, err := s.resolve(a, cmd, args)
	if err != nil {
		return options, err
	}
	// The same command line will find the same cluster again.
	options.Invocation, options.Cluster = typed.Invocation, cmp.Or(name, typed.Cluster)
	if setsUp {
		options.Offline = a.isOffline(cmd)
	}
	return options, nil
}

// keptImages returns those of a cluster's values for --image that cannot hide an edit.
func (s *sharedFlags) keptImages(a *console, cmd *cobra.Command, args, pairs []string) ([]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	options, err := s.resolve(a, cmd, args)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(pairs), func(pair string) bool {
		name, _, _ := strings.Cut(strings.TrimSpace(pair), "=")
		hides := app.MayHoldCodeUnderTest(options, name)
		if hides {
			a.display.Line("not reusing --image %s, because that image would not have your edits; pass the flag again to use it", pair)
		}
		return hides
	}), nil
}

func setAll(flag *pflag.Flag, values []string) error {
	if repeatable, ok := flag.Value.(pflag.SliceValue); ok {
		return repeatable.Replace(values)
	}
	return flag.Value.Set(strings.Join(values, ""))
}

// newKeptCommand is newConfigCommand for a command that finds the folder's cluster.
func newKeptCommand(a *console, cmd *cobra.Command, setsUp bool, do func(context.Context, app.Options) error) *cobra.Command {
	flags := addSharedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := flags.resolveKept(a, cmd, args, setsUp)
		if err != nil {
			return err
		}
		return do(cmd.Context(), options)
	}
	return cmd
}

// showOnly leaves the other shared flags out of a command's help. It still takes them.
func showOnly(cmd *cobra.Command, names ...string) *cobra.Command {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains(names, flag.Name) && !slices.Contains(findingFlags, flag.Name)
	})
	return cmd
}

func newKubeconfigCommand(a *console) *cobra.Command {
	return showOnly(newKeptCommand(a, &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print the path of the kept cluster's kubeconfig",
		Example: `  export KUBECONFIG="$(e2e-runner kubeconfig)"`,
		Args:    cobra.NoArgs,
	}, false, func(ctx context.Context, options app.Options) error {
		kept, err := app.Kubeconfig(ctx, options)
		if err != nil {
			return err
		}
		return a.print(kept, fmt.Sprintln(kept.Kubeconfig))
	}), "cluster")
}

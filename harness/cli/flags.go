package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/delve"
)

const (
	mostWorkers = 32
	mostProcs   = 64
	mostRetries = 10
	mostRepeats = 1000
)

// sharedFlags are the same on every command that reads a config, so that one set of flags serves
// plan, up, test and down alike.
type sharedFlags struct {
	options app.Options
	workers int
	builder choiceValue
	install choiceValue
	images  []string
}

func addSharedFlags(cmd *cobra.Command) *sharedFlags {
	s := &sharedFlags{builder: choiceValue{choices: []string{"go", "dockerfile"}}}
	s.install = choiceValue{value: manifest.Kustomize, choices: manifest.Methods()}
	o, flags := &s.options, cmd.Flags()
	o.StoreLimit = app.DefaultStoreLimit
	flags.SortFlags = false
	flags.StringVar(&o.Source.Dir, "source", "", "test the code in this `DIR` (default: this repository; outside any project, the profile's released version)")
	flags.StringVar(&o.Source.ConfigFile, "config", "", "config `FILE` (default: e2e.yaml in the code under test)")
	flags.StringVar(&o.Source.Profile, "profile", "", "use the built-in config with this `NAME` in place of e2e.yaml")
	flags.StringVar(&o.Source.Release, "release", "", "test this released `VERSION` of the profile's operator, in place of a checkout")
	flags.StringVar(&o.Source.GangScheduler, "gang-scheduler", "none", "install the gang scheduler with this `NAME` from the config, such as scheduler-plugins or volcano")
	flags.Var(&s.install, "install", "how to install a component that has both a kustomize overlay and a Helm chart")
	flags.StringArrayVar(&o.Set, "set", nil, "set `KEY=VALUE` in the operator's chart, as helm --set does; repeatable")
	flags.StringArrayVar(&o.SetString, "set-string", nil, "set `KEY=VALUE` as a string, as helm --set-string does; repeatable")
	flags.StringArrayVar(&o.ValueFiles, "values", nil, "values `FILE` for the operator's chart; repeatable")
	flags.BoolVar(&o.AsWritten, "as-written", false, "deploy the manifests unchanged, except for the images under test and an annotation that restarts their pods")
	flags.StringVar(&o.UpgradeFrom, "upgrade-from", "", "earlier `VERSION` that the install suite upgrades from")
	flags.StringVar(&o.Kubernetes, "kubernetes", "", "Kubernetes `VERSION` (default: the config's, or 1.34)")
	flags.StringVar(&o.NodeImage, "node-image", "", "node image `REF`, in place of a Kubernetes version")
	flags.IntVar(&s.workers, "workers", 0, "create `N` worker nodes in addition to the control plane, at most 32 (default: the config's, or 1)")
	flags.StringVar(&o.Cluster, "cluster", "", "`NAME` of the Kind cluster; Trainyard can use a cluster that it did not create, and never deletes it")
	flags.BoolVar(&o.Keep, "keep", false, "leave the cluster running, and reuse it next time")
	flags.Var(&s.builder, "builder", "how to build an image that has both a Dockerfile and a go recipe (default: dockerfile, but go for watch, and for up and test outside CI)")
	flags.BoolVar(&o.NoCache, "no-cache", false, "build and install again, even if nothing has changed")
	flags.StringSliceVar(&s.images, "image", nil, "`NAME=REF` uses the image REF in place of building NAME; repeatable")
	flags.Var((*sizeValue)(&o.DiskBudget), "disk-budget", "fail if the loaded images need more disk space than this, on all nodes together")
	flags.Var((*sizeValue)(&o.StoreLimit), "store-limit", "after a run, trim each cache of image layers to this size")
	flags.StringArrayVar(&o.Focus, "focus", nil, "run only specs whose name matches this `REGEXP`")
	flags.StringVar(&o.LabelFilter, "label-filter", "", "run only specs whose labels match this Ginkgo `EXPRESSION`")
	flags.BoolVar(&o.OnlyFailed, "failed", false, "run only the specs that failed when they last ran in this folder")
	flags.IntVar(&o.Procs, "procs", 0, "run `N` specs at once, at most 64; 1 also runs suites one at a time (default: by CPU count for parallel suites, else 1)")
	flags.BoolVar(&o.Strict, "strict", false, "also fail on flaky specs, and on the failures that the config lists as known gaps")
	flags.BoolVar(&o.FailFast, "fail-fast", cmd.Name() == "watch", "stop at the first spec that fails")
	flags.IntVar(&o.Retries, "retries", 0, "run a failed spec again up to `N` times; if it then passes, it is reported as flaky")
	flags.IntVar(&o.Repeat, "repeat", 1, "run every spec `N` times, to find flaky specs")
	flags.BoolVar(&o.Cover, "cover", false, "measure which of the operator's Go statements the specs run")
	flags.StringVar(&o.Base, "base", "", "with --cover, list the lines changed since this git `REF` that no spec ran")
	flags.BoolVar(&o.Debug, "debug", false, "start the controller under Delve, and forward its port while the command runs")
	flags.IntVar(&o.DebugPort, "debug-port", delve.Port, "with --debug, forward Delve to this `PORT` on 127.0.0.1; 0 picks a free port")
	flags.StringVar(&o.Artifacts, "artifacts", "", "`DIR` for reports and logs (default: a new folder in the cache)")
	addScaleFlags(flags, o)
	markShared(flags)
	return s
}

// newConfigCommand completes a command that takes the shared flags.
func newConfigCommand(a *console, cmd *cobra.Command, do func(context.Context, app.Options) error) *cobra.Command {
	flags := addSharedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		options, err := flags.resolve(a, cmd, words)
		if err != nil {
			return err
		}
		return do(cmd.Context(), options)
	}
	return cmd
}

// splitAtDash tells the suites from the arguments for their programs, which follow --. Scripts also
// put -- before the names of suites, so with no name before it, it must be followed by a flag.
func splitAtDash(cmd *cobra.Command, words []string) (suites, args []string) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 || dash == len(words) || dash == 0 && !strings.HasPrefix(words[0], "-") || !strings.Contains(cmd.Use, "SUITE") {
		return words, nil
	}
	return words[:dash], words[dash:]
}

// newSuitesCommand is newConfigCommand for a command that fetches things, and so must know from where.
func newSuitesCommand(a *console, cmd *cobra.Command, do func(context.Context, app.Options) error) *cobra.Command {
	return newConfigCommand(a, cmd, func(ctx context.Context, options app.Options) error {
		options.Offline = a.isOffline(cmd)
		return do(ctx, options)
	})
}

// resolve checks the flags and returns them as a run's options.
func (s *sharedFlags) resolve(a *console, cmd *cobra.Command, words []string) (options app.Options, err error) {
	options = s.options
	options.Suites, options.Args = splitAtDash(cmd, words)
	options.Builder, options.Install = s.builder.value, s.install.value
	if cmd.Flags().Changed("workers") {
		options.Workers = new(s.workers)
	}
	procs := 1
	if cmd.Flags().Changed("procs") {
		procs = options.Procs
	}
	for _, suite := range a.program.Suites {
		if suite.Parallel {
			options.Parallel = append(options.Parallel, suite.Name)
		}
	}
	if err := cmp.Or(
		checkRange("workers", s.workers, 0, mostWorkers),
		checkRange("procs", procs, 1, mostProcs),
		checkRange("retries", options.Retries, 0, mostRetries),
		checkRange("repeat", options.Repeat, 1, mostRepeats),
		checkRange("debug-port", options.DebugPort, 0, math.MaxUint16),
		checkDebug(cmd, options),
		checkCombinations(cmd, options),
	); err != nil {
		return options, err
	}
	options.Invocation = invocation(cmd, options)
	if err := checkScaleFlags(cmd.Flags(), &options, !slices.Contains([]string{"down", "logs", "kubeconfig", "report", "status"}, cmd.Name())); err != nil {
		return options, err
	}
	if options.Images, err = parseImages(s.images); err != nil {
		return options, err
	}
	options.Source.Profiles, options.Source.DefaultProfile = a.program.Profiles, a.program.DefaultProfile
	if options.Source.WorkDir, err = os.Getwd(); err != nil {
		return options, err
	}
	if options.Source.CacheDir, err = cachedir.Root(); err != nil || cmd.Name() == "cherry-pick" {
		return options, err
	}
	// What a failed spec leaves could be what fails its retry.
	options.Remember, options.KeepFailed = true, options.Retries == 0
	if options.OnlyFailed {
		options.Failed = app.LastFailed(options)
	}
	options.Flags, err = flagsToKeep(cmd.Flags())
	return options, err
}

// isOffline returns --offline or, if that is not given, whether there is no registry.
func (a *console) isOffline(cmd *cobra.Command) bool {
	if cmd.Flags().Changed("offline") || !app.LacksRegistry(cmd.Context()) {
		return a.offline
	}
	a.display.Line("%s does not resolve: going offline, as with --offline", app.NodeRegistry)
	return true
}

func checkRange(flag string, value, least, most int) error {
	if value < least || value > most {
		return fault.Usage("--%s %d is not between %d and %d", flag, value, least, most)
	}
	return nil
}

func parseImages(pairs []string) (map[string]string, error) {
	images := map[string]string{}
	for _, pair := range pairs {
		name, ref, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if !ok || name == "" {
			return nil, fault.Usage("--image %q is not NAME=REF", pair)
		}
		if _, err := reference.ParseAnyReference(ref); err != nil {
			return nil, fault.Usage("--image %s: %q is not an image: %w", name, ref, err)
		}
		if earlier, repeated := images[name]; repeated && earlier != ref {
			return nil, fault.Usage("--image names %s twice, as %s and as %s", name, earlier, ref)
		}
		images[name] = ref
	}
	return images, nil
}

func checkCombinations(cmd *cobra.Command, o app.Options) error {
	switch {
	case o.Retries > 0 && o.Repeat > 1:
		return fault.Usage("cannot use --retries with --repeat: retries would hide the failures that --repeat looks for")
	case o.OnlyFailed && (cmd.Name() == "cherry-pick" || cmd.Name() == "watch"):
		return fault.Usage("%s takes no --failed", cmd.Name()).WithFix("Use --failed with run or test. The watch command already runs the last failures first.")
	case o.OnlyFailed && o.Shard != nil:
		return fault.Usage("cannot use --failed with --shard: the other shards do not know which specs failed on this machine")
	case cmd.Flags().Changed("base") && o.Base == "":
		return fault.Usage("--base is empty").WithFix("Name a git revision, such as origin/main.")
	case o.Base != "" && cmd.Name() == "cherry-pick":
		return fault.Usage("cherry-pick takes no --base: it tests each branch in a repository of its own").WithFix("Name the branch with --onto.")
	case o.Base != "" && !o.Cover:
		return fault.Usage("--base has no effect without --cover")
	case o.Cover && o.Kubeconfig != "":
		return fault.Usage("cannot use --cover with --kubeconfig: coverage is read from the nodes of a Kind cluster")
	}
	return nil
}

// onlyForKind are the flags that describe a cluster of the runner's making.
var onlyForKind = []string{"cluster", "kubernetes", "node-image", "workers", "disk-budget"}

// addScaleFlags adds the flags that take a run beyond one machine.
func addScaleFlags(flags *pflag.FlagSet, o *app.Options) {
	flags.Func("shard", "split the specs into N shards and run shard `I/N`, as in 2/4", func(text string) (err error) {
		o.Shard, err = parseShard(text)
		return err
	})
	flags.StringVar(&o.Durations, "durations", "", "balance the shards by the times in this `FILE`, the report.json of an earlier run")
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "use the existing cluster in this kubeconfig `FILE` in place of Kind; a run also needs --registry")
	flags.StringVar(&o.Registry, "registry", "", "with --kubeconfig, push images to this `HOST/PREFIX` for the cluster to pull")
}

func parseShard(text string) (*report.Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	shard := &report.Shard{Index: index, Count: count}
	if errors.Join(indexErr, countErr) != nil || !shard.IsValid() {
		return nil, fmt.Errorf("give I/N, with I from 1 to N and N up to %d", report.MostShards)
	}
	return shard, nil
}

func checkScaleFlags(flags *pflag.FlagSet, o *app.Options, pushes bool) error {
	o.Registry = strings.TrimSuffix(o.Registry, "/")
	switch {
	case o.Durations != "" && o.Shard == nil:
		return fault.Usage("--durations has no effect without --shard")
	case o.Kubeconfig == "" && o.Registry != "":
		return fault.Usage("--registry needs --kubeconfig").WithFix("Pass the existing cluster's kubeconfig with --kubeconfig. Trainyard never reads $KUBECONFIG.")
	case o.Kubeconfig == "":
		return nil
	case o.Registry == "" && pushes:
		return fault.Usage("--kubeconfig needs --registry").WithFix("Name a registry that this machine can push to and the nodes can pull from.")
	}
	if _, err := reference.ParseNamed(o.Registry + "/image"); err != nil && pushes {
		return fault.Usage("--registry %q is not HOST/PREFIX", o.Registry).WithFix("Give it in lower case with no scheme or tag, as in registry.example.com/team/e2e.")
	}
	for _, name := range onlyForKind {
		if flags.Changed(name) {
			return fault.Usage("cannot use --%s with --kubeconfig: it applies only to a Kind cluster", name)
		}
	}
	return nil
}

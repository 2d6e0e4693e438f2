package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/display"
	"github.com/trainyard-ci/trainyard/harness/internal/display/actions"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/debugger"
)

// console is what all commands share.
type console struct {
	program Program
	// stdout takes results, and display all else.
	stdout  io.Writer
	display *display.Display
	output  choiceValue
	offline bool
	// parsed says that the command line was understood, so a later error is not about its form.
	parsed bool
	// leaveCache is set while prune must leave the cache alone.
	leaveCache func()
	// debugger is set once a run has needed it.
	debugger *debugger.Forwarder
}

// withoutCache are the commands that do not work with the cache folder.
var withoutCache = []string{"init", "load", "prune", "report", "status", "version", "help", cobra.ShellCompRequestCmd}

func newRootCommand(a *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "e2e-runner",
		Short: "Test a change to a Kubernetes operator on a real Kind cluster",
		Long: `Test a change to a Kubernetes operator on a real Kind cluster.

The config, e2e.yaml, names the images to build, the components to deploy and
the test suites to run. A spec is one test of a suite.

Every flag except --failed and --debug can also be set in the environment. For
example, --node-image is E2E_NODE_IMAGE.

Exit codes: 0 passed, 1 the code under test failed, 2 the command line or config
is wrong, 3 the machine failed (Docker, disk or network), 130 interrupted.`,
		Example: `  # In your operator's repository: write e2e.yaml, then test on a new cluster
  e2e-runner init
  e2e-runner run`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := readEnvironment(cmd.Flags())
			if a.parsed = err == nil; a.parsed && !slices.Contains(withoutCache, cmd.Name()) && cmd.Parent() == cmd.Root() {
				a.useCache(cmd.Context())
			}
			return err
		},
	}
	a.output = choiceValue{value: "text", choices: []string{"text", "json"}}
	root.PersistentFlags().VarP(&a.output, "output", "o", "format of the result on standard output")
	root.PersistentFlags().BoolVar(&a.offline, "offline", false, "pull no images, and build stand-ins for them from packages (default: on if Docker Hub does not resolve, except in CI or with a mirror or proxy)")
	addGroup(root, "Test a change", newRunCommand(a), newInitCommand(a), newPlanCommand(a), newReportCommand(a))
	addGroup(root, "Keep a cluster between runs", newUpCommand(a), newTestCommand(a), newWatchCommand(a), newLogsCommand(a),
		newStatusCommand(a), newKubeconfigCommand(a), showOnly(newDownCommand(a), "cluster", "kubeconfig"))
	addGroup(root, "Maintain releases", newBackportsCommand(a), newCherryPickCommand(a), showOnly(newParityCommand(a), "strict", "set", "set-string", "values", "gang-scheduler"))
	addGroup(root, "Build and load images", showOnly(newBuildCommand(a), "install", "cover", "gang-scheduler", "image", "builder", "no-cache", "store-limit"),
		newLoadCommand(a), newNodeImageCommand(a))
	addGroup(root, "Look after this machine", showOnly(newDoctorCommand(a), "kubernetes", "builder", "workers", "node-image"), newPruneCommand(a))
	root.AddCommand(newVersionCommand(a))
	groupFlagsInHelp(root)
	a.addCompletions(root)
	return root
}

// useCache waits for a prune that is emptying the cache. If the folder cannot be used, the command
// says so once it needs it.
func (a *console) useCache(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, config.DefaultTimeouts().Teardown.Duration)
	defer cancel()
	if dir, err := cachedir.Root(); err == nil {
		a.leaveCache, _ = cachedir.Use(ctx, dir)
	}
}

// withoutVariable are the flags whose variables a project's own scripts may well use for something else.
var withoutVariable = []string{"help", "failed", "debug"}

// readEnvironment gives each flag that the command line left alone the value of its variable.
func readEnvironment(flags *pflag.FlagSet) error {
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "E2E_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		text := strings.TrimSpace(os.Getenv(variable))
		if flag.Changed || text == "" || slices.Contains(withoutVariable, flag.Name) {
			return
		}
		values := []string{text}
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable {
			values = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(failures...)
}

// print writes a command's result: the value as JSON, or else the text.
func (a *console) print(value any, text string) error {
	inert := actions.Inert
	if a.output.value == "json" {
		data, err := json.MarshalIndent(value, "", "  ")
		if err != nil {
			return err
		}
		text, inert = string(data)+"\n", actions.InertJSON
	}
	if actions.Running() {
		a.display.Unfold()
		text = inert(text)
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

// lines returns a line for each item, after a prefix.
func lines(prefix string, items []string) (text string) {
	for _, item := range items {
		text += prefix + item + "\n"
	}
	return text
}

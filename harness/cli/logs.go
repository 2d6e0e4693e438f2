package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/display/actions"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/logs"
)

func newLogsCommand(a *console) *cobra.Command {
	o := logs.Options{Print: a.printLogLine}
	cmd := showOnly(newKeptCommand(a, &cobra.Command{
		Use:   "logs [COMPONENT...]",
		Short: "Show the controllers' logs on the kept cluster",
		Long: `Show the logs of the components' Deployments, StatefulSets and DaemonSets on the
kept cluster. COMPONENT is a key under "components" in the config. If you name
no component, the logs of every installed component are shown.`,
		Example: `  e2e-runner logs
  e2e-runner logs operator -f --tail 20`,
	}, false, func(ctx context.Context, options app.Options) error {
		if o.Follow && o.Previous {
			return fault.Usage("cannot use --previous with --follow: a container that has ended writes no more lines")
		}
		o.Note = a.display.Line
		// Here the arguments name components.
		err := app.Logs(ctx, options, options.Suites, o)
		if errors.Is(err, syscall.EPIPE) {
			return nil // A reader such as head has seen enough.
		}
		return err
	}), "cluster", "kubeconfig")
	cmd.Flags().BoolVarP(&o.Follow, "follow", "f", false, "keep printing, across restarts and rollouts, until interrupted")
	cmd.Flags().BoolVarP(&o.Previous, "previous", "p", false, "show what each container wrote before its last restart")
	cmd.Flags().Int64Var(&o.Tail, "tail", -1, "show only the last `N` lines that each container has written; -1 shows all")
	return cmd
}

// printLogLine writes JSON as one object a line, since a log that is followed has no end.
func (a *console) printLogLine(line logs.Line) error {
	text, inert := report.Printable(fmt.Sprintf("[%s/%s] %s", line.Pod, line.Container, line.Text)), actions.Inert
	if a.output.value == "json" {
		data, err := json.Marshal(line)
		if err != nil {
			return err
		}
		text, inert = string(data), actions.InertJSON
	}
	if actions.Running() {
		text = inert(text)
	}
	_, err := io.WriteString(a.stdout, text+"\n")
	return err
}

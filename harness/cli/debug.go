package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/debugger"
)

// withDebugger makes a run under --debug open its ports once it is set up. They stay until the program
// ends. Unless they are all that the command is for, a port that is taken is no reason to stop.
func (a *console) withDebugger(options app.Options, needsPorts bool) app.Options {
	if !options.Debug {
		return options
	}
	if a.debugger == nil {
		a.debugger = &debugger.Forwarder{FirstPort: options.DebugPort, Note: a.display.Line}
	}
	options.OnReady = func(ctx context.Context, kubeconfigs []string) error {
		err := a.debugger.Attach(ctx, kubeconfigs)
		if errors.Is(err, debugger.ErrPortTaken) && !needsPorts {
			a.display.Line("%v; continuing, because up --debug in another terminal may be forwarding that port", err)
			return nil
		}
		return err
	}
	return options
}

func checkDebug(cmd *cobra.Command, o app.Options) error {
	switch {
	case !o.Debug:
		return nil
	case cmd.Name() == "cherry-pick", cmd.Name() == "build", cmd.Name() == "parity":
		return fault.Usage("%s takes no --debug", cmd.Name()).WithFix("Use --debug with up, test, watch or run.")
	case o.AsWritten:
		return fault.Usage("cannot use --debug with --as-written: debugging changes the controller's command and probes")
	case o.Kubeconfig != "":
		return fault.Usage("cannot use --debug with --kubeconfig: it would open a debugger in a cluster that others may use").WithFix("Debug on a Kind cluster.")
	case o.Shard != nil:
		return fault.Usage("cannot use --debug with --shard: --debug hides crashes, and the merged report would not warn of that")
	}
	return nil
}

package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/display"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/plan"
)

func newWatchCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [SUITE...]",
		Short: "Run suites again each time you save a file",
		Long: `Run the suites on a kept cluster, and again each time you save a file that the
run depends on. The specs that failed last time run first.

Ctrl-C stops watching and leaves the cluster running.`,
		Example: `  e2e-runner watch managedby --focus 'TrainJob cannot'`,
	}
	flags := addSharedFlags(cmd)
	cmd.Flags().Lookup("failed").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// An up in another terminal may change the cluster's flags between two runs.
		return a.watch(cmd.Context(), func() (app.Options, error) {
			options, err := flags.resolveKept(a, cmd, args, true)
			options.Keep, options.EditLoop, options.Failed = true, true, app.LastFailed(options)
			return options, err
		})
	}
	return cmd
}

func (a *console) watch(ctx context.Context, resolve func() (app.Options, error)) error {
	options, err := resolve()
	if err != nil {
		return err
	}
	// A mistake that is there from the start is more likely in the command line than in a file.
	if _, err := app.Planner.ForTests(ctx, options.Request); err != nil && fault.Explain(err).Blame != fault.BlameChange {
		return err
	}
	// Watching starts before the first run, so that no edit falls between two.
	edits, err := app.WatchSource(ctx, options)
	if err != nil {
		return err
	}
	defer edits.Close()
	for {
		planned, err := a.runFailuresFirst(ctx, options)
		if verdict := new(exitCode); ctx.Err() != nil || err != nil && !errors.As(err, verdict) {
			return err
		}
		if err := edits.Follow(ctx, planned); err != nil {
			return err
		}
		a.display.Line("watching %s; Ctrl-C stops", edits.Dir())
		if err := a.awaitEdit(ctx, edits); err != nil {
			return err
		}
		if options, err = resolve(); err != nil {
			return err
		}
	}
}

// planObserver keeps the plan of a run.
type planObserver struct {
	*display.Display
	plan *plan.Plan
}

func (o *planObserver) Planned(p *plan.Plan) {
	o.plan = p
	o.Display.Planned(p)
}

// runFailuresFirst returns the plan of the whole run, if there is one.
func (a *console) runFailuresFirst(ctx context.Context, options app.Options) (*plan.Plan, error) {
	if whole, partial := app.FailuresFirst(ctx, options); partial != nil {
		// The whole run follows even so, unless it would stop at these failures. Only it forgets one that is now skipped.
		outcome := app.Run(ctx, a.withDebugger(*partial, false), a.display)
		if err := a.conclude(outcome); ctx.Err() != nil || err != nil && options.FailFast && !outcome.FailedNoSpec() {
			return whole, err
		}
		a.display.Line("\nnow running all specs")
	}
	observer := &planObserver{Display: a.display}
	err := a.conclude(app.Run(ctx, a.withDebugger(options, false), observer))
	return observer.plan, err
}

func (a *console) awaitEdit(ctx context.Context, edits *app.Watcher) error {
	told := map[string]bool{}
	for {
		changed, others, err := edits.Next(ctx)
		switch {
		case err != nil:
			return err
		case len(changed) > 0:
			a.display.Line("\n%s changed", firstAndMore(changed))
			return nil
		case !told[others[0]]:
			told[others[0]] = true
			a.display.Line("ignoring a change that the run does not depend on: %s", firstAndMore(others))
		}
	}
}

func firstAndMore(paths []string) string {
	if len(paths) == 1 {
		return paths[0]
	}
	return fmt.Sprintf("%s and %d more", paths[0], len(paths)-1)
}

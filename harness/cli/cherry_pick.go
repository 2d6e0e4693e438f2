package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/app"
	"github.com/trainyard-ci/trainyard/harness/internal/display"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport"
)

// notForCherryPick are the shared flags that would test something other than the branch, or let one
// run see what another left.
var notForCherryPick = []string{"release", "cluster", "keep", "shard", "durations", "kubeconfig", "registry"}

type cherryPickFlags struct {
	*sharedFlags
	onto                                           ontoValue
	suites                                         []string
	resolved                                       string
	checkOnly, createBranch, leaveConflict, bisect bool
}

// ontoValue is a list of branches that remembers where on the command line it began.
type ontoValue struct {
	flags *pflag.FlagSet
	names []string
	// argsBefore counts the arguments before the first --onto.
	argsBefore int
}

func (v *ontoValue) Set(name string) error {
	if len(v.names) == 0 {
		v.argsBefore = v.flags.NArg()
	}
	return v.Append(name)
}

func (v *ontoValue) Append(name string) error     { return v.Replace(append(v.names, name)) }
func (v *ontoValue) Replace(names []string) error { v.names = names; return nil }
func (v *ontoValue) GetSlice() []string           { return v.names }
func (v *ontoValue) String() string               { return strings.Join(v.names, ",") }
func (v *ontoValue) Type() string                 { return "stringArray" }

// argsAfter returns the arguments between the first --onto and any --.
func (v *ontoValue) argsAfter() []string {
	end := v.flags.ArgsLenAtDash()
	if end < 0 {
		end = v.flags.NArg()
	}
	return v.flags.Args()[min(v.argsBefore, end):end]
}

func newCherryPickCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cherry-pick REV... --onto BRANCH",
		Short: "Apply commits to a release branch and test the result",
		Long: `Apply commits to other branches, and test each result on a new cluster.

REV is a commit, a range, a merge commit, or the number or URL of a merged pull
request. The commits are applied in a scratch repository, and nothing is pushed.
To see which commits a branch lacks, run backports.

Each branch gets a verdict, which decides the exit code: 0 for applies, validated
or already-present; 1 for conflict, build-failed or regressed; 3 for error; 4 for
branch-broken. A wrong revision or config exits 2.`,
		Example: `  # Does pull request 2385 apply to each release branch?
  e2e-runner cherry-pick 2385 --onto 'release-*' --check-only

  # Test three commits on one branch, and keep the result as a local branch
  e2e-runner cherry-pick main~3..main --onto release-2.3 --create-branch`,
	}
	flags := cmd.Flags()
	f := &cherryPickFlags{onto: ontoValue{flags: flags}}
	flags.Var(&f.onto, "onto", "`BRANCH`, revision or pattern to apply the commits to; repeatable, or separated by commas")
	flags.BoolVar(&f.checkOnly, "check-only", false, "only check that the commits apply; does not need Docker")
	flags.BoolVar(&f.createBranch, "create-branch", false, "save each result that passes as a local branch")
	flags.BoolVar(&f.leaveConflict, "leave-conflict", false, "if the commits conflict, leave them in a new folder for you to resolve")
	flags.StringVar(&f.resolved, "resolved", "", "test the conflict that you resolved in this `DIR`, in place of REV and --onto")
	flags.BoolVar(&f.bisect, "bisect", true, "if you pick several commits and a spec regresses, run again to find the commit at fault")
	flags.StringSliceVar(&f.suites, "suite", nil, "`NAME` of a suite to run; repeatable (default: each branch's default suites)")
	output := addMarkdownOutput(flags)
	f.sharedFlags = addSharedFlags(cmd)
	flags.Lookup("source").Usage = "`DIR` in the repository; the same folder is tested on each branch (default: the current folder)"
	for _, name := range slices.Concat(notForCherryPick, []string{"base", "fail-fast", "failed", "debug", "debug-port"}) {
		flags.Lookup(name).Hidden = true
	}
	cmd.RunE = func(cmd *cobra.Command, revisions []string) error {
		a.output = *output
		options, err := f.resolve(a, cmd, revisions)
		if err != nil {
			return err
		}
		return a.cherryPick(cmd.Context(), options)
	}
	return cmd
}

// addMarkdownOutput hides the root's flag, which lacks Markdown.
func addMarkdownOutput(flags *pflag.FlagSet) *choiceValue {
	output := &choiceValue{value: "text", choices: []string{"text", "json", "markdown"}}
	flags.VarP(output, "output", "o", "format of the result on standard output")
	return output
}

func (f *cherryPickFlags) resolve(a *console, cmd *cobra.Command, revisions []string) (options backport.Options, err error) {
	for _, name := range notForCherryPick {
		if cmd.Flags().Changed(name) {
			return options, fault.Usage("cherry-pick takes no --%s: it tests each branch's own code on new clusters", name)
		}
	}
	if f.options.FailFast {
		return options, fault.Usage("cherry-pick takes no --fail-fast: a failure that the branch had already would hide what the pick breaks")
	}
	switch {
	case f.resolved != "" && len(revisions)+len(f.onto.names) > 0:
		return options, fault.Usage("--resolved takes no REV and no --onto: the folder already records the commits and the branch")
	case f.resolved != "" && f.leaveConflict:
		return options, fault.Usage("cannot use --resolved with --leave-conflict").WithFix("Run with --leave-conflict first, resolve the conflict, and then run with --resolved.")
	case f.resolved != "":
	case len(revisions) == 0:
		return options, fault.Usage("name at least one commit to pick").WithFix("To list the commits that a branch lacks, run %s backports BRANCH.", cmd.Root().Name())
	case len(f.onto.names) == 0 || slices.Contains(f.onto.names, ""):
		return options, fault.Usage("--onto must name a branch to pick onto")
	}
	if f.checkOnly && f.createBranch {
		return options, fault.Usage("cannot use --create-branch with --check-only: a branch is created only after its tests pass")
	}
	run, err := f.sharedFlags.resolve(a, cmd, f.suites)
	if err != nil {
		return options, err
	}
	options = backport.Options{
		Revisions: revisions, Onto: f.onto.names, AfterOnto: f.onto.argsAfter(), Resolved: f.resolved, Source: run.Source,
		CreateBranch: f.createBranch, LeaveConflict: f.leaveConflict, Bisect: f.bisect,
	}
	if !f.checkOnly {
		run.Offline = a.isOffline(cmd)
		for _, name := range slices.Sorted(maps.Keys(run.Images)) {
			options.Warnings = append(options.Warnings, "--image replaced "+name+", so what the pick changes in that image was not tested")
		}
		options.Test = func(ctx context.Context, code source.Request, artifacts string, repeat int) backport.Run {
			run := run
			if run.Source, run.Artifacts = code, artifacts; repeat > 1 {
				run.Repeat, run.Retries = max(run.Repeat, repeat), 0
			}
			outcome := app.Run(ctx, run, display.WithoutVerdict{Display: a.display})
			a.display.Outcome(outcome)
			return backport.Run{Report: outcome.Report, Blame: outcome.Blame}
		}
	}
	if !f.checkOnly || run.Artifacts != "" {
		options.Artifacts, err = app.PrepareArtifacts(run.Artifacts, run.Source.CacheDir)
	}
	return options, err
}

// cherryPick prints the verdicts, also those that were reached before an interruption.
func (a *console) cherryPick(ctx context.Context, options backport.Options) error {
	var printErr error
	options.OnConflict = func(result backport.Result) {
		if a.output.value == "text" {
			printErr = cmp.Or(printErr, a.print(nil, result.ConflictText()))
		} else {
			a.display.Line("%s", strings.TrimSpace(result.ConflictText()))
		}
	}
	summary, err := backport.Validate(progress.WithStage(ctx, "cherry-pick", a.display), options)
	if summary == nil {
		return err
	}
	text := summary.Text()
	if a.output.value == "markdown" {
		text = summary.Markdown()
	}
	if err := errors.Join(err, printErr, a.print(summary, text), summary.Save(options.Artifacts)); err != nil {
		return err
	}
	if code := summary.ExitCode(); code != 0 {
		return exitCode(code)
	}
	return nil
}

package cli

import (
	"os"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport"
)

type backportsFlags struct {
	query                 backport.Query
	subject, since, until string
}

func newBackportsCommand(a *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backports BRANCH...",
		Short: "List the fixes that a release branch lacks",
		Long: `List the commits of the default branch that a release branch lacks, and whether
each applies cleanly. This command needs only git, and does not change your
checkout.

The exit code is 0 if the list is complete. It is 2 or 3 if an argument is wrong,
or if a commit could not be tried.`,
		Example: `  e2e-runner backports release-2.3

  # Every commit under pkg since June, as a task list for a tracking issue
  e2e-runner backports 'release-2.*' --subject '' --path pkg --since 2026-06-01 -o markdown`,
		Args: cobra.MinimumNArgs(1),
	}
	f, flags := &backportsFlags{}, cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.query.From, "from", "", "list the commits of this `BRANCH` (default: the remote's HEAD, main or master)")
	flags.StringVar(&f.subject, "subject", "fix", "list only commits whose subject matches this `REGEXP`, ignoring case; '' lists all")
	flags.StringArrayVar(&f.query.Paths, "path", nil, "list only commits that change this `PATH`: a file, folder or pattern; repeatable")
	flags.StringVar(&f.since, "since", "", "list only commits from this `DATE` on, such as 2026-06-01")
	flags.StringVar(&f.until, "until", "", "list only commits up to and including this `DATE`")
	flags.StringVar(&f.query.Source.Dir, "source", "", "`DIR` in the repository (default: the current folder)")
	output := addMarkdownOutput(flags)
	cmd.RunE = func(cmd *cobra.Command, branches []string) error {
		a.output = *output
		query, err := f.resolve(branches)
		if err != nil {
			return err
		}
		gaps, err := backport.ListMissing(progress.WithStage(cmd.Context(), "backports", a.display), query)
		if err != nil {
			return err
		}
		text := gaps.Text()
		if a.output.value == "markdown" {
			text = gaps.Markdown()
		}
		if err := a.print(gaps, text); err != nil || gaps.ExitCode() == 0 {
			return err
		}
		return exitCode(gaps.ExitCode())
	}
	return cmd
}

func (f *backportsFlags) resolve(branches []string) (query backport.Query, err error) {
	query = f.query
	if query.Branches = branches; f.subject != "" {
		if _, err := regexp.Compile(f.subject); err != nil {
			return query, fault.Usage("--subject: %w", err).WithFix(`--subject is a regular expression. To match a bracket, put \ before it.`)
		}
		query.Subject = regexp.MustCompile("(?i)" + f.subject)
	}
	if query.Since, err = parseDay("since", f.since, 0); err != nil {
		return query, err
	}
	if query.Before, err = parseDay("until", f.until, 1); err != nil {
		return query, err
	}
	if f.until != "" && !query.Since.Before(query.Before) {
		return query, fault.Usage("--since %s is after --until %s", f.since, f.until)
	}
	if query.Source.WorkDir, err = os.Getwd(); err != nil {
		return query, err
	}
	query.Source.CacheDir, err = cachedir.Root()
	return query, err
}

// parseDay returns the start in UTC of a day so many after the given one. Git would take any text for today.
func parseDay(flag, text string, later int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return day, fault.Usage("--%s %q is not a date", flag, text).WithFix("Write it as 2026-06-01.")
	}
	return day.AddDate(0, 0, later), nil
}

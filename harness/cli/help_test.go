package cli

//go:generate go test -run TestReferenceIsCurrent . -update

import (
	"embed"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referenceFile = "../../docs/reference/commands.md"

var update = flag.Bool("update", false, "rewrite the command reference")

// allCommands returns the root and then each command, in the order of the help.
func allCommands() (commands []*cobra.Command) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		commands = append(commands, cmd)
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand(&console{program: Program{Profiles: embed.FS{}}}))
	return commands
}

var exampleCommand = regexp.MustCompile(`e2e-runner ([^)\n]*)`)

func TestEachCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range allCommands() {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, example := range exampleCommand.FindAllStringSubmatch(cmd.Example, -1) {
			found, args, err := allCommands()[0].Find(strings.Fields(example[1]))
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func TestHelpListsEachFlagOnceWithTheCommonOnesFirst(t *testing.T) {
	for _, cmd := range allCommands() {
		help := cmd.UsageString()
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			listed := regexp.MustCompile(`(?m)^ +(-\w, )?--`+flag.Name+` `).FindAllString(help, -1)
			if !flag.Hidden && len(listed) != 1 {
				t.Errorf("%s lists --%s %d times", cmd.CommandPath(), flag.Name, len(listed))
			}
		})
		if cmd.Name() == "run" && !regexp.MustCompile(`(?s)\nCommon flags:\n.*--focus .*\nImage flags:\n.*--store-limit `).MatchString(help) {
			t.Errorf("the flags of run are not grouped:\n%s", help)
		}
		if own, _ := listedFlags(cmd); cmd.Name() == "run" && len(own) > 0 {
			t.Errorf("--%s is in none of sharedGroups", own[0].Name)
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	want := referencePage(allCommands())
	if *update {
		if err := os.WriteFile(referenceFile, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referenceFile)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("the command reference is out of date (%v); run go generate ./harness/cli\n%s", err, diff)
	}
}

var flagName = regexp.MustCompile(`--[a-z][a-z-]*`)

// prose turns help text into Markdown.
func prose(text string) string { return flagName.ReplaceAllString(text, "`$0`") }

func flagTable(flags []*pflag.Flag) string {
	table := "| Flag | Meaning |\n| --- | --- |\n"
	for _, flag := range flags {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + strings.ReplaceAll(value, "|", `\|`))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if usage = prose(usage); !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			usage += " (default: `" + flag.DefValue + "`)"
		}
		table += fmt.Sprintf("| `%s` | %s |\n", name, usage)
	}
	return table
}

func flagNames(flags []*pflag.Flag) string {
	var names []string
	for _, flag := range flags {
		names = append(names, "`--"+flag.Name+"`")
	}
	return strings.Join(names, ", ")
}

func referencePage(commands []*cobra.Command) string {
	var page strings.Builder
	paragraph := func(format string, args ...any) {
		page.WriteString(strings.TrimSpace(fmt.Sprintf(format, args...)) + "\n\n")
	}
	root := commands[0]
	name := func(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ") }
	global, _ := listedFlags(root)
	_, all := listedFlags(commands[slices.IndexFunc(commands, func(cmd *cobra.Command) bool { return cmd.Name() == "run" })])

	paragraph("# Commands\n\n<!-- Generated from the help texts by go generate ./harness/cli. Do not edit. -->")
	paragraph("%s", prose(root.Long))
	index := "| Command | Purpose |\n| --- | --- |\n"
	for _, cmd := range commands[1:] {
		index += fmt.Sprintf("| [`%s`](#%s) | %s |\n", name(cmd), strings.ReplaceAll(name(cmd), " ", "-"), cmd.Short)
	}
	paragraph("%s", index)
	paragraph("`e2e-runner completion SHELL` prints a completion script. Every command takes these flags:\n\n%s", flagTable(global))

	for _, cmd := range commands[1:] {
		description := cmd.Long
		if description == "" {
			description = cmd.Short + "."
		}
		paragraph("## %s\n\n`%s %s`\n\n%s", name(cmd), cmd.Parent().CommandPath(), cmd.Use, prose(description))
		paragraph("```sh%s\n```", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		own, shared := listedFlags(cmd)
		var missing []*pflag.Flag
		for _, usual := range all {
			i := slices.IndexFunc(shared, func(flag *pflag.Flag) bool { return flag.Name == usual.Name })
			if i < 0 {
				missing = append(missing, usual)
			} else if shared[i].Usage != usual.Usage || shared[i].DefValue != usual.DefValue {
				own = append(own, shared[i])
			}
		}
		if len(own) > 0 {
			paragraph("%s", flagTable(own))
		}
		switch {
		case len(missing) == 0:
			paragraph("It takes all the [shared flags](#shared-flags).")
		case len(missing) < len(shared):
			paragraph("It uses the [shared flags](#shared-flags), except %s.", flagNames(missing))
		case len(shared) > 0:
			paragraph("It uses the [shared flags](#shared-flags) %s.", flagNames(shared))
		}
	}

	paragraph("## Shared flags")
	for _, group := range sharedGroups {
		paragraph("### %s\n\n%s", group.title, flagTable(slices.DeleteFunc(slices.Clone(all), func(flag *pflag.Flag) bool { return !slices.Contains(group.names, flag.Name) })))
	}
	return strings.TrimSuffix(page.String(), "\n")
}

// A script may give these commands the flags of its run, though their help lists only those that matter.
func TestCommandsThatPrepareARunTakeItsFlags(t *testing.T) {
	root := allCommands()[0]
	const released = "artifacts as-written builder cluster cover disk-budget gang-scheduler image install kubeconfig " +
		"kubernetes no-cache node-image registry set set-string store-limit strict upgrade-from values workers"
	for _, name := range []string{"build", "doctor", "parity"} {
		cmd, _, err := root.Find([]string{name})
		if err != nil {
			t.Fatal(err)
		}
		for flag := range strings.FieldsSeq(released) {
			if cmd.LocalFlags().Lookup(flag) == nil {
				t.Errorf("%s does not take --%s", name, flag)
			}
		}
	}
}

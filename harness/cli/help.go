package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// sharedGroups put the shared flags under headings, the most used first.
var sharedGroups = []struct {
	title string
	names []string
}{
	{"Common flags", []string{"source", "keep", "cluster", "focus", "failed", "fail-fast", "install", "kubernetes", "artifacts"}},
	{"Config flags", []string{"config", "profile", "release"}},
	{"Test flags", []string{"label-filter", "procs", "retries", "repeat", "strict", "cover", "base", "debug", "debug-port", "shard", "durations"}},
	{"Install flags", []string{"set", "set-string", "values", "as-written", "gang-scheduler", "upgrade-from"}},
	{"Image flags", []string{"image", "builder", "no-cache", "disk-budget", "store-limit"}},
	{"Cluster flags", []string{"workers", "node-image", "kubeconfig", "registry"}},
}

const (
	// groupAnnotation holds a shared flag's heading. A command's own flag may have a shared flag's name.
	groupAnnotation = "trainyard/group"
	// mostUngrouped is the longest list of flags that needs no headings.
	mostUngrouped = 12
)

func init() {
	cobra.EnableCommandSorting = false
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

func markShared(flags *pflag.FlagSet) {
	for _, group := range sharedGroups {
		for _, name := range group.names {
			flags.Lookup(name).Annotations = map[string][]string{groupAnnotation: {group.title}}
		}
	}
}

func isShared(flag *pflag.Flag) bool { return flag.Annotations[groupAnnotation] != nil }

func groupFlagsInHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages |", "{{groupedFlags . |", 1))
}

// listedFlags returns the flags in a command's help: its own, and then the shared ones in the order of sharedGroups.
func listedFlags(cmd *cobra.Command) (own, shared []*pflag.Flag) {
	local := cmd.LocalFlags()
	local.VisitAll(func(flag *pflag.Flag) {
		if !isShared(flag) && !flag.Hidden && flag.Name != "help" {
			own = append(own, flag)
		}
	})
	for _, group := range sharedGroups {
		for _, name := range group.names {
			if flag := local.Lookup(name); flag != nil && isShared(flag) && !flag.Hidden {
				shared = append(shared, flag)
			}
		}
	}
	return own, shared
}

func groupedFlags(cmd *cobra.Command) string {
	own, shared := listedFlags(cmd)
	flags := slices.Concat(own, shared)
	var titles []string
	groups := map[string]*pflag.FlagSet{}
	add := func(title string, flag *pflag.Flag) {
		if groups[title] == nil {
			titles, groups[title] = append(titles, title), &pflag.FlagSet{}
		}
		groups[title].AddFlag(flag)
	}
	for _, flag := range flags {
		if isShared(flag) && len(flags) > mostUngrouped {
			add(flag.Annotations[groupAnnotation][0], flag)
		} else {
			add("Flags", flag)
		}
	}
	if help := cmd.Flags().Lookup("help"); help != nil {
		add(slices.Concat(titles, []string{"Flags"})[0], help)
	}
	var text strings.Builder
	for _, title := range titles {
		text.WriteString(title + ":\n" + groups[title].FlagUsages() + "\n")
	}
	return text.String()
}

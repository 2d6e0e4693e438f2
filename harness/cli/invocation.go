package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
)

// notRepeated are the flags that choose specs or say what to do with their results.
var notRepeated = []string{"keep", "focus", "label-filter", "procs", "retries", "repeat", "shard", "durations", "artifacts", "output", "cover", "base"}

var secretValue = regexp.MustCompile(`(?i)((?:password|secret|token|credential|key)[^=,.]*=)[^,]*`)

// invocation returns the command line that sets up the same run, with the flags that came from the
// environment spelled out.
func invocation(cmd *cobra.Command, options pipeline.Options) []string {
	program, command := os.Args[0], "run"
	// An absolute path is that of a CI job's cache, or of a folder on PATH.
	if filepath.IsAbs(program) {
		program = filepath.Base(program)
	}
	switch {
	case cmd.Name() == "cherry-pick":
		return nil // The tree that it tests is gone afterwards.
	case cmd.Name() == "test", cmd.Name() == "watch", options.Keep:
		command = "test"
	}
	words := []string{program, command}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains(notRepeated, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if repeatable, ok := flag.Value.(pflag.SliceValue); ok {
			values = repeatable.GetSlice()
		}
		for _, value := range values {
			// A chart's values may hold passwords, and the command goes into the reports.
			if flag.Name == "set" {
				value = secretValue.ReplaceAllString(value, "${1}...")
			}
			word := "--" + flag.Name + "=" + value
			if flag.Value.Type() == "bool" {
				word = strings.TrimSuffix(word, "=true")
			}
			words = append(words, word)
		}
	})
	return words
}

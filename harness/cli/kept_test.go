package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/trainyard-ci/trainyard/harness/internal/display"
)

func TestDebugIsNotKept(t *testing.T) {
	cmd := &cobra.Command{Use: "test"}
	addSharedFlags(cmd)
	if kept := notOutranked(cmd.Flags(), map[string][]string{"debug": {"true"}, "install": {"helm"}}); len(kept) != 1 || kept["install"] == nil {
		t.Errorf("it keeps %v", kept)
	}
}

func TestAnImageOfTheCodeUnderTestIsNotKept(t *testing.T) {
	cmd, a := &cobra.Command{Use: "test"}, &console{display: display.New(os.Stderr)}
	flags, dir := addSharedFlags(cmd), t.TempDir()
	flags.options.Source.Dir = dir
	const config = `{version: 1, name: demo, images: {controller: {go: {package: ./cmd}}, shell: {reference: "busybox:1"}}, suites: {own: {command: {run: [make]}}}}`
	if err := os.WriteFile(filepath.Join(dir, "e2e.yaml"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	kept, err := flags.keptImages(a, cmd, nil, []string{"controller=old:1", "shell=mine:1"})
	if err != nil || !slices.Equal(kept, []string{"shell=mine:1"}) {
		t.Errorf("it keeps %q, %v", kept, err)
	}
}

// resolveKept puts the flags back as they were typed, after it has made the options.
func TestTheOptionsKeepTheirWorkersWhenTheFlagIsReset(t *testing.T) {
	cmd := &cobra.Command{Use: "test"}
	flags := addSharedFlags(cmd)
	if err := cmd.Flags().Set("workers", "2"); err != nil {
		t.Fatal(err)
	}
	options, err := flags.resolve(&console{display: display.New(os.Stderr)}, cmd, nil)
	if err != nil {
		t.Fatal(err)
	}
	if flags.workers = 0; *options.Workers != 2 {
		t.Errorf("the options ask for %d workers", *options.Workers)
	}
}

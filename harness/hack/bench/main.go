// Command bench compares the runner with kind's own loading and with the released runner, and
// prints the medians as a Markdown table. Run it with `make bench`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// benchCase measures some rows of the table.
type benchCase func(*bench, context.Context) ([]row, error)

// wholeCase makes clusters of its own, and must have the machine to itself. So it runs before the others.
const wholeCase = "whole"

var cases = map[string]benchCase{
	"change":    (*bench).change,
	"disk":      (*bench).diskOnFourNodes,
	"memory":    (*bench).memory,
	"empty":     (*bench).emptyNodes,
	"loop":      (*bench).editLoop,
	"unchanged": (*bench).unchanged,
}

type options struct {
	runner string
	image  string
	cases  []string
	runs   int
	// hugeSize is that of the image for the row on memory.
	hugeSize string
	loop     loopOptions
}

func main() {
	var o options
	flag.StringVar(&o.runner, "runner", "bin/e2e-runner", "the program to measure")
	flag.StringVar(&o.image, "image", "", "a Docker image to load (default: the PyTorch test image)")
	flag.StringVar(&o.hugeSize, "huge", "10GB", "the size of the image in the case memory, which needs that much disk and 1 GB more")
	flag.IntVar(&o.runs, "runs", 3, "runs of each side in each case")
	flag.StringVar(&o.loop.source, "source", "examples/operator", "the operator that the loop edits, on a copy; arguments go to its test command")
	flag.StringVar(&o.loop.edit, "edit", "internal/controller/task.go", "the Go file in it that the loop edits")
	flag.StringVar(&o.loop.dockerfile, "dockerfile", "Dockerfile", "its controller's Dockerfile, for the peer")
	flag.StringVar(&o.loop.check, "check", "go run ./test/e2e", "the shell command by which the peer runs the same tests")
	chosen := flag.String("cases", strings.Join(caseNames(), ","), "the cases to run")
	flag.Parse()
	o.cases, o.loop.args = strings.Split(*chosen, ","), flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		failure := fault.Explain(err)
		fmt.Fprintln(os.Stderr, strings.TrimSpace(failure.Error()+"\n"+failure.Evidence))
		os.Exit(int(failure.Blame))
	}
}

func run(ctx context.Context, o options) (err error) {
	if o.runs < 1 {
		return fault.Usage("-runs %d is under 1", o.runs)
	}
	for _, name := range o.cases {
		if !slices.Contains(caseNames(), name) {
			return fault.Usage("no case %q; there are %s", name, strings.Join(caseNames(), ", "))
		}
	}
	fmt.Printf("Medians of %d runs, with their ranges.\n\n%s", o.runs, tableHeader)
	if slices.Contains(o.cases, wholeCase) {
		if err := measureCase(wholeCase, func() ([]row, error) { return wholeRuns(ctx, o.runs) }); err != nil {
			return err
		}
	}
	if o.cases = slices.DeleteFunc(o.cases, func(name string) bool { return name == wholeCase }); len(o.cases) == 0 {
		return nil
	}
	b := &bench{options: o}
	defer func() { err = errors.Join(err, b.tearDown(context.WithoutCancel(ctx))) }()
	if err := b.setUp(ctx); err != nil {
		return err
	}
	for _, name := range o.cases {
		if err := measureCase(name, func() ([]row, error) { return cases[name](b, ctx) }); err != nil {
			return err
		}
	}
	fmt.Printf("\nImage: %s. Two nodes.\n", b.imageSummary)
	return nil
}

func caseNames() []string { return append([]string{wholeCase}, slices.Sorted(maps.Keys(cases))...) }

func measureCase(name string, measure func() ([]row, error)) error {
	logf("case %s", name)
	rows, err := measure()
	if err != nil {
		return fmt.Errorf("case %s: %w", name, err)
	}
	for _, r := range rows {
		fmt.Println(r)
	}
	return nil
}

func logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

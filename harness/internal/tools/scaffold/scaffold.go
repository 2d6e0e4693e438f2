// Package scaffold writes a first e2e.yaml from what a repository already says about itself: its
// Dockerfiles, Makefile, PROJECT file, manifests, charts and tests. It runs none of the repository's code.
package scaffold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

const configName = "e2e.yaml"

// Options say where to write.
type Options struct {
	// Dir is the root of the operator's repository, or of its Go module.
	Dir string
	// Force replaces a config that is there.
	Force   bool
	Offline bool
}

// Result is what Write did.
type Result struct {
	File string `json:"file"`
	// Findings say what the config is made from.
	Findings []string `json:"findings"`
	// Decisions are left to the user. The file repeats them as comments.
	Decisions []string `json:"decisions"`
}

// project is what was found out about a repository. Its exported fields are the data of the config's template.
type project struct {
	*repository
	workspace *source.Workspace
	offline   bool
	// tests are the Makefile's targets that run end-to-end tests, the main one first.
	tests  []*target
	builds []*dockerBuild

	Name string
	// Overlay and Chart install the operator. At least one is set.
	Overlay, Chart *installation
	// CRDs are installed first, if the operator's own manifests lack them.
	CRDs  *installation
	Needs []string
	// Images start with the controller's.
	Images     []*image
	Patches    []patch
	Samples    []string
	Suites     []*suite
	KindConfig string

	findings  []string
	Decisions []string
}

// Write inspects a repository and writes its e2e.yaml, and nothing else.
func Write(ctx context.Context, options Options) (Result, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return Result{}, err
	}
	file := filepath.Join(dir, configName)
	if _, err := os.Lstat(file); err == nil && !options.Force {
		return Result{}, fault.Usage("%s already exists", file).WithFix("Pass --force to replace it.")
	}
	repository, err := openRepository(dir)
	if err != nil {
		return Result{}, err
	}
	scratch, err := os.MkdirTemp("", "trainyard-init-")
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	p := &project{repository: repository, offline: options.Offline, Decisions: []string{}}
	if p.workspace, err = newWorkspace(repository, scratch); err != nil {
		return Result{}, err
	}
	if err := p.inspect(ctx); err != nil {
		return Result{}, err
	}
	text, err := p.render()
	if err == nil {
		err = os.WriteFile(file, text, 0o644)
	}
	return Result{File: file, Findings: p.findings, Decisions: p.Decisions}, err
}

func (p *project) inspect(ctx context.Context) error {
	if err := p.findHome(); err != nil {
		return err
	}
	p.chooseName()
	p.findTestTargets()
	if err := p.findInstallation(ctx); err != nil {
		return err
	}
	if err := p.findImages(); err != nil {
		return err
	}
	p.findOperands()
	p.fitChart(ctx)
	p.tellOfRemotes()
	p.findCRDs(ctx)
	p.findPrerequisites()
	p.findSamples()
	p.findSuites()
	return nil
}

func (p *project) found(format string, args ...any) {
	p.findings = append(p.findings, fmt.Sprintf(format, args...))
}

func (p *project) leaveToUser(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Decisions, text) {
		p.Decisions = append(p.Decisions, text)
	}
}

func (p *project) notUnderstood(format string, args ...any) *fault.Error {
	return fault.Usage("init does not understand %s: %s", p.dir, fmt.Sprintf(format, args...)).
		WithFix("Run init in a repository that has a Dockerfile or a main package, and a Deployment in a kustomization, a chart or a manifest. "+
			"For another layout, write %s by hand: see docs/reference/config.md.", configName)
}

// some joins the first few items for a message.
func some(items []string) string {
	const shown = 6
	if len(items) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

// rank sorts items by a score, the highest first. Those that tie keep their order.
func rank[T comparable](items []T, score func(T) int) (scores map[T]int) {
	scores = map[T]int{}
	for _, item := range items {
		scores[item] = score(item)
	}
	slices.SortStableFunc(items, func(a, b T) int { return scores[b] - scores[a] })
	return scores
}

// points is a sign's part of a score.
func points(weight int, sign bool) int {
	if sign {
		return weight
	}
	return 0
}

// add appends the items that a list lacks.
func add[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

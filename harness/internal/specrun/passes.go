package specrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/specrun/session"
)

// passes runs one suite as often as the options ask.
type passes struct {
	env     Env
	name    string
	folder  string
	options Options
	witness witness
	tally   tally
	// groups lists the specs that depend on those before them. It is read at the first failure.
	groups [][]report.Spec
	heard  map[string]bool
}

// runSuite returns each spec's final result, and adds the images that pods ran to verified.
func runSuite(ctx context.Context, env Env, name string, options Options, verified map[string]bool) ([]report.Spec, error) {
	progress.Note(ctx, "suite %s", name)
	folder := session.SuiteFolder(name, maps.Keys(env.Workspace.Config.Suites))
	dir := filepath.Join(env.Artifacts, folder)
	if err := report.FreshFolder(dir); err != nil {
		return nil, err
	}
	p := &passes{env: env, name: name, folder: folder, options: options, heard: map[string]bool{}}
	p.tally = tally{excuses: options.Retries > 0, specs: map[string]*tallied{}}
	err := p.witness.begin(ctx, env)
	if err == nil {
		err = p.run(ctx)
	}
	endErr := p.witness.end(dir, err != nil || ctx.Err() != nil || slices.ContainsFunc(p.tally.results(), isBrokenSuite))

	maps.Copy(verified, p.witness.audit.verified)
	specs := p.tally.results()
	// The audit covers every pass, so no retry excuses it.
	if len(p.witness.audit.findings) > 0 {
		spec := newSpec(name, "pods run the images under test")
		spec.State, spec.Message, spec.Artifacts = report.SpecFailed, p.witness.audit.message(), folder
		specs = append(specs, spec)
	} else if found := p.tally.machineFault(); found != nil && err == nil {
		err = p.witness.secrets.ScrubFault(fault.Machine("%s", found.Cause).WithEvidence(found.Evidence).WithFix("%s", found.Fix))
	}
	for i, spec := range specs {
		specs[i] = p.announce(ctx, spec)
	}
	return specs, errors.Join(err, endErr)
}

func isBrokenSuite(spec report.Spec) bool { return spec.Name == suiteSpec }

func (p *passes) run(ctx context.Context) error {
	focus, count := p.options.Focus, max(p.options.Repeat, 1+p.options.Retries)
	for number := 1; ; number++ {
		pass := &suiteRun{
			Env: p.env, name: p.name, options: p.options, focus: focus, machineAtFault: map[string]bool{},
			folder: p.folder, captured: p.witness.captured,
		}
		if number > 1 {
			pass.folder = path.Join(pass.folder, fmt.Sprint("run-", number))
		}
		pass.onSpec = func(spec report.Spec) {
			// With further passes to come, no result is final.
			if count == 1 {
				p.announce(ctx, spec)
			}
		}
		err := pass.run(ctx)
		p.tally.add(pass.specs, pass.machineAtFault)
		failed := slices.DeleteFunc(p.tally.results(), func(spec report.Spec) bool { return spec.State != report.SpecFailed })
		if err != nil || ctx.Err() != nil || number == count || p.options.Retries > 0 && len(failed) == 0 {
			return err
		}
		if p.options.Retries == 0 {
			progress.Note(ctx, "run %d of %d; specs that have failed so far: %d", number+1, count, len(failed))
			continue
		}
		progress.Note(ctx, "retry %d of %d; specs that failed: %d", number, count-1, len(failed))
		focus = nil
		for _, name := range p.needed(ctx, append(failed, p.leftOut(ctx, failed)...)...) {
			focus = append(focus, FocusOn(p.name, name))
		}
		if focus == nil {
			focus = p.options.Focus
		}
	}
}

// announce completes a spec's final result, and passes it on unless that has been done.
func (p *passes) announce(ctx context.Context, spec report.Spec) report.Spec {
	spec = p.witness.scrub(spec)
	if len(p.options.Invocation) > 0 && (spec.State == report.SpecFailed || spec.State == report.SpecFlaky) {
		spec.Rerun = p.rerun(ctx, spec)
	}
	if !p.heard[spec.ID] && p.options.OnSpec != nil {
		p.options.OnSpec(spec)
	}
	p.heard[spec.ID] = true
	return spec
}

// rerun returns the command that runs a spec alone. In its focus, any text stands for a secret.
func (p *passes) rerun(ctx context.Context, spec report.Spec) string {
	var words []string
	for _, word := range p.options.Invocation {
		words = append(words, p.witness.secrets.Scrub(word))
	}
	words = append(words, p.name)
	for _, name := range p.needed(ctx, spec) {
		focus := FocusOn(p.name, p.witness.secrets.Scrub(name))
		words = append(words, "--focus", strings.ReplaceAll(focus, regexp.QuoteMeta(diagnose.Omitted), ".*"))
	}
	return shellescape.QuoteCommand(words)
}

// leftOut returns the specs that Ginkgo may have skipped because of a failure in their container.
func (p *passes) leftOut(ctx context.Context, failed []report.Spec) (skipped []report.Spec) {
	for _, spec := range failed {
		group, _ := p.groupOf(ctx, spec)
		for _, other := range group {
			if sum := p.tally.specs[other.ID]; sum == nil || sum.runs == 0 {
				skipped = append(skipped, other)
			}
		}
	}
	return skipped
}

// groupOf returns the specs that must run with one, and its place among them. It returns none for
// a spec that cannot be selected: a command's, or one that stands for the whole suite.
func (p *passes) groupOf(ctx context.Context, spec report.Spec) ([]report.Spec, int) {
	if p.groups == nil {
		// Without the list, the whole suite is the answer.
		p.groups, _ = ListGroups(ctx, p.env.Workspace, Options{Suites: []string{p.name}, Focus: p.options.Focus, LabelFilter: p.options.LabelFilter})
	}
	for _, group := range p.groups {
		if i := slices.IndexFunc(group, func(other report.Spec) bool { return other.ID == spec.ID }); i >= 0 {
			return group, i
		}
	}
	return nil, 0
}

// needed names specs, with those before them in an Ordered container. It returns nil if that
// takes the whole suite.
func (p *passes) needed(ctx context.Context, specs ...report.Spec) (names []string) {
	for _, spec := range specs {
		group, place := p.groupOf(ctx, spec)
		if group == nil {
			return nil
		}
		for _, member := range group[:place+1] {
			names = append(names, member.Name)
		}
	}
	return names
}

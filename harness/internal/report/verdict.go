package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const underStrict = " (failing under --strict)"

// PartialNote describes a run under --failed.
const PartialNote = "partial: only what failed last time"

// Verdict returns the outcome in one line, such as
// "PASSED: 12 passed, 2 known gaps; 1 known gap closed; with 3 stand-ins".
func (r *Report) Verdict() string {
	var counts []string
	states, pending := map[SpecState]int{}, len(r.specsSkippedAs(SkipPending))
	for _, spec := range r.Specs {
		states[spec.State]++
	}
	states[SpecSkipped] -= pending
	for _, state := range []SpecState{SpecFailed, SpecPassed, SpecFlaky, SpecKnownGap, SpecSkipped} {
		n := states[state]
		if n <= 0 {
			continue
		}
		count := fmt.Sprintf("%d %s", n, state)
		if state == SpecKnownGap {
			count = Plural(n, "known gap")
		}
		if state != SpecFailed && r.fails(Spec{State: state}) {
			count += underStrict
		}
		counts = append(counts, count)
	}
	if pending > 0 {
		counts = append(counts, fmt.Sprintf("%d pending", pending))
	}
	if r.isIdle() {
		counts = []string{"nothing to run"}
	}
	line := strings.ToUpper(string(r.Result)) + ": " + cmp.Or(strings.Join(counts, ", "), "no specs ran")
	if closed := r.specsOfClosedGaps(); len(closed) > 0 {
		line += "; " + Plural(len(closed), "known gap") + " closed"
		if r.fails(closed[0]) {
			line += underStrict
		}
	}
	if r.Partial {
		line += "; " + PartialNote
	}
	if r.Debug {
		line += "; under --debug, which hides crashes"
	}
	if n := len(r.Substitutions); n > 0 {
		line += "; with " + Plural(n, "stand-in")
	}
	if n := len(slices.DeleteFunc(slices.Clone(r.Substitutions), func(s Substitution) bool { return !s.Unbuilt })); n > 0 {
		line += "; " + Plural(n, "Dockerfile") + " not built"
	}
	if names := r.neverRan(); len(names) > 0 && r.Result == Passed && r.Shard == nil {
		line += "; never ran: " + strings.Join(names, ", ")
	}
	if r.Shard != nil {
		line += "; " + r.Shard.String()
	} else if r.MergedShards > 0 {
		line += "; merged from " + Plural(r.MergedShards, "shard")
	}
	return line
}

// describeSubject says what was tested and for how long.
func (r *Report) describeSubject() string {
	var parts []string
	if name := strings.TrimSpace(r.Subject.Profile + " " + r.Subject.Version); name != "" {
		parts = append(parts, name)
	}
	if r.Subject.Commit != "" {
		parts = append(parts, fmt.Sprintf("commit %.12s", r.Subject.Commit))
	}
	if r.Subject.Dirty {
		parts = append(parts, "with uncommitted edits")
	}
	if r.Offline {
		parts = append(parts, "offline")
	}
	return strings.Join(append(parts, "in "+duration(r.Seconds)), ", ")
}

// Judge returns why the specs fail a run, or nil. A single run and merged shards go by the same
// rules, but one shard of several cannot tell that too little passed.
func (r *Report) Judge() error {
	var failed, excused, closed, stopped []string
	ran, passed := 0, 0
	for _, spec := range r.Specs {
		if spec.State != SpecSkipped {
			ran++
		}
		if spec.hasPassed() {
			passed++
		}
		switch {
		case spec.State == SpecFailed:
			failed = append(failed, spec.Title())
		case spec.State == SpecKnownGap, spec.State == SpecFlaky:
			excused = append(excused, spec.Title())
		case spec.ClosedGap != "":
			closed = append(closed, spec.ClosedGap+", in "+spec.Title())
		case spec.SkipReason == SkipStopped:
			stopped = append(stopped, spec.Title())
		}
	}
	switch {
	case len(failed) > 0:
		return fault.Change("%d of %d specs failed", len(failed), ran).WithEvidence(ShortList(failed))
	case len(stopped) > 0:
		return fault.Change("%s did not run, because earlier specs kept failing", Plural(len(stopped), "spec")).WithEvidence(ShortList(stopped))
	case r.Strict && len(excused) > 0:
		return fault.Change("%d of %d specs were known gaps or flaky, which --strict does not accept", len(excused), ran).WithEvidence(ShortList(excused))
	case r.Strict && len(closed) > 0:
		return fault.Change("a known gap no longer occurs, which --strict does not accept").WithEvidence(ShortList(closed)).
			WithFix("Narrow the known gap's versions, or remove it from the config. Otherwise it would hide the bug if that came back.")
	case r.shard().Count > 1:
		return nil
	case ran == 0:
		return fault.Change("no spec ran, so nothing was tested").WithEvidence(whyNot(r.Specs))
	case passed == 0:
		return fault.Change("no spec passed: all that ran were known gaps").WithEvidence(whyNot(r.Specs))
	}
	for _, suite := range r.suites() {
		supported := slices.DeleteFunc(suite.Specs, func(spec Spec) bool { return spec.SkipReason == SkipUnsupported })
		if slices.Contains(r.RequiredSuites, suite.Name) && len(supported) > 0 && !slices.ContainsFunc(supported, Spec.hasPassed) {
			return fault.Change("no spec of suite %s passed", suite.Name).WithEvidence(whyNot(supported)).
				WithFix("Provide what its specs need, or leave the suite out. If this version of the operator cannot run a spec, list the spec under unsupported in the config.")
		}
	}
	return r.judgeImages()
}

func (s Spec) hasPassed() bool { return s.State == SpecPassed || s.State == SpecFlaky }

// whyNot lists specs that did not pass, with their reasons.
func whyNot(specs []Spec) string {
	var lines []string
	for _, spec := range specs {
		reason, _, _ := strings.Cut(spec.Message, "\n")
		lines = append(lines, fmt.Sprintf("%s (%s%s)", spec.Title(), spec.State, prefixed(": ", reason)))
	}
	return ShortList(lines)
}

// neverRan names the images that hold code under test, and that no pod was seen to run.
func (r *Report) neverRan() (names []string) {
	for _, image := range r.Images {
		if image.UnderTest && !image.VerifiedRunning {
			names = append(names, image.Name)
		}
	}
	return names
}

// judgeImages fails a run in which none of a component's code ran. An image that only some specs
// use, beside one that did run, is only named in the verdict.
func (r *Report) judgeImages() error {
	var components []string
	names, ran := map[string][]string{}, map[string]bool{}
	for _, image := range r.Images {
		if name := image.Component; image.UnderTest && name != "" {
			components, names[name] = append(components, name), append(names[name], image.Name)
			ran[name] = ran[name] || image.VerifiedRunning
		}
	}
	for _, component := range components {
		if !ran[component] {
			return fault.Change("no pod ran %s, so the code of component %s was not tested", strings.Join(names[component], " or "), component).
				WithFix("Make a test start a pod with the image; for a CronJob, use kubectl create job --from. If only some suites use the image, list it under the component's optionalImages and under those suites' images.")
		}
	}
	return nil
}

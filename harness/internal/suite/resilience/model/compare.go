package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Assertion is a kind of finding, by the name that a known gap gives it.
type Assertion string

// The assertions.
const (
	Crash       Assertion = "crash"
	HotLoop     Assertion = "hot-loop"
	Finalizer   Assertion = "finalizer"
	Missing     Assertion = "missing"
	Doubled     Assertion = "doubled"
	LeftBehind  Assertion = "left-behind"
	StuckStatus Assertion = "stuck-status"
	Changed     Assertion = "changed"
	// Unsettled and Untested say nothing of the controller, only that the sample cannot be judged.
	Unsettled Assertion = "unsettled"
	Untested  Assertion = "untested"
)

// Finding is one thing that is wrong.
type Finding struct {
	Assertion Assertion
	Text      string
	// Follows says that another finding explains this one, as a missing child does a status.
	Follows bool
}

// Compare returns how a run's objects differ from those that the model has at the end of a stage.
// What is wrong with whole objects comes first.
func (m *Model) Compare(run *Run, stage Stage, objects []Object) []Finding {
	var whole, fields []Finding
	add := func(assertion Assertion, format string, args ...any) {
		whole = append(whole, Finding{Assertion: assertion, Text: fmt.Sprintf(format, args...)})
	}
	state, learned := m.state(run, objects), m.ends[stage]
	keys := slices.Concat(slices.Collect(maps.Keys(state)), slices.Collect(maps.Keys(learned)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		got, want := cmp.Or(state[key], &entry{}), cmp.Or(learned[key], &expected{})
		switch {
		case max(got.role, want.role) == Touched:
			if got.count > 0 && want.count > 0 {
				fields = append(fields, want.differences(key, got)...)
			}
		case got.heldBy() != "" && want.heldBy() == "":
			add(Finalizer, "%s is never deleted: the finalizer %s stays", key, got.heldBy())
		case stage == Deleted:
			if got.count > want.count {
				add(LeftBehind, "%s is left behind after the sample is deleted%s", key, got.ownerHint())
			}
		case got.count == 0:
			add(Missing, "%s is missing", key)
		case got.count < want.count:
			add(Missing, "%s is missing: there are %d, not %d", key, got.count, want.count)
		case want.count == 0:
			add(Doubled, "%s exists, but does not after an undisturbed run", key)
		case got.count > want.count:
			add(Doubled, "%s is duplicated: there are %d, not %d", key, got.count, want.count)
		default:
			fields = append(fields, want.differences(key, got)...)
		}
	}
	if slices.ContainsFunc(whole, func(f Finding) bool { return f.Assertion == Finalizer }) {
		slices.SortStableFunc(whole, func(a, b Finding) int { return cmp.Compare(a.Assertion, b.Assertion) })
		for i := range whole {
			whole[i].Follows = whole[i].Assertion == LeftBehind
		}
	}
	for i := range fields {
		fields[i].Follows = len(whole) > 0
	}
	return append(whole, fields...)
}

// heldBy names the finalizers of an entry that is being deleted.
func (e *entry) heldBy() string {
	if e.fields[deletionPath] == "" {
		return ""
	}
	var names []string
	for path := range e.fields {
		if name, found := strings.CutPrefix(path, finalizersPath+"["); found {
			names = append(names, strings.TrimSuffix(name, "]"))
		}
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func (e *entry) ownerHint() string {
	if e.role != Child || e.fields.Mentions("metadata.ownerReferences[") {
		return ""
	}
	return "; it has no owner reference"
}

func (e *expected) differences(key string, got *entry) (found []Finding) {
	changes := e.fields.Changes(got.fields)
	for path := range e.varying {
		if delete(changes, path); got.fields.at(path) == unset {
			changes[path] = unset
		}
	}
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		is, was := changes[path], e.fields.at(path)
		if e.varying.Has(path) {
			was = "set"
		}
		optional := e.optional.Has(path) && (e.role != Sample || !isOutcome(path))
		// A condition that a controller adds when it meets an error may stay, once it is false.
		if was == unset && (optional || e.open.HasAny(ancestors(path)...) && !isOutcome(path) || isCondition(path) && is == "False") {
			continue
		}
		assertion := Changed
		if under(path, "status") {
			assertion = StuckStatus
		}
		found = append(found, Finding{Assertion: assertion, Text: fmt.Sprintf("%s: %s is %s, not %s", key, path, short(is), short(was))})
	}
	return found
}

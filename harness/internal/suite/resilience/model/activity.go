package model

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// mostChanges is how often one field may change and still count as progress. Beyond that it is a
// counter, or two writers fight over it.
const mostChanges = 12

// Progress tells a run that gets further from one that only turns. Its zero value has seen nothing.
type Progress struct {
	last    map[Ref]Fields
	changes map[string]int
}

// Observe reports whether the objects have got further since the last call.
func (p *Progress) Observe(objects []Object, ignore Patterns) (progressed bool) {
	if p.changes == nil {
		p.changes = map[string]int{}
	}
	note := func(ref Ref, path string) {
		key := ref.family() + " " + path
		p.changes[key]++
		progressed = progressed || p.changes[key] <= mostChanges
	}
	now := map[Ref]Fields{}
	for _, object := range objects {
		now[object.Ref] = object.Fields
		before, existed := p.last[object.Ref]
		if !existed {
			note(object.Ref, "")
			continue
		}
		for path, value := range before.Changes(object.Fields) {
			if withoutVolatile(value) != withoutVolatile(before.at(path)) && (ignore.Object(object.Ref) || !ignore.field(object.Ref, path)) {
				note(object.Ref, path)
			}
		}
	}
	for ref := range p.last {
		if _, stays := now[ref]; !stays {
			note(ref, "")
		}
	}
	p.last = now
	return progressed
}

const (
	// loopWrites to one object within the window make a hot loop.
	loopWrites = 8
	// All but one of the window's loopParts must have a write, which a retry with a growing delay does not manage.
	loopParts = 5
)

// FindHotLoop looks at the writes of a window that ends now, and in which nothing has progressed.
func FindHotLoop(run *Run, ignore Patterns, now time.Time, window time.Duration) []Finding {
	type counter struct {
		writes int
		parts  sets.Set[time.Duration]
		last   Write
	}
	counters := map[string]*counter{}
	for _, w := range run.Writes {
		age := now.Sub(w.At)
		if w.Refused || age < 0 || age >= window || ignore.write(w) {
			continue
		}
		if counters[w.family()] == nil {
			counters[w.family()] = &counter{parts: sets.New[time.Duration]()}
		}
		t := counters[w.family()]
		t.writes, t.last = t.writes+1, w
		t.parts.Insert(age * loopParts / window)
	}
	var found []Finding
	for _, key := range slices.Sorted(maps.Keys(counters)) {
		if t := counters[key]; t.writes >= loopWrites && len(t.parts) >= loopParts-1 {
			found = append(found, Finding{Assertion: HotLoop, Text: fmt.Sprintf("%d writes in %s make no progress, such as %s", t.writes, window, t.last.In(run.Namespace))})
		}
	}
	return found
}

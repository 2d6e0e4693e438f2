package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Part is a shard's report and the file that it came from.
type Part struct {
	File string
	*Report
}

// Merge joins the shards of one run, but for their coverage. Parts that don't add up to that run
// make the result Failed.
func Merge(parts []Part) *Report {
	merged := &Report{SchemaVersion: SchemaVersion, Result: Passed, Kubernetes: map[string]string{}}
	if len(parts) == 0 {
		merged.refuse("there is no report to merge", "", missingFix)
		return merged
	}
	parts = slices.SortedStableFunc(slices.Values(parts), func(a, b Part) int { return cmp.Compare(a.shard().Index, b.shard().Index) })
	// A shard that ended before it had a plan cannot say what the run was.
	base := parts[max(0, slices.IndexFunc(parts, func(p Part) bool { return p.shard().Split != "" }))]
	merged.Subject, merged.Offline, merged.Strict, merged.Install = base.Subject, base.Offline, base.Strict, base.Install
	merged.MergedShards = base.shard().Count

	files := map[int]string{}
	var added []Part
	for _, part := range parts {
		shard := part.shard()
		planned := shard.Split != "" || part.Result == Passed
		both := base.File + "\n" + part.File
		settings, difference := otherSettings(base, part)
		other, testedOther := identityConflict(added, part)
		switch {
		case planned && part.Subject != base.Subject:
			merged.refuse(fmt.Sprintf("%s tested different code", shard),
				fmt.Sprintf("%s: %s\n%s: %s", base.File, base.Subject.describe(), part.File, part.Subject.describe()), "Check out one commit on every machine.")
		case planned && shard.Count == merged.MergedShards && settings != "":
			merged.refuse(fmt.Sprintf("%s differs from %s in %s", shard, base.shard(), settings), difference, "Give every shard the same code, config and flags.")
		case shard.Count != merged.MergedShards || planned && shard.Split != base.shard().Split:
			merged.refuse(fmt.Sprintf("%s comes from a run that split the specs differently", shard), both, "Give every shard the same suites, flags and --durations file.")
		case files[shard.Index] != "":
			merged.refuse(fmt.Sprintf("%s was given twice", shard), files[shard.Index]+"\n"+part.File, "Merge one report of each shard.")
		case testedOther:
			merged.refuse(other.Cause, other.Evidence, other.Fix)
		default:
			files[shard.Index], added = part.File, append(added, part)
			merged.add(part)
		}
	}
	for index := 1; index <= merged.MergedShards; index++ {
		if !slices.ContainsFunc(parts, func(p Part) bool { return p.shard().Index == index }) {
			merged.refuse(fmt.Sprintf("%s is missing", Shard{Index: index, Count: merged.MergedShards}), "", missingFix)
		}
	}
	if merged.Result == Passed {
		if err := merged.Judge(); err != nil {
			merged.Result, merged.Diagnosis = Failed, append(merged.Diagnosis, DiagnosisOf(err))
		}
	}
	merged.Tunings = SortedTunings(merged.Tunings)
	merged.RequiredSuites = slices.Compact(slices.Sorted(slices.Values(merged.RequiredSuites)))
	explainsASpec, seen := merged.specDiagnoses(), map[Diagnosis]bool{}
	var ofSpecs, ofRun []Diagnosis
	for _, diagnosis := range merged.Diagnosis {
		switch {
		case seen[diagnosis]:
		case explainsASpec[diagnosis]:
			ofSpecs = append(ofSpecs, diagnosis)
		default:
			ofRun = append(ofRun, diagnosis)
		}
		seen[diagnosis] = true
	}
	merged.Diagnosis = append(ofSpecs, ofRun...)
	return merged
}

const missingFix = "Check that each shard's job ran, and that it uploads its artifacts whatever the outcome."

func (r *Report) refuse(cause, evidence, fix string) {
	r.Result = Failed
	r.Diagnosis = append(r.Diagnosis, Diagnosis{Cause: cause, Evidence: evidence, Fix: fix})
}

// resultsWorstFirst puts a failure of the change first, since no retry will mend it.
var resultsWorstFirst = []Result{Failed, Error, Interrupted, Passed}

func (r *Report) add(part Part) {
	shard := part.shard()
	if slices.Index(resultsWorstFirst, part.Result) < slices.Index(resultsWorstFirst, r.Result) {
		r.Result = part.Result
	}
	r.Seconds = max(r.Seconds, part.Seconds)
	r.Specs, r.Tunings = append(r.Specs, part.Specs...), append(r.Tunings, part.Tunings...)
	r.RequiredSuites = append(r.RequiredSuites, part.RequiredSuites...)
	maps.Copy(r.Kubernetes, part.Kubernetes)
	for _, stage := range part.Stages {
		stage.Name = fmt.Sprintf("shard-%d/%s", shard.Index, stage.Name)
		r.Stages = append(r.Stages, stage)
	}
	for _, substitution := range part.Substitutions {
		if !slices.Contains(r.Substitutions, substitution) {
			r.Substitutions = append(r.Substitutions, substitution)
		}
	}
	for _, image := range part.Images {
		if i := slices.IndexFunc(r.Images, func(other Image) bool { return other.Name == image.Name && other.ID == image.ID }); i >= 0 {
			r.Images[i].VerifiedRunning = r.Images[i].VerifiedRunning || image.VerifiedRunning
		} else {
			r.Images = append(r.Images, image)
		}
	}
	explainsASpec := part.specDiagnoses()
	for _, diagnosis := range part.Diagnosis {
		// A spec's diagnosis stays as the spec has it, and so is told once for all shards.
		if !explainsASpec[diagnosis] {
			diagnosis.Cause = fmt.Sprintf("%s: %s", shard, diagnosis.Cause)
		}
		r.Diagnosis = append(r.Diagnosis, diagnosis)
	}
	if part.Result == Interrupted {
		r.Diagnosis = append(r.Diagnosis, Diagnosis{Cause: fmt.Sprintf("%s was interrupted", shard)})
	}
	if wrong := part.unaccounted(); len(wrong) > 0 {
		r.Diagnosis = append(r.Diagnosis, Diagnosis{Cause: fmt.Sprintf("%s did not run each of its specs once", shard), Evidence: strings.Join(wrong, "\n")})
		// A shard that did not pass has said why, and keeps that blame.
		if part.Result == Passed {
			r.Result = Failed
		}
	}
}

// unaccounted lists the differences between what a shard was given and what it reported.
func (r *Report) unaccounted() (wrong []string) {
	if r.Shard == nil {
		return nil
	}
	times, byID := map[Assignment]int{}, map[string]Assignment{}
	for _, assigned := range r.Shard.Assigned {
		times[assigned], byID[SpecID(assigned.Suite, assigned.Name)] = 0, assigned
	}
	for _, spec := range r.Specs {
		// A spec keeps its ID when a secret in its name is masked.
		one, whole := cmp.Or(byID[spec.ID], Assignment{spec.Suite, spec.Name}), Assignment{Suite: spec.Suite}
		if _, ok := times[whole]; ok {
			times[whole] = 1
		} else if _, ok := times[one]; ok {
			times[one]++
		} else if slices.ContainsFunc(EnclosingTests(spec.Name), func(test string) bool { _, ok := times[Assignment{spec.Suite, test}]; return ok }) {
			continue
		} else if spec.State != SpecFailed && spec.State != SpecFlaky { // The runner adds failures that are about a whole suite.
			wrong = append(wrong, "not assigned to this shard: "+one.String())
		}
	}
	for _, assigned := range r.Shard.Assigned {
		if times[assigned] != 1 {
			wrong = append(wrong, fmt.Sprintf("ran %d times: %s", times[assigned], assigned))
		}
	}
	return wrong
}

// SortedTunings returns each tuning once, by component and object. Several clusters or shards may
// have made the same.
func SortedTunings(tunings []Tuning) []Tuning {
	return slices.Compact(slices.SortedFunc(slices.Values(tunings), func(a, b Tuning) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Change, b.Change))
	}))
}

// otherSettings names the settings in which a shard differs from another, and shows them.
func otherSettings(base, part Part) (names, evidence string) {
	theirs, its := base.shard().Settings, part.shard().Settings
	var differing, lines []string
	for _, name := range sets.List(sets.KeySet(theirs).Union(sets.KeySet(its))) {
		if theirs[name] != its[name] {
			differing = append(differing, name)
			lines = append(lines, fmt.Sprintf("%s: %s in %s, %s in %s", name, cmp.Or(theirs[name], "none"), base.File, cmp.Or(its[name], "none"), part.File))
		}
	}
	return strings.Join(differing, ", "), strings.Join(lines, "\n")
}

// identityConflict returns an image or a cluster that a shard has in common with earlier ones by name only.
// A shard has only those that its own specs need.
func identityConflict(earlier []Part, part Part) (found Diagnosis, ok bool) {
	for _, other := range earlier {
		for _, image := range part.Images {
			if i := slices.IndexFunc(other.Images, image.conflictsWith); i >= 0 {
				return Diagnosis{
					Cause:    fmt.Sprintf("%s tested a different build of image %s", part.shard(), image.Name),
					Evidence: fmt.Sprintf("%s: %s\n%s: %s", other.File, other.Images[i].describe(), part.File, image.describe()),
					Fix:      "Give every shard the same code, Go version, base images and --image flags.",
				}, true
			}
		}
		for _, cluster := range slices.Sorted(maps.Keys(part.Kubernetes)) {
			if theirs, has := other.Kubernetes[cluster]; has && theirs != part.Kubernetes[cluster] {
				return Diagnosis{
					Cause:    fmt.Sprintf("%s tested a different version of Kubernetes on cluster %s", part.shard(), cluster),
					Evidence: fmt.Sprintf("%s: %s\n%s: %s", other.File, theirs, part.File, part.Kubernetes[cluster]),
					Fix:      "Give every shard a cluster of the same version.",
				}, true
			}
		}
	}
	return Diagnosis{}, false
}

// conflictsWith says that two images of one name are neither the same nor built from the same.
func (i Image) conflictsWith(other Image) bool {
	return i.Name == other.Name && i.ID != other.ID && (i.Inputs == "" || i.Inputs != other.Inputs)
}

func (i Image) describe() string { return i.ID + prefixed(", built from inputs ", i.Inputs) }

func (s Subject) describe() string {
	text := strings.Join(strings.Fields(s.Profile+" "+s.Version+" "+s.Commit), " ")
	if s.Dirty {
		text += ", with uncommitted edits"
	}
	return text
}

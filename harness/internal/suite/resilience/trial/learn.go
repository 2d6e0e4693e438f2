package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
)

// learningRuns is how often a sample runs undisturbed.
const learningRuns = 3

// subject is a sample with what is known of it.
type subject struct {
	Sample
	settle time.Duration
	// relearned says that it has had its second chance to settle.
	relearned bool
	// own is the result of the undisturbed runs, and crashes are those that no case of it explains.
	own     Result
	crashes []model.Finding
	jobs    []*job

	// What follows comes from the first run. shared names an object that keeps two runs from being side by side.
	shared  string
	outside sets.Set[objectID]
	// fits says that its pods find a node, and endsBusy that one never gets ready.
	fits, endsBusy bool
	// finished says that it is a job that has ended, whose children need not come back.
	finished   bool
	leftBehind int

	// model is nil until it is learned, and if it cannot be.
	model *model.Model
	// controlled says that a run which waited longer has ended the same way.
	controlled bool
}

// learn runs each sample undisturbed, the first time alone, and plans its cases.
func (l *Lab) learn(ctx context.Context, subjects []*subject) error {
	runs := map[*subject][]*job{}
	var later []*job
	for _, s := range subjects {
		progress.Note(ctx, "learning how the controller handles %s", s.Name)
		*s = subject{Sample: s.Sample, settle: s.settle, relearned: s.relearned, crashes: s.crashes}
		first := &job{Case: Case{Fault: None}, subject: s}
		if err := l.runAll(ctx, []*job{first}); err != nil {
			return err
		}
		runs[s] = []*job{first}
		if s.noteFirst(first.last); !l.canLearnFrom(s, first.last) {
			continue
		}
		for range learningRuns - 1 {
			j := &job{Case: first.Case, subject: s}
			runs[s], later = append(runs[s], j), append(later, j)
		}
	}
	for {
		if err := l.runAll(ctx, later); err != nil {
			return err
		}
		if later = slices.DeleteFunc(later, func(j *job) bool { return !l.wasCrowded(j) }); len(later) == 0 {
			break
		}
		l.makeRoom(ctx, "some pods were unschedulable")
	}
	var again []*subject
	for _, s := range subjects {
		if unsettled := l.conclude(s, runs[s]); len(unsettled) > 0 && l.givesMoreTime(ctx, s, 0, unsettled) {
			again = append(again, s)
		}
	}
	if len(again) > 0 {
		return l.learn(ctx, again)
	}
	return nil
}

func (s *subject) noteFirst(first Outcome) {
	s.fits, s.endsBusy, s.outside = !first.crowded, first.endedBusy, first.outside
	if first.run != nil {
		s.shared, s.finished = first.run.Shared(), first.podsEnded && first.run.HasFinished()
	}
	for _, finding := range first.Findings {
		s.leftBehind += count(finding.Assertion == model.LeftBehind)
	}
}

// canLearnFrom says that an undisturbed run has reached both ends, even if it left something behind.
func (l *Lab) canLearnFrom(s *subject, o Outcome) bool {
	loops := slices.DeleteFunc(slices.Clone(o.Findings), func(f model.Finding) bool { return f.Assertion != model.HotLoop })
	if len(loops) > 0 {
		return l.Excuses(s.Name, Case{Fault: None}, loops) && !has(o.Findings, model.Crash, model.Finalizer, model.Untested)
	}
	return !o.restless && !has(o.Findings, model.Crash, model.Finalizer, model.Untested)
}

// conclude judges the undisturbed runs, and returns how they disagree.
func (l *Lab) conclude(s *subject, jobs []*job) (unsettled []string) {
	s.own = Result{Sample: s.Name, Case: jobs[0].Case, Outcome: jobs[0].last, State: report.SpecPassed}
	var runs []*model.Run
	for _, j := range slices.Backward(jobs) {
		if len(j.last.Findings) > 0 {
			s.own.State = report.SpecFailed
			// A known gap must not take the place of another run's finding.
			if len(s.own.Findings) == 0 || !l.Excuses(s.Name, j.Case, j.last.Findings) {
				s.own.Outcome = j.last
			}
		}
		if l.canLearnFrom(s, j.last) {
			runs = append(runs, j.last.run)
		} else if len(j.last.Findings) == 0 {
			s.unsettle([]string{fmt.Sprintf("its objects still change after %s", l.Limit)})
		}
	}
	if len(runs) < learningRuns {
		return nil
	}
	learned := model.Learn(runs, l.Ignore)
	if len(learned.Unsettled) > 0 {
		return learned.Unsettled
	}
	s.model = learned
	points, aliases := learned.Points()
	children := learned.Children(l.NotRecreated)
	named := sets.New[string]()
	plan := func(c Case, isAlias bool) {
		if !named.Has(c.String()) && l.Selects(s.Name, c, isAlias) {
			named.Insert(c.String())
			s.jobs = append(s.jobs, &job{Case: c, subject: s, result: Result{Sample: s.Name, Case: c}})
		}
	}
	for i, point := range slices.Concat(points, aliases) {
		plan(Case{Refuse, point}, i >= len(points))
		plan(Case{Kill, point}, i >= len(points))
	}
	for _, child := range children {
		plan(Case{DeleteChild, model.Point{Object: child}}, false)
	}
	plan(Case{Fault: DeleteWhileDown}, false)
	plan(Case{Fault: Touch}, false)
	s.own.Note = fmt.Sprintf("%d undisturbed runs agree on %s.", len(runs), report.Plural(len(points), "distinct write"))
	if s.finished {
		s.own.Note += " The sample runs to completion, so a deleted child need not be recreated."
	}
	if s.shared != "" {
		s.own.Note += " Its cases run one at a time, since each writes " + s.shared + "."
	}
	return nil
}

// givesMoreTime says that a sample is to be learned again, since its runs may only have been cut
// short. If that has been tried, the sample fails as one that cannot be judged.
func (l *Lab) givesMoreTime(ctx context.Context, s *subject, pause time.Duration, unsettled []string) bool {
	if s.relearned {
		s.unsettle(unsettled)
		return false
	}
	s.relearned, s.settle = true, max(3*s.settle, pause+s.settle)
	progress.Note(ctx, "undisturbed runs of %s end differently (%s); giving them %s to settle", s.Name, unsettled[0], s.settle.Round(time.Second))
	return true
}

func (s *subject) unsettle(how []string) {
	s.own.State, s.model, s.jobs = report.SpecFailed, nil, nil
	for _, text := range how {
		s.own.Findings = append(s.own.Findings, model.Finding{Assertion: model.Unsettled, Text: text})
	}
}

// wasCrowded says that a try tells nothing, since those beside it had taken the room that its pods needed.
func (l *Lab) wasCrowded(j *job) bool {
	return j.last.crowded && j.subject.fits && j.subject.shared == "" && l.Parallel > 1
}

func (l *Lab) makeRoom(ctx context.Context, why string) {
	l.Parallel = max(l.Parallel/4, 1)
	progress.Note(ctx, "%s; continuing with %d cases at a time", why, l.Parallel)
}

package trial

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
)

const (
	// agreeing tries decide a case once one has had a finding.
	agreeing = 2
	// mostMisfires is how often a case is tried whose fault does not fire.
	mostMisfires = 3
)

// Open prepares the lab for Admit. It must last until CleanUp has returned.
func (l *Lab) Open(ctx context.Context) (closeLab func(), err error) {
	client, err := dynamic.NewForConfig(l.Client.REST)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	l.objects = &objectCache{ctx: ctx, client: client, informers: map[schema.GroupResource]cache.SharedIndexInformer{}}
	l.created = sets.New[schema.GroupResource]()
	for _, resource := range workloads {
		l.objects.watch(resource)
	}
	return cancel, nil
}

// Explore learns the samples and runs their cases. Each sample's own result comes before those of
// its cases. After an error, some have no state.
func (l *Lab) Explore(ctx context.Context, samples []Sample) ([]Result, error) {
	var subjects []*subject
	for _, sample := range samples {
		subjects = append(subjects, &subject{Sample: sample, settle: l.Settle})
	}
	err := l.learn(ctx, subjects)
	for err == nil {
		var open []*job
		for _, s := range subjects {
			open = append(open, s.openJobs()...)
		}
		if len(open) == 0 {
			break
		}
		err = l.round(ctx, open)
	}
	var results []Result
	anyLearned := slices.ContainsFunc(subjects, func(s *subject) bool { return s.model != nil })
	for _, s := range subjects {
		results = append(results, s.ownResult(anyLearned))
		for _, j := range s.jobs {
			results = append(results, j.result)
		}
	}
	return results, err
}

// openJobs returns those that are not judged yet. If one has ended otherwise than was learned, a
// control comes with them, to show that an undisturbed run does not.
func (s *subject) openJobs() (open []*job) {
	var needsControl bool
	for _, j := range s.jobs {
		if j.result.State == "" {
			open, needsControl = append(open, j), needsControl || differs(j.last.Findings)
		}
	}
	if needsControl && !s.controlled {
		open = append(open, &job{Case: Case{Fault: None}, subject: s, control: true})
	}
	return open
}

func differs(findings []model.Finding) bool {
	return has(findings, model.Missing, model.Doubled, model.StuckStatus, model.Changed)
}

// round tries each job once.
func (l *Lab) round(ctx context.Context, jobs []*job) error {
	if slices.ContainsFunc(jobs, func(j *job) bool { return j.result.Tries+j.misfires > 0 }) {
		progress.Note(ctx, "trying %s again", report.Plural(len(jobs), "case"))
	} else {
		progress.Note(ctx, "trying %s", report.Plural(len(jobs), "case"))
	}
	err := l.runAll(ctx, jobs)
	var crowded, lagged bool
	var again []*subject
	for _, j := range jobs {
		if !j.isFresh {
			continue
		}
		j.isFresh = false
		switch s := j.subject; {
		case l.wasCrowded(j):
			crowded = true
		case !j.control:
			l.judge(j)
			lagged = lagged || j.last.lagged() && l.Parallel > 1 && j.subject.shared == ""
		case differs(j.last.Findings):
			var how []string
			for _, finding := range j.last.Findings {
				how = append(how, "in a further run, "+finding.Text)
			}
			if l.givesMoreTime(ctx, s, j.last.longestPause, how) {
				again = append(again, s)
			}
		default:
			s.controlled = true
			if has(j.last.Findings, model.Crash) {
				s.crashes = append(s.crashes, j.last.Findings[0])
			}
		}
	}
	if crowded {
		l.makeRoom(ctx, "some pods were unschedulable")
	} else if lagged {
		l.makeRoom(ctx, "the controller has not kept up")
	}
	if len(again) > 0 && err == nil {
		return l.learn(ctx, again)
	}
	return err
}

// judge counts a job's last try, and gives it a state if that is enough.
func (l *Lab) judge(j *job) {
	r, last := &j.result, j.last
	took := r.Took + last.Took
	defer func() { r.Took = took }()
	if r.FailedTries == 0 && !last.lagged() {
		r.Outcome = last
	}
	switch {
	case last.lagged():
		if j.misfires++; j.misfires == mostMisfires {
			r.Outcome, r.State = last, report.SpecFailed
			r.Findings = nil
			for _, finding := range last.Findings {
				r.Findings = append(r.Findings, model.Finding{Assertion: model.Unsettled, Text: "before the fault, " + finding.Text})
			}
		}
	case len(last.Findings) > 0:
		r.Outcome, r.Tries, r.FailedTries = last, r.Tries+1, r.FailedTries+1
		// A crash is a fact, and no comparison that might be mistaken.
		if r.FailedTries == agreeing || has(last.Findings, model.Crash) || l.Excuses(r.Sample, j.Case, last.Findings) {
			r.State = report.SpecFailed
		}
	case last.Disturbance == "":
		if j.misfires++; j.misfires < mostMisfires && last.whyNotFired == "" {
			return
		}
		r.State, r.Note = report.SpecSkipped, fmt.Sprintf("not tested: the controller did not make this write in %d tries", j.misfires)
		if last.whyNotFired != "" {
			r.Note = "not tested: " + last.whyNotFired
		}
		// Nothing has shown the one finding to be wrong.
		if r.FailedTries > j.passes {
			r.State, r.Note = report.SpecFailed, ""
		} else if r.FailedTries > 0 {
			r.State, r.Note = report.SpecFlaky, ""
		}
	default:
		if r.Tries, j.passes = r.Tries+1, j.passes+1; r.FailedTries == 0 {
			r.State = report.SpecPassed
		} else if j.passes == agreeing {
			r.State = report.SpecFlaky
		}
	}
}

func (s *subject) ownResult(anyLearned bool) Result {
	own := s.own
	own.Sample, own.Case = s.Name, Case{Fault: None}
	passive := len(own.Findings) == 1 && own.Findings[0].Text == noWrites
	switch {
	case len(s.crashes) > 0:
		own.State, own.Findings = report.SpecFailed, slices.Concat(s.crashes, own.Findings)
	// Some kinds only hold settings for others.
	case passive && anyLearned:
		own.State, own.Findings, own.Note = report.SpecSkipped, nil, "not tested: "+noWrites
	case s.skipsAll(Faults...):
		own.State, own.Findings = report.SpecFailed, append(own.Findings, model.Finding{Assertion: model.Untested, Text: "no fault could be injected for this sample"})
	// The other faults fire whatever the controller writes.
	case s.skipsAll(Refuse, Kill):
		own.State, own.Findings = report.SpecFailed, append(own.Findings, model.Finding{Assertion: model.Untested, Text: "the controller repeated none of the writes that the suite planned to disturb"})
	}
	return own
}

// skipsAll says that there are cases with these faults, and that none has fired.
func (s *subject) skipsAll(faults ...Fault) bool {
	jobs := slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return !slices.Contains(faults, j.Fault) })
	return len(jobs) > 0 && !slices.ContainsFunc(jobs, func(j *job) bool { return j.result.State != report.SpecSkipped })
}

package diagnose

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A cluster that takes longer than slowAnswer to show a scope is overloaded, and its silence means nothing.
	slowAnswer = 3 * time.Second
	// checksPerIdle is how often a scope is read in the time that it may be idle.
	checksPerIdle = 5
	// workloadLines and controllerLines are how much of each log a check reads.
	workloadLines, controllerLines = 50, 500
)

// bookkeeping matches the name of a field that changes with each try.
var bookkeeping = regexp.MustCompile(`(?i)retry|retries|attempt|generation$|resourceVersion$`)

// Progress finds out when nothing in a wait's scopes has progressed for a time. Progress is an object in
// a state that it has not had before, a new event, a log line that says something new, or a container
// that uses the processor or more memory. Whatever cannot be read counts as progress.
type Progress struct {
	idle, limit time.Duration
	// changed is when an object, event or log last showed something new.
	checked, changed time.Time
	next             time.Time

	seed    maphash.Seed
	seen    map[uint64]bool
	present sets.Set[types.UID]
	usage   usage
	// logged is the time of the last line that was read, by container.
	logged map[string]time.Time
}

// NewProgress starts the clock for a wait that may be idle for one time, and ends after the other anyway.
func NewProgress(idle, limit time.Duration) *Progress {
	now := time.Now()
	return &Progress{
		idle: idle, limit: limit, checked: now, changed: now, next: now.Add(idle / checksPerIdle),
		seed: maphash.MakeSeed(), seen: map[uint64]bool{}, logged: map[string]time.Time{},
		usage: usage{counters: map[string]*counter{}, readHost: readHostTimes},
	}
}

// Due says that it is time to call Stalled. A short wait never gets that far, and so costs nothing.
func (p *Progress) Due() bool { return !time.Now().Before(p.next) }

// Stalled reads the scopes, and returns how long they have been idle if that is too long, or else 0.
func (p *Progress) Stalled(ctx context.Context, scopes ...Scope) time.Duration {
	// A check that comes late shows that this machine is overloaded, or has been asleep.
	if time.Since(p.next) > slowAnswer {
		p.changed = time.Now()
	}
	var delay time.Duration
	var running []container
	present := sets.New[types.UID]()
	for _, s := range scopes {
		began := time.Now()
		now, err := s.snapshot(ctx)
		var allowed allowance
		if err == nil {
			p.noteObjects(now, present)
			err = p.noteLogs(ctx, s, now)
		}
		if err == nil {
			allowed, err = s.allowance(ctx, now, p.limit)
		}
		if err == nil {
			err = p.noteUsage(ctx, s, runningIn(now.pods), allowed.nodes)
		}
		if err != nil || allowed.unlimited || time.Since(began) > slowAnswer {
			p.changed = time.Now()
		}
		delay, running = max(delay, allowed.delay), append(running, runningIn(now.pods)...)
	}
	for uid := range p.present.Difference(present) {
		p.note("gone "+string(uid), time.Now())
	}
	p.present, p.checked = present, time.Now()

	since := latest(p.changed, p.usage.worked)
	deadline := since.Add(p.idle + delay)
	// Past the deadline, all that is missing is the kubelet's next measurement.
	p.next = p.checked.Add(min(p.idle/checksPerIdle, max(deadline.Sub(p.checked), p.idle/checksPerIdle/2)))
	if p.checked.Before(deadline) || !p.usage.idleUntil(deadline, running) {
		return 0
	}
	return p.checked.Sub(since)
}

// note counts something as progress the first time that it is seen.
func (p *Progress) note(state string, at time.Time) {
	if key := maphash.String(p.seed, state); !p.seen[key] {
		p.seen[key], p.changed = true, latest(p.changed, p.sinceLastCheck(at))
	}
}

// sinceLastCheck corrects the time of something that the last check did not see. The cluster's clock may be off.
func (p *Progress) sinceLastCheck(at time.Time) time.Time {
	if now := time.Now(); at.After(now) {
		return now
	}
	return latest(at, p.checked)
}

func (p *Progress) noteObjects(now snapshot, present sets.Set[types.UID]) {
	objects := slices.Concat(now.objects, now.subjects)
	for _, pod := range slices.Concat(now.pods, now.controllers) {
		objects = append(objects, pod)
	}
	for _, object := range objects {
		present.Insert(object.GetUID())
		written := object.GetCreationTimestamp().Time
		for _, entry := range object.GetManagedFields() {
			if entry.Time != nil {
				written = latest(written, entry.Time.Time)
			}
		}
		p.note(fingerprint(object), written)
	}
	for _, event := range now.events {
		p.note(fmt.Sprint(event.InvolvedObject.UID, event.Reason, withoutVolatile(event.Message)), lastSeen(event))
	}
}

func (p *Progress) noteLogs(ctx context.Context, s Scope, now snapshot) error {
	read := func(containers []container, lines int64, counts func(string) bool) error {
		for _, c := range containers {
			options, key := corev1.PodLogOptions{Timestamps: true, TailLines: &lines}, string(c.pod.UID)+"/"+c.status.Name
			if last, known := p.logged[key]; known {
				// Lines of standard output and of standard error are not quite in order.
				options.SinceTime = &metav1.Time{Time: last.Add(-time.Second)}
			}
			log, err := c.readLog(ctx, s.Client, options)
			if err != nil {
				return err
			}
			for line := range strings.Lines(log) {
				at, text, ok := splitStamp(line)
				if ok {
					p.logged[key] = at
				}
				if ok && counts(text) {
					p.note(c.String()+withoutVolatile(text), at)
				}
			}
		}
		return nil
	}
	if err := read(runningIn(now.pods), workloadLines, func(string) bool { return true }); err != nil {
		return err
	}
	return read(runningIn(now.controllers), controllerLines, func(line string) bool { return s.mentionsTest(line) && !isError(line) })
}

// fingerprint is the same for two versions of an object that differ only in times and counts of tries.
func fingerprint(object client.Object) string {
	var text strings.Builder
	var write func(value any)
	write = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if key != "managedFields" && !bookkeeping.MatchString(key) {
					text.WriteString(key + ":")
					write(value[key])
				}
			}
		case []any:
			for _, item := range value {
				write(item)
			}
		case string:
			text.WriteString(withoutVolatile(value) + ",")
		default:
			fmt.Fprint(&text, value, ",")
		}
	}
	write(fieldsOf(object))
	return string(object.GetUID()) + text.String()
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

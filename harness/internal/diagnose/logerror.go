package diagnose

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

var (
	// recoveredPanic matches the error that controller-runtime makes of a panic in Reconcile.
	recoveredPanic = regexp.MustCompile(`panic: (.*?) \[recovered\]`)
	// unescape undoes the quoting of structured logs.
	unescape = strings.NewReplacer(`\"`, `"`, `\n`, "\n", `\t`, "\t")
)

// logError is an error of a known class that a running container has logged, and how often.
type logError struct {
	errorClass
	recurrence
	from container
	// line is the latest whole entry, and summary its message and error.
	line, summary string
	// trace is the log's entry with the stack of a panic.
	trace string
}

// errorClass has one of its fields set.
type errorClass struct {
	denial         denial
	panic, webhook string
}

// logErrorsIn reads a log whose lines start with their time. Only lines that are relevant count.
func logErrorsIn(log string, from container, relevant func(errorClass, string) bool) []*logError {
	var found []*logError
	var trace string
	for line := range strings.Lines(log) {
		at, entry, ok := splitStamp(line)
		if !ok {
			continue
		}
		text := strings.TrimSpace(unescape.Replace(entry))
		if strings.Contains(text, "Observed a panic") {
			trace = text
		}
		class := classify(text)
		if class == (errorClass{}) || !relevant(class, text) {
			continue
		}
		i := slices.IndexFunc(found, func(c *logError) bool { return c.errorClass == class })
		if i < 0 {
			i, found = len(found), append(found, &logError{errorClass: class, from: from})
		}
		c := found[i]
		c.add(at)
		c.line, c.summary, c.trace = text, summarizeLine(entry), trace
	}
	return found
}

func classify(line string) errorClass {
	if panicked := recoveredPanic.FindStringSubmatch(line); panicked != nil {
		return errorClass{panic: panicked[1]}
	}
	if denied, ok := parseDenial(line); ok {
		return errorClass{denial: denied}
	}
	if failed := failedWebhook.FindStringSubmatch(line); failed != nil {
		return errorClass{webhook: failed[1]}
	}
	return errorClass{}
}

// recurrence is how often, and when, something was logged.
type recurrence struct {
	count       int
	first, last time.Time
}

func (r *recurrence) add(at time.Time) {
	if r.count == 0 {
		r.first = at
	}
	r.count, r.last = r.count+1, at
}

// isOngoing says that it is old and still recurs. A controller doubles its delay after each
// failure, so the latest one lies in the second half of the time since the first.
func (r *recurrence) isOngoing(now time.Time, gracePeriod time.Duration) bool {
	age := now.Sub(r.first)
	return r.count >= 3 && age >= gracePeriod && r.last.Sub(r.first) >= age/3
}

// blocks says that a controller cannot do its work in spite of the log error. It lists again if it
// may not watch, and events are a courtesy. A webhook may be back in a moment.
func (c *logError) blocks() bool {
	return c.panic != "" || c.denial.verb != "" && c.denial.verb != "watch" && c.denial.resource != "events"
}

// fault returns nil for a denial that has been lifted since.
func (c *logError) fault(ctx context.Context, cluster *kube.Client) *fault.Error {
	switch {
	case c.panic != "":
		return fault.Change("%s panics while it reconciles: %s", c.from, c.panic).
			WithEvidence(firstLines(c.trace+"\n"+c.line, panicLines)).WithFix("In the stack trace, start at the first frame that is in the operator's code.")
	case c.webhook != "":
		return Webhook(ctx, cluster, c.line)
	case c.denial.stillApplies(ctx, cluster):
		return c.denial.fault().WithEvidence(c.summary)
	}
	return nil
}

// logErrorsOf returns what the running containers of pods have logged since a time.
func logErrorsOf(ctx context.Context, cluster *kube.Client, pods []*corev1.Pod, since time.Time, relevant func(errorClass, string) bool) (all []*logError) {
	for _, c := range runningIn(pods) {
		if c.pod.DeletionTimestamp != nil {
			continue
		}
		if log, err := c.readLog(ctx, cluster, corev1.PodLogOptions{Timestamps: true, SinceTime: &metav1.Time{Time: since}, TailLines: new(int64(searchedLines))}); err == nil {
			all = append(all, logErrorsIn(log, c, relevant)...)
		}
	}
	return all
}

// Stuck returns a fault if a controller that runs has been denied the same right, or has had the
// same panic, for the grace period since the given time.
func Stuck(ctx context.Context, cluster *kube.Client, pods []*corev1.Pod, since time.Time) *fault.Error {
	return stuck(ctx, cluster, pods, since, func(errorClass, string) bool { return true })
}

func stuck(ctx context.Context, cluster *kube.Client, pods []*corev1.Pod, since time.Time, relevant func(errorClass, string) bool) *fault.Error {
	if time.Since(since) < GracePeriod(ctx) {
		return nil
	}
	return firstOf(logErrorsOf(ctx, cluster, pods, since, relevant), func(c *logError) *fault.Error {
		if !c.blocks() || !c.isOngoing(time.Now(), GracePeriod(ctx)) {
			return nil
		}
		return c.fault(ctx, cluster)
	})
}

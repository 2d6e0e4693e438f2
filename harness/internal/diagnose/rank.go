package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

const (
	// A Job waits this long before it replaces a failed pod, and twice as long each further time.
	firstBackOff, longestBackOff = 10 * time.Second, 10 * time.Minute
	tracebackStart               = "Traceback (most recent call last):"
	tracebackLines               = 40
	// killedCode is the exit code after SIGKILL.
	killedCode = 137
	// firstSignalCode is the lowest exit code that stands for a signal.
	firstSignalCode = 129
)

// chained matches the line with which Python joins two tracebacks.
var chained = regexp.MustCompile(`^(During handling of the above exception|The above exception was the direct cause)`)

// failure is a container of a job that has ended badly.
type failure struct {
	container
	exit *corev1.ContainerStateTerminated
}

// failures returns the earliest first. Later ones are most often its consequences.
func failures(pods []*corev1.Pod) (found []failure) {
	for _, pod := range pods {
		if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		for _, subject := range containersOf(pod) {
			if exit := subject.lastExit(); exit != nil && exit.ExitCode != 0 && !subject.isSidecar() {
				found = append(found, failure{subject, exit})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b failure) int { return a.exit.FinishedAt.Compare(b.exit.FinishedAt.Time) })
	return found
}

// arePeers says that two pods belong to one job: they share an owner, or a domain to find each other in.
func arePeers(a, b *corev1.Pod) bool {
	ownerA, ownerB := metav1.GetControllerOfNoCopy(a), metav1.GetControllerOfNoCopy(b)
	return a.UID != b.UID && a.Namespace == b.Namespace &&
		(a.Spec.Subdomain != "" && a.Spec.Subdomain == b.Spec.Subdomain || ownerA != nil && ownerB != nil && ownerA.UID == ownerB.UID)
}

// waiting names the peers that still run, and says whether any came after the failure, to replace it.
func (f failure) waiting(pods []*corev1.Pod) (names []string, replaced bool) {
	for _, pod := range pods {
		if !arePeers(f.pod, pod) {
			continue
		}
		replaced = replaced || !pod.CreationTimestamp.Before(&f.exit.FinishedAt)
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names, replaced
}

// hangs says that the failure is for good, and that its peers go on waiting all the same.
func (f failure) hangs(pods []*corev1.Pod, now time.Time, gracePeriod time.Duration) bool {
	names, replaced := f.waiting(pods)
	if f.pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		return len(names) > 0 && f.status.RestartCount >= 3
	}
	return len(names) > 0 && !replaced && now.Sub(f.exit.FinishedAt.Time) >= f.backOff(pods)+gracePeriod
}

// backOff is how long a Job would wait before it replaced the pod.
func (f failure) backOff(pods []*corev1.Pod) time.Duration {
	backOff := firstBackOff
	for _, pod := range pods {
		if arePeers(f.pod, pod) && pod.Status.Phase == corev1.PodFailed {
			backOff = min(2*backOff, longestBackOff)
		}
	}
	return backOff
}

// fault returns nil for a plain exit with no traceback and no peer that waits, which a test may have meant.
func (f failure) fault(ctx context.Context, c *kube.Client, pods []*corev1.Pod) *fault.Error {
	if f.exit.Reason == "StartError" {
		return f.didNotStart(f.exit.Message)
	}
	log := f.log(ctx, c)
	evidence, _ := traceback(log)
	if killed := f.unexplainedKill(); killed != nil && evidence == "" {
		return killed.WithEvidence(fmt.Sprintf("exit code %d\n%s", f.exit.ExitCode, lastLines(log, tailLines)))
	}
	names, _ := f.waiting(pods)
	if evidence == "" && len(names) == 0 {
		return nil
	}
	detail := ""
	if len(names) > 0 {
		detail = " while " + strings.Join(names[:min(len(names), 3)], ", ") + " kept running"
	}
	evidence = cmp.Or(evidence, lastLines(log, tailLines))
	if said := exitMessage(log); said != "" {
		detail += ": " + said
	}
	if settings := f.rendezvous(); settings != "" {
		evidence = settings + "\n" + evidence
	}
	return fault.Change("%s failed with exit code %d%s", f.container, f.exit.ExitCode, detail).WithEvidence(evidence).
		WithFix("Start with this pod. It failed first, and any other rank could only wait for it.")
}

// unexplainedKill stands in for the reason OOMKilled, which containerd sometimes fails to give.
func (f failure) unexplainedKill() *fault.Error {
	limit, limited := f.spec().Resources.Limits[corev1.ResourceMemory]
	if !limited || f.exit.ExitCode != killedCode || f.pod.Status.Reason != "" {
		return nil
	}
	return fault.Change("%s was killed, probably at its memory limit of %s", f.container, &limit).
		WithFix("Unless its events show a failed probe, raise resources.limits.memory, or find out why the container uses more memory.")
}

// traceback returns the first Python traceback in a log, with those chained to it, and the last
// exception. A launcher prints its own afterwards, and may start each line of a rank's with a prefix
// such as "[rank1]: ".
func traceback(log string) (text, exception string) {
	lines := strings.Split(log, "\n")
	start := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, tracebackStart) })
	if start < 0 {
		return "", ""
	}
	prefix, _, _ := strings.Cut(lines[start], tracebackStart)
	end, inFrames := start, false
	for i := start; i < len(lines); i++ {
		line := strings.TrimPrefix(lines[i], prefix)
		switch {
		case strings.TrimSpace(line) == "" || line == strings.TrimSpace(prefix):
		case chained.MatchString(line):
			inFrames = true
		case line == tracebackStart:
			if i > start && !inFrames {
				return lastLines(strings.Join(lines[start:end], "\n"), tracebackLines), exception
			}
			inFrames = true
		case inFrames && !strings.HasPrefix(line, " "):
			exception, end, inFrames = strings.TrimSpace(line), i+1, false
		case i == end && strings.HasSuffix(exception, ":"):
			// The exception's message starts on a line of its own.
			exception, end = exception+" "+strings.TrimSpace(line), i+1
		}
	}
	return lastLines(strings.Join(lines[start:end], "\n"), tracebackLines), exception
}

// exitMessage returns the line of a log that best says why its program ended.
func exitMessage(log string) string {
	if _, exception := traceback(log); exception != "" {
		return shorten(exception)
	}
	return summarizeLine(cmp.Or(goPanic.FindString(log), lastLines(log, 1)))
}

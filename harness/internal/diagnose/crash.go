package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

const (
	searchedLines = 2000
	panicLines    = 30
	tailLines     = 20
)

var (
	goPanic = regexp.MustCompile(`(?m)^(panic|fatal error): .*`)
	// startupRace matches what a sound program says when it starts before something that it needs.
	startupRace = regexp.MustCompile(`connection refused|i/o timeout|no such host|no route to host|` +
		`no matches for kind|\.(crt|key|pem): no such file|leader election lost`)
)

// crash reports a container that is down and will keep going down.
func (c container) crash(readLog func() string) *fault.Error {
	exit := c.lastExit()
	if isUnknown(exit) {
		return nil
	}
	if exit.Reason == "OOMKilled" {
		return c.outOfMemory().WithEvidence(lastLines(readLog(), tailLines))
	}
	// Whether a job's pod may fail, and how often, is for its job to say.
	if policy := c.pod.Spec.RestartPolicy; policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure {
		return nil
	}
	exits := c.status.RestartCount + 1
	if exit.ExitCode == 0 {
		// Some controllers exit after writing their certificates, to start again with them mounted.
		if exits < 3 || c.isInit() {
			return nil
		}
		return fault.Change("%s keeps exiting with code 0", c).WithEvidence(lastLines(readLog(), tailLines))
	}

	log := readLog()
	cause, evidence, certainAt := exit.Message, lastLines(log, tailLines), int32(2)
	if at := goPanic.FindStringIndex(log); at != nil {
		cause, evidence, certainAt = log[at[0]:at[1]], firstLines(log[at[0]:], panicLines), 1
	}
	if startupRace.MatchString(cause + lastLines(log, 3)) {
		certainAt = 4
	} else if before := c.status.LastTerminationState.Terminated; certainAt == 2 && before != nil && before.ExitCode == 0 {
		certainAt = 3
	}
	if exits < certainAt {
		return nil
	}
	if denied, ok := parseDenial(unescape.Replace(lastLines(log, 3))); ok {
		return denied.fault().WithEvidence(fmt.Sprintf("%s exits with code %d:\n%s", c, exit.ExitCode, evidence))
	}
	if cause = cmp.Or(firstLines(cause, 1), exitMessage(log)); cause != "" {
		cause = ": " + cause
	}
	return fault.Change("%s crashes with exit code %d%s", c, exit.ExitCode, cause).WithEvidence(evidence).
		WithFix("Fix the error in the container's log. The full log is in the artifacts folder.")
}

// isUnknown says that there is no exit, or that the node restarted under the container.
func isUnknown(exit *corev1.ContainerStateTerminated) bool {
	return exit == nil || exit.Reason == "Unknown" || exit.Reason == "ContainerStatusUnknown"
}

// lastExit returns how the container ended, or nil if it runs or never did.
func (c container) lastExit() *corev1.ContainerStateTerminated {
	if c.status.State.Waiting != nil {
		return c.status.LastTerminationState.Terminated
	}
	return c.status.State.Terminated
}

func (c container) outOfMemory() *fault.Error {
	if limit, limited := c.spec().Resources.Limits[corev1.ResourceMemory]; limited {
		return fault.Change("%s was killed at its memory limit of %s", c, &limit).
			WithFix("Raise resources.limits.memory, or find out why the container uses more memory.")
	}
	return fault.Machine("%s was killed because node %s ran out of memory", c, c.pod.Spec.NodeName).
		WithFix("Give Docker more memory.")
}

// log returns the end of the latest log that has anything in it. The container may have been
// restarted since its status was read, which makes the log that we want the previous one.
func (c container) log(ctx context.Context, cluster *kube.Client) string {
	waiting := c.status.State.Waiting != nil
	for _, previous := range []bool{waiting, !waiting} {
		log, err := c.readLog(ctx, cluster, corev1.PodLogOptions{Previous: previous, TailLines: new(int64(searchedLines))})
		// The kubelet reports a log that is gone in the body of a successful response.
		if err == nil && len(log) > 0 && !strings.HasPrefix(log, "unable to retrieve container logs") {
			return log
		}
	}
	return ""
}

func firstLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[:min(n, len(lines))], "\n")
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// panicLine matches what Go's runtime, controller-runtime, apimachinery, net/http and Rust log for a
// panic, and the frame that any stack has if it was printed while recovering.
var panicLine = regexp.MustCompile(`(?m)^panic: |panic: .* \[recovered\]|Observed a panic|http2?: panic serving|runtime/panic\.go:\d|thread '.*panicked at`)

// ShowsPanic reports whether a log shows a panic, be it recovered or not.
func ShowsPanic(log string) bool { return strings.Contains(log, "panic") && panicLine.MatchString(log) }

// HasCrashed reports whether a pod's containers have ever restarted or panicked. It returns false when in doubt.
func HasCrashed(ctx context.Context, cluster *kube.Client, pod *corev1.Pod) bool {
	return slices.ContainsFunc(containersOf(pod), func(c container) bool {
		if c.status.RestartCount > 0 {
			return true
		}
		log, err := c.readLog(ctx, cluster, corev1.PodLogOptions{})
		return err == nil && ShowsPanic(log)
	})
}

// Exit explains the last exit of a container that was meant to stay up, whether or not it runs again.
func Exit(ctx context.Context, cluster *kube.Client, pod *corev1.Pod, status corev1.ContainerStatus) *fault.Error {
	c := container{pod: pod, status: status}
	if status.State.Running != nil {
		c.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	}
	exit := c.lastExit()
	if isUnknown(exit) {
		return fault.Machine("%s ended for an unknown reason; its node may have restarted", c).WithFix("Check node %s.", pod.Spec.NodeName)
	}
	log := c.log(ctx, cluster)
	cause, evidence := exit.Message, lastLines(log, tailLines)
	at := goPanic.FindStringIndex(log)
	switch last := lastLines(log, 5); {
	case exit.Reason == "OOMKilled":
		return c.outOfMemory().WithEvidence(evidence)
	case at != nil:
		cause, evidence = log[at[0]:at[1]], firstLines(log[at[0]:], panicLines)
	case strings.Contains(last, "leader election lost") && strings.Contains(evidence, "context deadline exceeded") && !strings.Contains(evidence, "forbidden"):
		return fault.Machine("%s exited, since the API server was too slow for it to renew its Lease", c).WithEvidence(evidence).
			WithFix("Reduce the load on the machine, or give it more CPUs.")
	case cause == "":
		cause = lastLines(log, 1)
	}
	if cause != "" {
		cause = ": " + firstLines(cause, 1)
	}
	verb := "crashes with exit code"
	if exit.ExitCode == 0 {
		verb = "exits with code"
	}
	return fault.Change("%s %s %d%s", c, verb, exit.ExitCode, cause).WithEvidence(evidence).
		WithFix("Fix the error in the container's log. If the tests stop it on purpose, list its component under the suite's disrupts in the config.")
}

// Evicted explains a pod that was meant to stay up, and that its node has ended.
func Evicted(pod *corev1.Pod) *fault.Error {
	found := fault.Change("node %s ended pod %s/%s: %s", pod.Spec.NodeName, pod.Namespace, pod.Name, strings.TrimSpace(pod.Status.Reason+" "+pod.Status.Message))
	// The kubelet names the limit if the pod broke one of its own.
	if !strings.Contains(pod.Status.Message, "limit") {
		found.Blame = fault.BlameMachine
		return found.WithFix("Check whether the node is short of memory or disk space.")
	}
	return found.WithFix("Raise that limit, or find out why the pod uses more.")
}

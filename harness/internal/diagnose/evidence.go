package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

// How much of each kind of evidence a failure shows. The artifacts have the rest.
const (
	shownErrors, shownContainers, shownWarnings, shownObjects = 3, 3, 4, 6
	shownLogLines                                             = 8
)

// lastingError is longer than a controller's cache takes to catch up, which is what causes most brief errors.
const lastingError = 5 * time.Second

// evidence is what clusters show about a failure whose cause no rule knows.
type evidence struct {
	stalled bool
	// repeated errors are about the test and have lasted. Controllers get over the others.
	repeated, otherErrors []*errorEvidence
	failed, waiting       []containerEvidence
	warnings              []corev1.Event
	objects               []client.Object
	// unreported says that an object has ended and its owner has not.
	unreported []string
	// outcomes say that a subject has failed, has been deleted, or has been ignored.
	outcomes []string
}

type containerEvidence struct {
	container
	log string
}

func (e *evidence) gather(ctx context.Context, s Scope, message string) {
	now, err := s.snapshot(ctx)
	if err != nil {
		return
	}
	e.stalled = e.stalled || s.Stalled
	began := s.Since.Truncate(time.Second)
	for _, controller := range runningIn(now.controllers) {
		for _, logged := range s.errorEvidenceOf(ctx, controller, message) {
			// A test that has gone on, as a command does, may have ended an error by deleting its object.
			lasted := !s.Stalled && logged.count >= 3 && logged.last.Sub(logged.first) >= lastingError
			if logged.aboutTest && (lasted || logged.isOngoing(time.Now(), 0)) {
				e.repeated = append(e.repeated, logged)
			} else {
				e.otherErrors = append(e.otherErrors, logged)
			}
		}
	}
	isUnrelated := func(object metav1.Object) bool {
		return object.GetCreationTimestamp().Time.Before(began) || s.isOfOtherTest(object.GetNamespace(), object.GetName())
	}
	pods := slices.DeleteFunc(now.pods, func(pod *corev1.Pod) bool { return isUnrelated(pod) })
	e.gatherContainers(ctx, s, pods)
	for _, event := range now.events {
		if event.Type == corev1.EventTypeWarning && !lastSeen(event).Before(began) && !isResolved(event, pods) &&
			!s.isOfOtherTest(event.Namespace, event.InvolvedObject.Name) {
			e.warnings = append(e.warnings, event)
		}
	}
	objects := slices.DeleteFunc(now.objects, func(object client.Object) bool { return isUnrelated(object) })
	for _, pod := range pods {
		objects = append(objects, pod)
	}
	e.gatherObjects(now.subjects, objects)
	for _, subject := range now.gone {
		e.outcomes = append(e.outcomes, NameOf(subject)+" has been deleted")
	}
}

// isResolved says that a warning's pod has started since, as after a volume that was slow to mount.
func isResolved(warning corev1.Event, pods []*corev1.Pod) bool {
	isHeldUp := func(status corev1.ContainerStatus) bool {
		var started metav1.Time
		if state := status.State; state.Running != nil {
			started = state.Running.StartedAt
		} else if state.Terminated != nil && state.Terminated.ExitCode == 0 {
			started = state.Terminated.StartedAt
		}
		return status.RestartCount > 0 || !started.After(lastSeen(warning))
	}
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		statuses := pod.Status.ContainerStatuses
		return pod.UID == warning.InvolvedObject.UID && len(statuses) > 0 && !slices.ContainsFunc(statuses, isHeldUp)
	})
}

func (e *evidence) gatherContainers(ctx context.Context, s Scope, pods []*corev1.Pod) {
	kept := map[*corev1.Pod]map[string]string{}
	all := slices.Clone(pods)
	for _, deleted := range s.Deleted {
		if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == deleted.Pod.UID && pod.DeletionTimestamp == nil }) {
			pod := deleted.Pod.DeepCopy()
			pod.DeletionTimestamp = nil
			all, kept[pod] = append(all, pod), deleted.Logs
		}
	}
	add := func(list []containerEvidence, c container) []containerEvidence {
		found := containerEvidence{container: c}
		if logs, deleted := kept[c.pod]; deleted {
			found.log = logs[c.status.Name]
		} else if len(list) < shownContainers {
			found.log = c.log(ctx, s.Client)
		}
		return append(list, found)
	}
	for _, f := range failures(all) {
		// Deleting a pod ends its containers with a signal.
		if _, deleted := kept[f.pod]; !deleted || f.exit.ExitCode < firstSignalCode {
			e.failed = add(e.failed, f.container)
		}
	}
	for _, c := range runningIn(pods) {
		if !c.isSidecar() {
			e.waiting = add(e.waiting, c)
		}
	}
}

// gatherObjects compares each subject with what it owns.
func (e *evidence) gatherObjects(subjects, objects []client.Object) {
	for _, object := range objects {
		isSubject := slices.ContainsFunc(subjects, func(subject client.Object) bool { return subject.GetUID() == object.GetUID() })
		if !isSubject && hasState(object) {
			e.objects = append(e.objects, object)
		}
	}
	for _, subject := range subjects {
		owned := slices.DeleteFunc(slices.Clone(objects), func(object client.Object) bool { return !metav1.IsControlledBy(object, subject) })
		if IsIn(subject, failedStates...) {
			e.outcomes = append(e.outcomes, NameOf(subject)+" has failed: "+stateOf(subject))
		} else if len(owned) == 0 && len(statusOf(subject)) == 0 && isCustom(subject) && metav1.GetControllerOf(subject) == nil {
			e.outcomes = append(e.outcomes, NameOf(subject)+" has no status and owns nothing: no controller has acted on it")
		}
		owned = slices.DeleteFunc(owned, func(object client.Object) bool { return !hasState(object) })
		if len(owned) > 0 && EndOf(subject) == "" && !slices.ContainsFunc(owned, func(object client.Object) bool { return EndOf(object) == "" }) {
			e.unreported = append(e.unreported, fmt.Sprintf("%s is %s, but the status of its owner, %s %s, does not say so",
				NameOf(owned[0]), EndOf(owned[0]), KindOf(subject), subject.GetName()))
		}
	}
}

func isCustom(object client.Object) bool {
	group := object.GetObjectKind().GroupVersionKind().Group
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// hasState leaves out the likes of Services and ConfigMaps, whose line would only say that they exist.
func hasState(object client.Object) bool {
	return len(statusOf(object)) > 0 && KindOf(object) != "Service" || isCustom(object) && metav1.GetControllerOf(object) != nil
}

// fault never blames the machine: that takes a rule.
func (e *evidence) fault() *fault.Error {
	latestFirst := func(a, b *errorEvidence) int { return b.last.Compare(a.last) }
	slices.SortStableFunc(e.repeated, func(a, b *errorEvidence) int { return cmp.Compare(b.count, a.count) })
	slices.SortStableFunc(e.otherErrors, func(a, b *errorEvidence) int { return cmp.Or(trueFirst(a.aboutTest, b.aboutTest), latestFirst(a, b)) })
	slices.SortStableFunc(e.warnings, func(a, b corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
	// Custom resources say the most, and the oldest are the owners of the rest.
	slices.SortStableFunc(e.objects, func(a, b client.Object) int {
		return cmp.Or(trueFirst(isCustom(a), isCustom(b)), a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time))
	})
	containers := slices.Concat(e.failed, e.waiting)
	repeated := report.ListSome(e.repeated, shownErrors, (*errorEvidence).String)
	otherErrors := report.ListSome(e.otherErrors, shownErrors, (*errorEvidence).String)
	warnings := report.ListSome(e.warnings, shownWarnings, describeEvent)
	objects := report.ListSome(e.objects, shownObjects, Summary)

	var cause string
	var lead []string
	switch {
	case len(repeated) > 0:
		cause, repeated = repeated[0], repeated[1:]
	case len(e.failed) > 0:
		first := e.failed[0]
		cause = strings.TrimSuffix(fmt.Sprintf("%s failed with exit code %d: %s", first, first.lastExit().ExitCode, exitMessage(first.log)), ": ")
	case e.stalled && len(e.unreported) > 0:
		cause, lead, objects = e.unreported[0], objects, nil
	case e.stalled && len(e.waiting) == 1:
		cause = e.waiting[0].String() + " is running but idle"
	case e.stalled && len(e.waiting) > 1:
		cause = fmt.Sprintf("%d containers in namespace %s are running but idle", len(e.waiting), e.waiting[0].pod.Namespace)
	case len(warnings) > 0:
		cause, warnings = warnings[0], warnings[1:]
	case len(e.outcomes) > 0:
		cause = e.outcomes[0]
	case len(otherErrors) > 0:
		cause = "no container failed and there was no Warning event, but a controller logged errors that may be unrelated"
		lead, otherErrors = otherErrors, nil
	case !e.stalled && len(containers)+len(objects) == 0:
		return nil
	default:
		cause = "no controller logged an error, no container failed, and there was no Warning event"
	}
	lines := slices.Concat(lead, repeated, report.ListSome(containers, shownContainers, containerEvidence.summary), warnings, otherErrors, objects)
	for _, c := range containers[:min(len(containers), shownContainers)] {
		if tail := distinctTail(c.log, shownLogLines); len(tail) > 1 {
			lines = append(lines, fmt.Sprintf("The log of %s ends:\n  %s", c, strings.Join(tail, "\n  ")))
		}
	}
	fix := "The full objects, events and logs are in the artifacts folder."
	if e.stalled && len(e.repeated) == 0 {
		fix += " If a pause this long is expected, raise timeouts.idle in the config, or call testenv.AllowIdle for this wait."
	}
	return fault.Change("%s", cause).WithEvidence(strings.Join(lines, "\n")).WithFix("%s", fix)
}

// summary has two lines: how the container stands with its last message, and its settings.
func (c containerEvidence) summary() string {
	state, said := "is running", summarizeLine(lastLines(c.log, 1))
	if exit := c.lastExit(); exit != nil {
		state, said = fmt.Sprintf("exited with code %d", exit.ExitCode), exitMessage(c.log)
	}
	printed := "printed nothing"
	if said != "" {
		printed = "last printed: " + said
	}
	text := fmt.Sprintf("%s/%s %s, and %s", c.pod.Name, c.status.Name, state, printed)
	if settings := c.rendezvous(); settings != "" {
		text += "\n  " + settings
	}
	return text
}

func describeEvent(event corev1.Event) string {
	return fmt.Sprintf("Warning %s on %s %s: %s", event.Reason, event.InvolvedObject.Kind, event.InvolvedObject.Name, shorten(event.Message))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

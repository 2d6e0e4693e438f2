package monitor

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const (
	// keptLines of a trace are enough to reach the operator's frames.
	keptLines  = 80
	shownLines = 20
)

var (
	// panicValue finds what was passed to panic.
	panicValue = regexp.MustCompile(`panic: (.*?) \[recovered|^panic: (.*)|\bpanic"?[=:] ?"(.*?)"|panic serving \S+ (.*)|Observed a panic[^:]*: (.*)`)
	// unescape undoes the quoting of structured logs.
	unescape = strings.NewReplacer(`\"`, `"`, `\n`, "\n", `\t`, "\t")
)

// trace is a log from the first line of a panic.
type trace struct{ lines []string }

// add does nothing to a nil trace.
func (t *trace) add(line string) {
	if t != nil && len(t.lines) < keptLines {
		t.lines = append(t.lines, strings.Split(unescape.Replace(line), "\n")...)
	}
}

func (t *trace) fault(pod *corev1.Pod, container string) *fault.Error {
	value, stack := strings.TrimSpace(t.lines[0]), t.lines[1:]
	if groups := panicValue.FindStringSubmatch(value); groups != nil {
		value = strings.Join(groups[1:], "")
	}
	// The frames before that of the panic itself are those of the code that recovered.
	if i := slices.IndexFunc(stack, func(line string) bool { return strings.Contains(line, "runtime/panic.go:") }); i >= 0 {
		stack = stack[i+1:]
	}
	verb := "panics"
	if slices.ContainsFunc(stack, func(line string) bool { return strings.Contains(line, ").Reconcile(") }) {
		verb = "panics while it reconciles"
	}
	return fault.Change("container %s of pod %s/%s %s: %.1000s", container, pod.Namespace, pod.Name, verb, value).
		WithEvidence(strings.Join(append(slices.Clone(stack[:min(len(stack), shownLines)]), t.lines[0]), "\n")).
		WithFix("In the stack trace, start at the first frame that is in the operator's code.")
}

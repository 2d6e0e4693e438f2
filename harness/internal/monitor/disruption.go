package monitor

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const announceFix = "If the tests do that on purpose, list its component under the suite's disrupts in the config."

// Disruption says that a test stops or crashes controllers on purpose.
type Disruption struct {
	// Component, if set, chooses all of its controllers. Otherwise Namespace and Name choose a workload.
	Component, Namespace, Name string
	// Restart excuses only the exits of new pods as they start. Whoever announces it waits for them.
	Restart bool
	// ShutdownPanic goes with Restart. A panic with this text is excused in the pods that it is about to stop.
	ShutdownPanic string
}

// Announce excuses what the controllers do from now until End or the next Check. It returns an ID for End.
func (m *Monitor) Announce(ctx context.Context, d Disruption) (string, error) {
	if err := m.sync(ctx); err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var names []string
	matched := d.Component != "" || d.Restart
	for w, component := range m.controllers {
		names, matched = append(names, w.namespace+"/"+w.name), matched || d.covers(w, component)
	}
	if slices.Sort(names); !matched {
		return "", fault.Usage("%s/%s is not a controller under test; the controllers are: %s", d.Namespace, d.Name, strings.Join(names, ", "))
	}
	for _, c := range m.containers {
		if w := workloadOf(c.pod); d.ShutdownPanic != "" && d.covers(w, m.controllers[w]) {
			c.knownPanic = d.ShutdownPanic
		}
	}
	id := rand.Text()
	m.disruptions[id] = d
	return id, nil
}

// End waits until the disruption's controllers run again, or have no pod. From then they must stay up.
func (m *Monitor) End(ctx context.Context, id string) error {
	m.mu.Lock()
	d, open := m.disruptions[id]
	m.mu.Unlock()
	if !open {
		return nil
	}
	err := m.settle(ctx, !d.Restart, func(w workload) bool { return d.covers(w, m.controllers[w]) })
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.disruptions, id)
	return err
}

// covers takes a controller that is in no manifest to be that of any component.
func (d Disruption) covers(w workload, component string) bool {
	if d.Component != "" {
		return component == d.Component || component == ""
	}
	return w.namespace == d.Namespace && w.name == d.Name
}

func (m *Monitor) isDisrupted() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.disruptions) > 0
}

// excuses says that a pod may exit now or, with isPanic, that it may panic. The caller holds the lock.
func (m *Monitor) excuses(pod *corev1.Pod, isPanic bool) bool {
	return m.isAnnounced(workloadOf(pod), isPanic)
}

func (m *Monitor) isAnnounced(w workload, moreThanRestart bool) bool {
	for _, d := range m.disruptions {
		if d.covers(w, m.controllers[w]) && (!d.Restart || !moreThanRestart) {
			return true
		}
	}
	return false
}

package testenv

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
)

const (
	// diagnoseInterval is how often a wait asks whether it has become certain to fail.
	diagnoseInterval = 2 * time.Second
	// longestPause is the most that a wait leaves between two checks that are answered promptly.
	longestPause = 400 * time.Millisecond
	// shownPods is how many pods stand in for the objects that a wait does not name.
	shownPods = 3
)

// WaitFor calls done until it is true. It fails the spec, with the status of the objects in show, after
// timeouts.wait or as soon as a controller under test certainly cannot come up. If show is not empty, it
// also gives up once neither they nor anything in their namespaces has progressed for timeouts.idle.
func (c *Cluster) WaitFor(ctx context.Context, what string, done func() bool, show ...k8s.Object) {
	ginkgo.GinkgoHelper()
	c.newWait(what, show).until(ctx, func() (bool, error) { return done(), nil })
}

// WaitFor is Cluster.WaitFor. It also gives up once the namespace's pods are certain to be stuck, or
// nothing in it and its mirrors has progressed for timeouts.idle.
func (n *Namespace) WaitFor(ctx context.Context, what string, done func() bool, show ...k8s.Object) {
	ginkgo.GinkgoHelper()
	n.newWait(what, show).until(ctx, func() (bool, error) { return done(), nil })
}

// WaitForState reads an object until it has a true condition of that type, or that phase. It gives up at
// once if the object is gone, or has ended in another state, such as Failed. Otherwise it is WaitFor.
func (c *Cluster) WaitForState(ctx context.Context, object k8s.Object, state string) {
	ginkgo.GinkgoHelper()
	c.newWait("", []k8s.Object{object}).untilState(ctx, object, state)
}

// WaitForState is Cluster.WaitForState, and gives up as Namespace.WaitFor does.
func (n *Namespace) WaitForState(ctx context.Context, object k8s.Object, state string) {
	ginkgo.GinkgoHelper()
	n.newWait("", []k8s.Object{object}).untilState(ctx, object, state)
}

// WaitForSuccess is WaitFor for something that returns an error until it works. A failure shows the last error.
func (c *Cluster) WaitForSuccess(ctx context.Context, what string, try func() error, show ...k8s.Object) {
	ginkgo.GinkgoHelper()
	w := c.newWait(what, show)
	w.until(ctx, func() (bool, error) {
		w.lastErr = try()
		return w.lastErr == nil, nil
	})
}

type idleKey struct{}

// AllowIdle returns a context for a wait in which nothing may be seen to progress for a known time, such
// as a controller's resync period. That time is added to timeouts.idle.
func AllowIdle(ctx context.Context, known time.Duration) context.Context {
	return context.WithValue(ctx, idleKey{}, known)
}

// waiter is one wait.
type waiter struct {
	cluster *Cluster
	// namespace is nil unless the wait is a Namespace's.
	namespace *Namespace
	what      string
	show      []k8s.Object
	began     time.Time
	lastErr   error
	// fatal and stalled say why it gave up.
	fatal   *fault.Error
	stalled bool
}

func (c *Cluster) newWait(what string, show []k8s.Object) *waiter {
	return &waiter{cluster: c, what: what, show: show, began: time.Now()}
}

func (n *Namespace) newWait(what string, show []k8s.Object) *waiter {
	involved.addNamespace(n)
	w := n.Cluster.newWait(what, show)
	w.namespace = n
	return w
}

func (w *waiter) untilState(ctx context.Context, object k8s.Object, state string) {
	ginkgo.GinkgoHelper()
	w.what = fmt.Sprintf("%s %s to be %s", diagnose.KindOf(object), object.GetName(), state)
	w.until(ctx, func() (bool, error) {
		ginkgo.GinkgoHelper()
		switch exists := w.cluster.Get(ctx, object); {
		case !exists && object.GetUID() != "":
			return false, errors.New("it was deleted")
		case !exists:
			return false, nil
		case diagnose.IsIn(object, state):
			return true, nil
		case diagnose.EndOf(object) != "":
			return false, errors.New("it has ended as " + diagnose.EndOf(object))
		}
		return false, nil
	})
}

// until calls check until it is true, or returns the reason why it never will be.
func (w *waiter) until(ctx context.Context, check func() (bool, error)) {
	ginkgo.GinkgoHelper()
	timeouts := session.Current().Timeouts
	known, _ := ctx.Value(idleKey{}).(time.Duration)
	progress := diagnose.NewProgress(timeouts.Idle.Duration+known, timeouts.Wait.Duration)
	// With neither a namespace nor objects, there is no telling where progress would show.
	watched := timeouts.Idle.Duration > 0 && (w.namespace != nil || len(w.show) > 0)
	nextDiagnosis := time.Now().Add(diagnoseInterval)
	var nextCheck time.Time
	var reason error
	err := wait.For(func(limited context.Context) (done bool, _ error) {
		began := time.Now()
		if began.Before(nextCheck) {
			return false, nil
		}
		if done, reason = check(); done || reason != nil {
			return done, reason
		}
		// The longer a wait has lasted, the less a late answer costs, and each request takes from the pods' processors.
		nextCheck = nextLook(began, min(time.Since(w.began)/5, longestPause)).Add(-session.PollInterval / 2)
		if began = time.Now(); began.After(nextDiagnosis) {
			if w.fatal = w.certainCause(limited); w.fatal != nil {
				reason = w.fatal
				return false, reason
			}
			nextDiagnosis = nextLook(began, diagnoseInterval)
		}
		if watched && progress.Due() {
			if idle := progress.Stalled(limited, w.scopes(limited)...); idle > 0 {
				// What is waited for may have come about while the cluster was being read.
				if done, reason = check(); !done && reason == nil {
					w.stalled, reason = true, fmt.Errorf("nothing has progressed for %s", idle.Truncate(time.Second))
				}
			}
		}
		return done, reason
	}, wait.WithContext(ctx), wait.WithImmediate(), wait.WithInterval(session.PollInterval), wait.WithTimeout(timeouts.Wait.Duration))
	switch {
	case err == nil:
	case reason != nil:
		w.fail(ctx, fmt.Sprintf("gave up waiting for %s: %v", w.what, reason))
	case ctx.Err() != nil:
		w.fail(ctx, "interrupted while waiting for "+w.what)
	default:
		w.fail(ctx, fmt.Sprintf("timed out after %s waiting for %s", timeouts.Wait.Duration, w.what))
	}
}

func (w *waiter) fail(ctx context.Context, message string) {
	ginkgo.GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, session.Current().Timeouts.Evidence.Duration)
	defer cancel()
	for _, seen := range w.seen(ctx) {
		message += "\nseen: " + seen
	}
	if w.fatal != nil {
		session.Diagnose(w.fatal)
	} else if ctx.Err() == nil {
		scopes := w.scopes(ctx)
		for i := range scopes {
			scopes[i].Stalled, scopes[i].Deleted = w.stalled, involved.podsIn(scopes[i])
		}
		session.Diagnose(diagnose.Explain(withGracePeriod(ctx), message, scopes...))
	}
	ginkgo.Fail(message)
}

// seen says how things stand. It reads each object anew, since done need not have.
func (w *waiter) seen(ctx context.Context) (lines []string) {
	if w.lastErr != nil {
		lines = append(lines, w.lastErr.Error())
	}
	for _, object := range w.show {
		current := object.DeepCopyObject().(k8s.Object)
		if err := w.cluster.kube.Get(ctx, client.ObjectKeyFromObject(object), current); err == nil {
			lines = append(lines, Show(current))
		} else if client.IgnoreNotFound(err) == nil {
			lines = append(lines, diagnose.NameOf(object)+" does not exist")
		} else {
			lines = append(lines, Show(object))
		}
	}
	var pods corev1.PodList
	if len(lines) > 0 || w.namespace == nil || w.cluster.kube.List(ctx, &pods, client.InNamespace(w.namespace.Name)) != nil {
		return lines
	}
	if len(pods.Items) == 0 {
		return []string{"namespace " + w.namespace.Name + " has no pods"}
	}
	for _, pod := range pods.Items[:min(len(pods.Items), shownPods)] {
		lines = append(lines, diagnose.Summary(&pod))
	}
	return []string{strings.Join(lines, "; ")}
}

// certainCause looks at the controllers, and at the wait's own namespace and its mirrors.
func (w *waiter) certainCause(ctx context.Context) *fault.Error {
	if w.namespace == nil {
		return w.cluster.scope(ctx, w.began).Certain(withGracePeriod(ctx))
	}
	for _, scope := range w.cluster.scopes(ctx, w.namespace.created, []string{w.namespace.Name}, nil) {
		if found := scope.Certain(withGracePeriod(ctx)); found != nil {
			return found
		}
	}
	return nil
}

// scopes are where progress and evidence may be.
func (w *waiter) scopes(ctx context.Context) []diagnose.Scope {
	since, namespaces := w.began, []string{}
	if w.namespace != nil {
		since, namespaces = w.namespace.created, append(namespaces, w.namespace.Name)
	}
	for _, object := range w.show {
		if diagnose.NameOf(object) == "Namespace "+object.GetName() {
			namespaces = append(namespaces, object.GetName())
		} else if object.GetNamespace() != "" {
			namespaces = append(namespaces, object.GetNamespace())
		}
	}
	return w.cluster.scopes(ctx, since, namespaces, w.show)
}

func withGracePeriod(ctx context.Context) context.Context {
	return diagnose.WithGracePeriod(ctx, session.Current().Timeouts.GracePeriod)
}

package testenv

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/specrun/session"
)

// diagnoseInterval is how often a wait asks whether it has become hopeless.
const diagnoseInterval = 2 * time.Second

// WaitFor calls done until it is true. It fails the spec, printing the objects in show, after
// timeouts.wait or as soon as a controller under test certainly cannot come up.
func (c *Cluster) WaitFor(ctx context.Context, what string, done func() bool, show ...k8s.Object) {
	ginkgo.GinkgoHelper()
	c.wait(ctx, what, done, show, time.Now())
}

// WaitFor is Cluster.WaitFor, and also gives up once the namespace's pods are certain to be stuck.
func (n *Namespace) WaitFor(ctx context.Context, what string, done func() bool, show ...k8s.Object) {
	ginkgo.GinkgoHelper()
	n.Cluster.wait(ctx, what, done, show, n.created, n.Name)
}

func (c *Cluster) wait(ctx context.Context, what string, done func() bool, show []k8s.Object, since time.Time, namespaces ...string) {
	ginkgo.GinkgoHelper()
	limit := session.Current().Timeouts.Wait.Duration
	diagnosed := time.Now()
	var hopeless *fault.Error
	err := wait.For(func(context.Context) (bool, error) {
		if done() {
			return true, nil
		}
		if time.Since(diagnosed) > diagnoseInterval {
			diagnosed = time.Now()
			if hopeless = c.scene(ctx, since, namespaces...).Certain(patient(ctx)); hopeless != nil {
				return false, hopeless
			}
		}
		return false, nil
	}, wait.WithContext(ctx), wait.WithImmediate(), wait.WithInterval(session.PollInterval), wait.WithTimeout(limit))
	if err == nil {
		return
	}

	message := fmt.Sprintf("waited %s for %s", limit, what)
	if hopeless != nil {
		session.Diagnose(hopeless)
		message = fmt.Sprintf("gave up waiting for %s: %v", what, hopeless)
	} else if ctx.Err() != nil {
		message = "was waiting for " + what
	}
	for _, object := range show {
		message += "\n" + asYAML(object)
	}
	ginkgo.Fail(message)
}

func patient(ctx context.Context) context.Context {
	return diagnose.WithPatience(ctx, session.Current().Timeouts.Patience)
}

// scene is the given namespaces, with those of the controllers under test.
func (c *Cluster) scene(ctx context.Context, since time.Time, namespaces ...string) diagnose.Scene {
	// An API error here says nothing about the pods, and the spec's own calls will meet it too.
	controllers, _ := c.controllerNamespaces(ctx, runsOurImage)
	controllers = slices.DeleteFunc(controllers, func(name string) bool { return !c.described.Owns(name) })
	return diagnose.Scene{Client: c.kube, Controllers: controllers, Workloads: namespaces, Since: since, Sealed: c.described.IsSealed(session.Current().Offline)}
}

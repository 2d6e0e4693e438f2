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
	"github.com/trainyard-ci/trainyard/harness/internal/specrun/session"
)

// diagnoseInterval is how often a wait asks whether it has become hopeless.
const diagnoseInterval = 2 * time.Second

// WaitFor calls done until it is true. It fails the spec, printing the objects in show, after
// timeouts.wait or as soon as a controller under test certainly cannot come up.
func (c *Cluster) WaitFor(ctx context.Context, what string, done func() bool, show ...k8s.Object) {
	ginkgo.GinkgoHelper()
	c.wait(ctx, what, done, nil, show)
}

// WaitFor is Cluster.WaitFor, and also gives up once a pod in the namespace certainly cannot come up.
func (n *Namespace) WaitFor(ctx context.Context, what string, done func() bool, show ...k8s.Object) {
	ginkgo.GinkgoHelper()
	n.Cluster.wait(ctx, what, done, []string{n.Name}, show)
}

func (c *Cluster) wait(ctx context.Context, what string, done func() bool, namespaces []string, show []k8s.Object) {
	ginkgo.GinkgoHelper()
	limit := session.Current().Timeouts.Wait.Duration
	diagnosed := time.Now()
	var hopeless error
	err := wait.For(func(context.Context) (bool, error) {
		if done() {
			return true, nil
		}
		if time.Since(diagnosed) > diagnoseInterval {
			diagnosed = time.Now()
			hopeless = c.diagnose(ctx, namespaces)
		}
		return false, hopeless
	}, wait.WithContext(ctx), wait.WithImmediate(), wait.WithInterval(session.PollInterval), wait.WithTimeout(limit))
	if err == nil {
		return
	}

	message := fmt.Sprintf("waited %s for %s", limit, what)
	if hopeless != nil {
		message = fmt.Sprintf("gave up waiting for %s: %s", what, explain(hopeless))
	} else if ctx.Err() != nil {
		message = "was waiting for " + what
	}
	for _, object := range show {
		message += "\n" + asYAML(object)
	}
	ginkgo.Fail(message)
}

// diagnose returns why a pod in the namespaces, or beside a controller under test, cannot come up.
func (c *Cluster) diagnose(ctx context.Context, namespaces []string) error {
	// An API error here says nothing about the pods, and the wait's own calls will meet it too.
	controllers, _ := c.controllerNamespaces(ctx, runsOurImage)
	controllers = slices.DeleteFunc(controllers, func(name string) bool { return !c.described.Owns(name) })
	for _, namespace := range append(controllers, namespaces...) {
		if problem := diagnose.Pods(ctx, c.kube, namespace); problem != nil {
			return problem
		}
	}
	return nil
}

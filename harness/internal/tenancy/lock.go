// Package tenancy has what it takes to share someone else's cluster: a lock, a preflight check, an
// inventory of what runs have added, and its uninstall.
package tenancy

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
	clientretry "k8s.io/client-go/util/retry"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

// LeaseDuration is how long a lock may usually go unrenewed before another run takes it over.
const LeaseDuration = 45 * time.Second

const (
	leaseName = "trainyard-turn"
	// retryPeriod is how often a lock is renewed, or asked for.
	retryPeriod = time.Second
)

// Lock keeps runs on any machine from replacing or removing each other's controllers. Once it is
// lost it stays lost, since another run may have changed the cluster.
type Lock struct {
	leases   leases.LeaseInterface
	identity string
	// requestLimit is for the requests that go on though their context has ended.
	requestLimit time.Duration

	held context.Context
	lose context.CancelCauseFunc
	// stopRenewing returns once no renewal is under way.
	stopRenewing func()
}

// Acquire waits for as long as another run renews the lock. The lock outlasts ctx, until Release.
// It is lost if it cannot be renewed for two thirds of the duration.
func Acquire(ctx context.Context, c *kube.Client, duration time.Duration) (*Lock, error) {
	host, _ := os.Hostname()
	l := &Lock{
		leases: c.Typed.CoordinationV1().Leases(metav1.NamespaceSystem), requestLimit: duration / 3,
		// Containers often share both a host name and a process ID.
		identity: fmt.Sprintf("process %d on %s (%s)", os.Getpid(), host, rand.Text()[:8]),
	}
	l.held, l.lose = context.WithCancelCause(context.WithoutCancel(ctx))
	renewing, stop := context.WithCancel(l.held)
	var renewal sync.WaitGroup
	l.stopRenewing = func() {
		stop()
		renewal.Wait()
	}
	if err := l.take(ctx, duration); err != nil || ctx.Err() != nil {
		// A request that failed may have reached the cluster all the same.
		_ = l.Release(ctx)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fault.Machine("take the lock on the cluster: %w", err)
	}
	renewal.Go(func() { l.keep(renewing, duration*2/3) })
	return l, nil
}

// OnLost calls lost, in a goroutine of its own, if the lock is lost before stop is called.
func (l *Lock) OnLost(lost func(cause error)) (stop func() bool) {
	return context.AfterFunc(l.held, func() { lost(context.Cause(l.held)) })
}

// Confirm asks the cluster whether the lock is still held. A fault says that it is lost, and any
// other error that the cluster did not answer.
func (l *Lock) Confirm(ctx context.Context) error {
	if l.held.Err() == nil {
		ctx, cancel := context.WithTimeout(ctx, l.requestLimit)
		defer cancel()
		if _, err := l.read(ctx); err != nil && l.held.Err() == nil {
			return fmt.Errorf("read the run's lock: %w", err)
		}
	}
	return context.Cause(l.held)
}

func (l *Lock) loseBecause(format string, args ...any) {
	l.lose(fault.Machine("the run lost its lock on the cluster: "+format, args...).
		WithFix("Run the command again. Nothing was uninstalled, because another run may be using those components."))
}

// GuardWrites wraps a transport so that it only reads once the lock is lost. It is for a client that
// takes no context, as Helm's.
func (l *Lock) GuardWrites(next http.RoundTripper) http.RoundTripper { return writeGuard{l, next} }

type writeGuard struct {
	lock *Lock
	next http.RoundTripper
}

func (g writeGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	lost := context.Cause(g.lock.held)
	if lost == nil || request.Method == http.MethodGet {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, lost
}

// Release deletes the Lease, unless it is another run's by now. It works after ctx has ended.
func (l *Lock) Release(ctx context.Context) error {
	l.stopRenewing()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.requestLimit)
	defer cancel()
	// A renewal that was cut short may still land between the two requests.
	err := clientretry.RetryOnConflict(clientretry.DefaultRetry, func() error {
		lease, err := l.leases.Get(ctx, leaseName, metav1.GetOptions{})
		if err != nil || holderOf(lease) != l.identity {
			return err
		}
		return l.leases.Delete(ctx, leaseName, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fault.Machine("release the lock on the cluster: %w", err)
	}
	return nil
}

// AwaitRelease returns, without writing, once no run holds the lock. It says whether one held it and
// let it go, which a run that died does not.
func AwaitRelease(ctx context.Context, c *kube.Client) (released bool, err error) {
	expired, waited, err := awaitFree(ctx, c.Typed.CoordinationV1().Leases(metav1.NamespaceSystem))
	if err != nil && ctx.Err() == nil {
		err = fault.Machine("read the lock on the cluster: %w", err)
	}
	return err == nil && waited && expired == nil, err
}

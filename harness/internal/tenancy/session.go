package tenancy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
	"github.com/trainyard-ci/trainyard/harness/internal/tenancy/inventory"
)

// requestLimit is for a write that must not be cut short.
const requestLimit = 15 * time.Second

// Session is a run's use of a cluster that other people use too. It holds the cluster's lock.
type Session struct {
	client            *kube.Client
	inventory         inventory.Inventory
	components, hosts []string
	lock              *Lock
}

// Preflight refuses a cluster in which the components would take over a CRD, webhook or Helm release
// that is not ours. It writes nothing.
func Preflight(ctx context.Context, c *kube.Client, components []*manifest.Set) error {
	for {
		_, refusal := runPreflight(ctx, c, components)
		if refusal == nil || fault.Explain(refusal).Blame != fault.BlameUsage {
			return refusal
		}
		// A run that is going on may not have recorded its objects yet.
		if released, err := AwaitRelease(ctx, c); !released {
			return cmp.Or(err, refusal)
		}
	}
}

// Begin waits for the lock, repeats the preflight check, and records what installing the
// components will add. They come after those that they need. End the session with Keep or Uninstall.
func Begin(ctx context.Context, c *kube.Client, components []*manifest.Set) (*Session, error) {
	lock, err := Acquire(ctx, c, diagnose.Allow(ctx, LeaseDuration))
	if err != nil {
		return nil, err
	}
	c.REST.Wrap(lock.GuardWrites)
	found, err := runPreflight(ctx, c, components)
	if err == nil {
		err = found.borrowReplaced(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Release(ctx))
	}
	s := &Session{client: c, inventory: found.inventory, hosts: found.hosts, lock: lock}
	for _, manifests := range components {
		if slices.Contains(s.components, manifests.Request.Component) {
			continue
		}
		s.components = append(s.components, manifests.Request.Component)
		if own := found.inventory.Of(manifests.Request.Component); own == nil || own.Kept {
			progress.Note(ctx, "component %s was kept by an earlier run, so it will stay", manifests.Request.Component)
		}
	}
	for _, object := range slices.Compact(slices.Sorted(slices.Values(found.borrowed))) {
		progress.Note(ctx, "%s was already in the cluster: it will be updated, and not removed", object)
	}
	whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnose.Allow(ctx, requestLimit))
	defer cancel()
	if err := s.inventory.Write(whole, c); err != nil {
		return nil, errors.Join(err, lock.Release(ctx))
	}
	return s, nil
}

// Namespaces returns those that runs have created for components, and those of the components' pods.
func (s *Session) Namespaces() (created, used []string) {
	for _, object := range s.inventory.Objects() {
		if object.GroupKind() == resource.Namespace {
			created = append(created, object.Name)
		}
	}
	return created, s.hosts
}

// OnLost calls lost if the lock is lost.
func (s *Session) OnLost(lost func(cause error)) { s.lock.OnLost(lost) }

// ConfirmLock returns an error unless the cluster confirms that the lock is still held.
func (s *Session) ConfirmLock(ctx context.Context) error {
	return poll.Retry(ctx, s.client, s.lock.Confirm)
}

// whileLocked does work that is cancelled if the lock is lost. A loss takes the place of the work's
// own result, since another run may have caused that.
func (s *Session) whileLocked(ctx context.Context, work func(context.Context) error) error {
	if err := s.ConfirmLock(ctx); err != nil {
		return err
	}
	locked, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer s.lock.OnLost(cancel)()
	err := work(locked)
	if ctx.Err() != nil {
		return err
	}
	return cmp.Or(s.ConfirmLock(ctx), err)
}

// Keep ends the session and leaves its components installed.
func (s *Session) Keep(ctx context.Context) error {
	err := s.whileLocked(ctx, func(ctx context.Context) error {
		for _, own := range s.inventory {
			own.Kept = own.Kept || slices.Contains(s.components, own.Component)
		}
		_, err := removeSpecNamespaces(ctx, s.client)
		return errors.Join(err, s.inventory.DisownReplaced(ctx, s.client), s.inventory.ForgetRemoved(ctx, s.client), s.inventory.Write(ctx, s.client))
	})
	return errors.Join(err, s.lock.Release(ctx))
}

// Uninstall ends the session and removes what runs have added, but for what they kept unless alsoKept is
// set. It returns the components that it removed.
func (s *Session) Uninstall(ctx context.Context, alsoKept bool, timeout time.Duration) (removed []string, err error) {
	ctx, cancel := poll.WithTimeout(ctx, timeout)
	defer cancel()
	var going, staying inventory.Inventory
	for _, own := range s.inventory {
		if own.Kept && !alsoKept {
			staying = append(staying, own)
		} else {
			going, removed = append(going, own), append(removed, own.Component)
		}
	}
	err = s.whileLocked(ctx, func(ctx context.Context) error {
		if err := s.remove(ctx, going, staying, timeout); err != nil {
			return fault.Machine("cannot uninstall everything from the cluster: %w", err).WithFix("Run e2e-runner down with the same --kubeconfig.")
		}
		return nil
	})
	return removed, errors.Join(err, s.lock.Release(ctx))
}

func (s *Session) remove(ctx context.Context, going, staying inventory.Inventory, timeout time.Duration) error {
	if err := going.DisownReplaced(ctx, s.client); err != nil {
		return err
	}
	// If the uninstall stops halfway, these UIDs are what is left to show which objects are ours.
	if err := s.inventory.Write(ctx, s.client); err != nil {
		return err
	}
	if err := uninstall(ctx, s.client, going, timeout); err != nil {
		return err
	}
	return staying.Write(ctx, s.client)
}

// uninstall removes all that the inventory lists. Webhooks go first, since one whose server is broken
// would block the rest, and then custom resources, while their controllers still run.
func uninstall(ctx context.Context, c *kube.Client, added inventory.Inventory, timeout time.Duration) error {
	objects := added.Objects()
	hooksErr := deploy.DeleteAll(ctx, c, slices.DeleteFunc(slices.Clone(objects), func(object resource.Ref) bool { return !resource.IsWebhook(object) }))
	namespaces, namespacesErr := removeSpecNamespaces(ctx, c)
	failures := []error{hooksErr, namespacesErr, deploy.DeleteInstances(ctx, c, objects)}
	for _, own := range slices.Backward(added) {
		failures = append(failures, deploy.Uninstall(ctx, c, own.Component, timeout))
	}
	failures = append(failures, deploy.DeleteAll(ctx, c, objects), deploy.AwaitGone(ctx, c, slices.Concat(objects, namespaces)))
	return cmp.Or(failures...)
}

// removeSpecNamespaces deletes those that interrupted specs left, and returns all that are going.
func removeSpecNamespaces(ctx context.Context, c *kube.Client) (going []resource.Ref, err error) {
	var list corev1.NamespaceList
	if err := poll.Retry(ctx, c, func(ctx context.Context) error { return c.List(ctx, &list, client.HasLabels{kube.SpecNamespaceLabel}) }); err != nil {
		return nil, err
	}
	for _, namespace := range list.Items {
		going = append(going, resource.NamespaceRef(namespace.Name))
	}
	return going, deploy.DeleteAll(ctx, c, going)
}

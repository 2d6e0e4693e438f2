package deploy

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

const (
	renewInterval = 5 * time.Second
	// abandonedAfter is how long a turn may go unrenewed, by the clock of the run that waits.
	abandonedAfter = 45 * time.Second
	requestLimit   = 15 * time.Second
)

var turnKey = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "trainyard-turn"}

// takeTurn keeps runs on any machine from replacing or removing each other's controllers. It waits
// for as long as another run lives.
func takeTurn(ctx context.Context, c *kube.Client) (release func(context.Context) error, err error) {
	host, _ := os.Hostname()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: turnKey.Namespace, Name: turnKey.Name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(fmt.Sprintf("process %d on %s", os.Getpid(), host))},
	}
	for taken := false; !taken; {
		abandoned, _, err := awaitTurn(ctx, c)
		if err != nil {
			return nil, err
		}
		// A request that is cut short could leave a lease that nobody knows to be theirs.
		whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnose.Allow(ctx, requestLimit))
		if abandoned != nil {
			err = remove(whole, c, abandoned)
		}
		if err == nil {
			err = c.Create(whole, lease)
		}
		cancel()
		if taken = err == nil; !taken && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
			return nil, fault.Machine("take a turn on the cluster: %w", err)
		}
	}
	holding, stop := context.WithCancel(context.WithoutCancel(ctx))
	go renew(holding, c, lease.DeepCopy())
	return func(ctx context.Context) error {
		stop()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnose.Allow(ctx, requestLimit))
		defer cancel()
		return remove(ctx, c, lease)
	}, nil
}

// awaitTurn returns, without writing, once no run holds the turn. A run that died leaves its lease.
func awaitTurn(ctx context.Context, c *kube.Client) (abandoned *coordinationv1.Lease, waited bool, err error) {
	var version string
	for changed := time.Now(); ; {
		lease := &coordinationv1.Lease{}
		err := c.Get(ctx, turnKey, lease)
		switch {
		case apierrors.IsNotFound(err):
			return nil, waited, nil
		case err != nil:
			return nil, waited, fault.Machine("take a turn on the cluster: %w", err)
		case lease.ResourceVersion != version:
			version, changed = lease.ResourceVersion, time.Now()
		case time.Since(changed) > abandonedAfter:
			return lease, waited, nil
		}
		if !waited {
			progress.Note(ctx, "waiting for another run on this cluster: %s", *cmp.Or(lease.Spec.HolderIdentity, new("unknown")))
			waited = true
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, waited, context.Cause(ctx)
		}
	}
}

func renew(ctx context.Context, c *kube.Client, lease *coordinationv1.Lease) {
	for {
		select {
		case <-time.After(renewInterval):
		case <-ctx.Done():
			return
		}
		// With the UID, this cannot renew a successor's lease. After a failure the next one may pass.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"renewTime":%q}}`, lease.UID, time.Now().UTC().Format(metav1.RFC3339Micro))
		_ = c.Patch(ctx, lease, client.RawPatch(types.MergePatchType, patch))
	}
}

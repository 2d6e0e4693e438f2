// Package inventory lists, in a ConfigMap, what runs have added to someone else's cluster.
package inventory

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

const dataKey = "record.json"

// Key names the ConfigMap.
var Key = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "trainyard-footprint"}

// Inventory is what runs have added to someone else's cluster, in the order of its install. It is
// written before anything that it lists, and has what an install's record lacks: all that Helm
// creates and does not remove.
type Inventory []*Entry

// Entry is the objects of a component that the cluster did not have.
type Entry struct {
	Component string `json:"component"`
	// Kept says that it outlives its run. Otherwise the next run removes it if that one could not.
	Kept    bool           `json:"kept,omitempty"`
	Objects []resource.Ref `json:"objects"`
	// UIDs are those of the objects when a run last ended.
	UIDs []types.UID `json:"uids,omitempty"`
}

// Of returns a component's entry, or nil.
func (inv Inventory) Of(component string) *Entry {
	if i := slices.IndexFunc(inv, func(a *Entry) bool { return a.Component == component }); i >= 0 {
		return inv[i]
	}
	return nil
}

// Objects returns those of every entry.
func (inv Inventory) Objects() (all []resource.Ref) {
	for _, a := range inv {
		all = append(all, a.Objects...)
	}
	return all
}

// Has says that an entry lists the object, in any version.
func (inv Inventory) Has(object resource.Ref) bool {
	return slices.ContainsFunc(inv.Objects(), func(other resource.Ref) bool { return other.ID() == object.ID() })
}

// Read returns the cluster's inventory, which is empty if it has none.
func Read(ctx context.Context, c *kube.Client) (inv Inventory, err error) {
	var stored corev1.ConfigMap
	if err := c.Get(ctx, Key, &stored); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fault.Machine("read ConfigMap %s: %w", Key, err)
	}
	if err := json.Unmarshal([]byte(stored.Data[dataKey]), &inv); err != nil {
		return nil, fault.Machine("ConfigMap %s, which lists what earlier runs added, is damaged: %w", Key, err).WithFix("Delete it.")
	}
	return inv, nil
}

// Write stores the inventory, or deletes its ConfigMap if it is empty.
func (inv Inventory) Write(ctx context.Context, c *kube.Client) error {
	data, err := json.Marshal(inv)
	if err != nil {
		return err
	}
	return poll.Retry(ctx, c, func(ctx context.Context) error {
		if len(inv) == 0 {
			return client.IgnoreNotFound(c.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: Key.Namespace, Name: Key.Name}}))
		}
		configMap := corev1apply.ConfigMap(Key.Name, Key.Namespace).WithData(map[string]string{dataKey: string(data)})
		return c.Apply(ctx, configMap, record.FieldOwner, client.ForceOwnership)
	})
}

// ForgetRemoved drops the CRDs, webhooks and namespaces that installs have removed again, so that a
// preflight does not hold it against anyone who takes their names.
func (inv Inventory) ForgetRemoved(ctx context.Context, c *kube.Client) error {
	for _, own := range inv {
		var left []resource.Ref
		for _, object := range own.Objects {
			if record.NeedsProof(object) {
				live, err := object.GetMetadata(ctx, c)
				if err != nil {
					return err
				}
				if live == nil {
					continue
				}
			}
			left = append(left, object)
		}
		own.Objects = left
	}
	return nil
}

// DisownReplaced drops the objects that someone else has made under the listed names, and notes the
// UIDs of the others.
func (inv Inventory) DisownReplaced(ctx context.Context, c *kube.Client) error {
	records, err := record.ReadAll(ctx, c)
	if err != nil {
		return err
	}
	for _, own := range inv {
		ours, theirs, err := record.Ownership{Records: records, KnownUIDs: own.UIDs}.Check(ctx, c, own.Objects)
		if err != nil {
			return err
		}
		own.UIDs = ours
		own.Objects = slices.DeleteFunc(own.Objects, func(object resource.Ref) bool {
			if theirs[object.ID()] {
				progress.Note(ctx, "not removing %s, which someone else created", object)
			}
			return theirs[object.ID()]
		})
	}
	return nil
}

package tenancy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/helmrelease"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
	"github.com/trainyard-ci/trainyard/harness/internal/tenancy/inventory"
)

// preflight compares components with someone else's cluster. It only reads.
type preflight struct {
	client  *kube.Client
	records map[string]record.Record
	// inventory is the cluster's, with what the components would add to it.
	inventory inventory.Inventory
	// foreign and borrowed are other people's objects: those that stop a run, and those that don't.
	foreign, borrowed []string
	// replaced are the borrowed objects whose names were ours.
	replaced []resource.Ref
	// hosts are the namespaces of the components' pods.
	hosts []string
}

// runPreflight returns a usage fault if installing the components, or removing what earlier runs left,
// would touch a CRD, webhook or Helm release that is not ours.
func runPreflight(ctx context.Context, c *kube.Client, components []*manifest.Set) (p *preflight, err error) {
	p = &preflight{client: c}
	if p.inventory, err = inventory.Read(ctx, c); err != nil {
		return nil, err
	}
	if p.records, err = record.ReadAll(ctx, c); err != nil {
		return nil, err
	}
	for _, object := range slices.DeleteFunc(p.inventory.Objects(), func(object resource.Ref) bool { return !record.NeedsProof(object) }) {
		if _, err := p.inspect(ctx, object); err != nil {
			return nil, err
		}
	}
	if len(p.foreign) > 0 {
		return nil, p.refusal().WithFix("An earlier run created objects with these names, and someone has replaced them. Delete ConfigMap %s to make Trainyard forget what it installed.", inventory.Key)
	}
	for _, name := range slices.Sorted(maps.Keys(p.records)) {
		if err := p.checkRelease(ctx, p.records[name]); err != nil {
			return nil, err
		}
	}
	var coming []*unstructured.Unstructured
	for _, draft := range components {
		manifests, err := p.settle(ctx, draft, coming)
		if err == nil {
			err = p.add(ctx, manifests)
		}
		if err != nil {
			return nil, err
		}
		coming = append(coming, manifests.Objects...)
	}
	if len(p.foreign) > 0 {
		return nil, p.refusal().WithFix("Uninstall what is there, or use another cluster. Nothing was changed.")
	}
	return p, nil
}

// settle returns the objects that a chart which reads the cluster would have, once those that come before
// it are installed. One whose objects cannot be known yet might take over anything.
func (p *preflight) settle(ctx context.Context, draft *manifest.Set, coming []*unstructured.Unstructured) (*manifest.Set, error) {
	manifests, err := draft.OnCluster(ctx, p.client.REST, coming...)
	switch {
	case err == nil, len(coming) == 0, fault.Explain(err).Blame != fault.BlameChange:
		return manifests, err
	case draft.Unsettled == nil:
		return draft, nil
	}
	return nil, fault.Usage("%w, so its objects cannot be compared with this cluster's", err).
		WithFix("If the chart looks up objects of another component, test it on a Kind cluster that Trainyard creates.")
}

// checkRelease refuses a record whose release someone else has installed again. All of its objects
// would pass for ours, since Helm marks them with the release's name alone.
func (p *preflight) checkRelease(ctx context.Context, r record.Record) error {
	if r.Release == nil {
		return nil
	}
	exists, ours, err := helmrelease.Cluster{REST: p.client.REST}.Has(ctx, r.Release.Namespace, r.Release.Name)
	if err != nil || !exists || ours {
		return err
	}
	p.foreign = append(p.foreign, "Helm release "+r.Release.Namespace+"/"+r.Release.Name)
	return p.refusal().WithFix("An earlier run installed a release with that name, and someone has replaced it. Uninstall the release, or delete ConfigMaps %s and %s/%s to make Trainyard forget it.",
		inventory.Key, metav1.NamespaceSystem, r.ConfigMapName())
}

func (p *preflight) refusal() *fault.Error {
	foreign := slices.Compact(slices.Sorted(slices.Values(p.foreign)))
	refusal := fault.Usage("the cluster already has %s, which Trainyard did not install", foreign[0])
	if len(foreign) > 1 {
		refusal.Evidence = "Trainyard did not install these either:\n" + strings.Join(foreign[1:], "\n")
	}
	return refusal
}

func (p *preflight) add(ctx context.Context, manifests *manifest.Set) error {
	installed, recorded := p.records[manifests.Request.Component]
	objects, err := p.objectsOf(manifests)
	if err != nil {
		return err
	}
	if release := manifests.Release; release != nil && installed.Release == nil {
		exists, _, err := helmrelease.Cluster{REST: p.client.REST}.Has(ctx, release.Namespace, release.Name)
		if err != nil {
			return err
		}
		if exists {
			p.foreign = append(p.foreign, "Helm release "+release.Namespace+"/"+release.Name)
		}
	}
	own := p.inventory.Of(manifests.Request.Component)
	if own == nil {
		own = &inventory.Entry{Component: manifests.Request.Component}
		// One that was installed while this was a kept Kind cluster stays with that cluster.
		if !recorded {
			p.inventory = append(p.inventory, own)
		}
	}
	for _, object := range objects {
		absent, err := p.inspect(ctx, object)
		if err != nil {
			return err
		}
		if resource.HasPods(object.GroupKind()) {
			p.hosts = append(p.hosts, object.Namespace)
		}
		if absent && !p.inventory.Has(object) {
			own.Objects = append(own.Objects, object)
		}
		// Helm deletes whatever has a hook's name.
		isNamesake := func(hook *unstructured.Unstructured) bool {
			return resource.KindOf(hook) == object.GroupKind() && hook.GetName() == object.Name &&
				(object.Namespace == "" || object.Namespace == cmp.Or(hook.GetNamespace(), manifests.Release.Namespace))
		}
		if !absent && !p.lists(object) && slices.ContainsFunc(manifests.Hooks, isNamesake) {
			p.foreign = append(p.foreign, object.String())
		}
	}
	return p.findReplaced(ctx, manifests, objects)
}

// findReplaced notes the objects that someone else has made under names that were ours. Once sent,
// they would pass for ours, so they are borrowed. Helm cannot borrow.
func (p *preflight) findReplaced(ctx context.Context, manifests *manifest.Set, objects []resource.Ref) error {
	owners := record.Ownership{Records: p.records}
	for _, own := range p.inventory {
		owners.KnownUIDs = append(owners.KnownUIDs, own.UIDs...)
	}
	listed := slices.DeleteFunc(objects, func(object resource.Ref) bool { return record.NeedsProof(object) || !p.lists(object) })
	_, theirs, err := owners.Check(ctx, p.client, listed)
	for _, object := range listed {
		switch {
		case !theirs[object.ID()]:
		case manifests.Release != nil:
			p.foreign = append(p.foreign, object.String())
		default:
			p.borrowed, p.replaced = append(p.borrowed, object.String()), append(p.replaced, object)
		}
	}
	return err
}

// borrowReplaced takes the replaced objects out of the inventory, and records them as borrowed.
func (p *preflight) borrowReplaced(ctx context.Context) error {
	for _, object := range p.replaced {
		for _, own := range p.inventory {
			own.Objects = slices.DeleteFunc(own.Objects, func(listed resource.Ref) bool { return listed.ID() == object.ID() })
		}
		for _, r := range p.records {
			if r.Made(object.ID()) {
				r.Objects[object.ID()] = record.Entry{Ref: object, Borrowed: true}
				if err := r.Write(ctx, p.client); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// objectsOf leaves out the objects of kinds that the cluster lacks, which come and go with their CRDs.
func (p *preflight) objectsOf(manifests *manifest.Set) (objects []resource.Ref, err error) {
	namespace := ""
	if manifests.Release != nil {
		namespace = manifests.Release.Namespace
		objects = append(objects, resource.NamespaceRef(namespace))
	}
	for _, object := range slices.Concat(manifests.Objects, manifests.Hooks) {
		object = object.DeepCopy()
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		if err := resource.ResolveNamespace(p.client, object); err == nil {
			objects = append(objects, resource.RefTo(object))
		} else if !meta.IsNoMatchError(err) {
			return nil, err
		}
	}
	return objects, nil
}

// inspect notes whose an object is, if the cluster has it.
func (p *preflight) inspect(ctx context.Context, object resource.Ref) (absent bool, err error) {
	live, err := object.GetMetadata(ctx, p.client)
	switch {
	case err != nil:
		return false, fault.Machine("read %s: %w", object, err)
	case live == nil:
		return true, nil
	case resource.IsClusterWide(object) && !p.made(object, live), p.isReplacedNamespace(object, live):
		p.foreign = append(p.foreign, object.String())
	case !p.lists(object) && object.GroupKind() != resource.Namespace:
		p.borrowed = append(p.borrowed, object.String())
	}
	return false, nil
}

// isReplacedNamespace says that someone else has made a namespace that a run set out to create. One
// that we apply with no labels has no manager at all, and one that Helm makes for us has Helm's.
func (p *preflight) isReplacedNamespace(object resource.Ref, live *metav1.PartialObjectMetadata) bool {
	if object.GroupKind() != resource.Namespace || !p.inventory.Has(object) || p.made(object, live) || len(live.ManagedFields) == 0 {
		return false
	}
	for _, r := range p.records {
		if own := p.inventory.Of(r.Component); own != nil && !own.Kept && r.Release != nil && r.Release.Namespace == object.Name {
			return false
		}
	}
	return true
}

// lists says that a run set out to create an object of that name.
func (p *preflight) lists(object resource.Ref) bool {
	for _, r := range p.records {
		if r.Made(object.ID()) {
			return true
		}
	}
	return p.inventory.Has(object)
}

// made says that a run created this very object, and not one that it has replaced.
func (p *preflight) made(object resource.Ref, live *metav1.PartialObjectMetadata) bool {
	proven := record.IsManagedBy(live, string(record.FieldOwner)) ||
		slices.ContainsFunc(p.inventory, func(a *inventory.Entry) bool { return slices.Contains(a.UIDs, live.UID) })
	for _, r := range p.records {
		proven = proven || strings.HasPrefix(r.Objects[object.ID()].Revision, string(live.UID)+" ")
	}
	return proven && p.lists(object)
}

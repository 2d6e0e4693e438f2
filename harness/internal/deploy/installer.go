package deploy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// discoveryLag is how long a kind may stay unknown after its CRD is established.
const discoveryLag = 5 * time.Second

// installer tracks which objects of the cluster are a component's.
type installer struct {
	client  *kube.Client
	request Request
	record  record
	others  map[string]record
	probes  []*unstructured.Unstructured
	// items holds those located so far, by their ref's id.
	items   map[string]*item
	changed atomic.Bool
	// release is set once Helm has installed the items.
	release *releaseRecord
}

func newInstaller(ctx context.Context, c *kube.Client, manifests *Manifests) (*installer, error) {
	records, err := readRecords(ctx, c)
	if err != nil {
		return nil, err
	}
	own, ok := records[manifests.component]
	if !ok {
		own = record{Component: manifests.component, Objects: map[string]entry{}}
	}
	delete(records, manifests.component)
	return &installer{client: c, request: manifests.origin.request, record: own, others: records, probes: manifests.probes, items: map[string]*item{}}, nil
}

// locate compares the items with the cluster. It records the new ones before they are applied,
// so that a later install can remove them even if this one fails.
func (in *installer) locate(ctx context.Context, items []*item) error {
	var resolving sync.Mutex
	err := awaitEach(ctx, in.client, items, func(ctx context.Context, it *item) ([]obstacle, error) {
		// One at a time, so that each API group is discovered once.
		resolving.Lock()
		err := place(in.client, it.object)
		resolving.Unlock()
		if meta.IsNoMatchError(err) {
			status := "the cluster has no such kind in " + it.object.GetAPIVersion()
			return []obstacle{{subject: refTo(it.object).String(), status: status, patience: diagnose.Allow(ctx, discoveryLag)}}, nil
		}
		if err != nil {
			return nil, err
		}
		if it.content, err = digest(it.object); err != nil {
			return nil, err
		}
		live, err := refTo(it.object).peek(ctx, in.client)
		if err != nil && webhookDown.MatchString(err.Error()) {
			// It cannot be read without the controller that this install may be about to mend.
			live, err = nil, nil
		}
		if err != nil {
			return refusal(ctx, refTo(it.object), err)
		}
		if live != nil && live.DeletionTimestamp != nil {
			return []obstacle{{subject: refTo(it.object).String(), status: "its last copy is still being deleted"}}, nil
		}
		it.revision = revisionOf(live)
		return nil, nil
	})
	if err != nil {
		return err
	}
	recorded := len(in.record.Objects)
	for _, it := range items {
		object := refTo(it.object)
		if in.items[object.id()] != nil {
			return fault.Change("the manifests have %s twice", object)
		}
		in.items[object.id()] = it
		if _, known := in.record.Objects[object.id()]; !known {
			in.record.Objects[object.id()] = entry{Ref: object, Borrowed: it.revision != "" && !in.madeByAnother(object)}
		}
	}
	if len(in.record.Objects) == recorded {
		return nil
	}
	return in.record.write(ctx, in.client)
}

func (in *installer) madeByAnother(object ref) bool {
	for _, other := range in.others {
		if e, ok := other.Objects[object.id()]; ok && !e.Borrowed {
			return true
		}
	}
	return false
}

// outdated returns the items that differ from the last install, or that were edited since.
func (in *installer) outdated(items []*item) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool {
		last := in.record.Objects[refTo(it.object).id()]
		return it.content == last.Content && it.revision == last.Revision && it.revision != ""
	})
}

// stale returns what earlier installs made and nothing needs any more.
func (in *installer) stale() []ref {
	current := record{Objects: maps.Clone(in.record.Objects)}
	maps.DeleteFunc(current.Objects, func(id string, _ entry) bool { return in.items[id] == nil })
	users := append(slices.Collect(maps.Values(in.others)), current)
	var stale []ref
	for _, e := range in.record.Objects {
		if !e.Borrowed && !slices.ContainsFunc(users, func(r record) bool { return r.needs(e.Ref) }) {
			stale = append(stale, e.Ref)
		}
	}
	return stale
}

func (in *installer) prune(ctx context.Context) error {
	return awaitEach(ctx, in.client, in.stale(), func(ctx context.Context, object ref) ([]obstacle, error) {
		live, err := object.peek(ctx, in.client)
		if err == nil && live != nil {
			if err = remove(ctx, in.client, live); err == nil {
				in.changed.Store(true)
				progress.Note(ctx, "removed %s, which the manifests no longer have", object)
			}
		}
		return refusal(ctx, object, err)
	})
}

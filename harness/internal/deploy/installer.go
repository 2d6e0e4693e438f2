package deploy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/helmrelease"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// installer tracks which objects of the cluster are a component's.
type installer struct {
	client    *kube.Client
	manifests *manifest.Set
	request   manifest.Request
	options   Options
	rollout   *rollout.Rollout

	record       record.Record
	others       map[string]record.Record
	ownerChanged bool
	// inputs and repairs are what the record will have if this install works.
	inputs  record.Inputs
	repairs string
	// release is set once Helm has installed the items.
	release *record.Release
	// items holds those located so far, by their ref's id.
	items   map[string]*item
	changed atomic.Bool

	mu sync.Mutex
	// drifted holds the present revision of each object that is not as recorded, by its ref's id.
	drifted map[string]string
	tunings []report.Tuning
	// unvalidated holds objects as written that the API server has yet to judge.
	unvalidated []*unstructured.Unstructured
}

func newInstaller(ctx context.Context, c *kube.Client, manifests *manifest.Set) (*installer, error) {
	records, err := record.ReadAll(ctx, c)
	if err != nil {
		return nil, err
	}
	own, ok := records[manifests.Request.Component]
	if !ok {
		own = record.Record{Component: manifests.Request.Component, Objects: map[string]record.Entry{}}
	}
	delete(records, manifests.Request.Component)
	return &installer{
		client: c, manifests: manifests, request: manifests.Request, record: own, others: records,
		items: map[string]*item{}, drifted: map[string]string{},
	}, nil
}

// locate tunes the items and compares them with the cluster. It records the new ones before they are
// applied, so that a later install can remove them even if this one fails.
func (in *installer) locate(ctx context.Context, items []*item) error {
	var resolving sync.Mutex
	err := poll.Each(ctx, in.client, items, func(ctx context.Context, it *item) ([]poll.Blocker, error) {
		// One at a time, so that each API group is discovered once.
		resolving.Lock()
		err := resource.ResolveNamespace(in.client, it.object)
		resolving.Unlock()
		if meta.IsNoMatchError(err) {
			status := "the cluster has no such kind in " + it.object.GetAPIVersion()
			return []poll.Blocker{{Subject: resource.RefTo(it.object).String(), Status: status, GracePeriod: diagnose.Allow(ctx, poll.DiscoveryLag)}}, nil
		}
		if err != nil {
			return nil, err
		}
		if err := in.tuneOnce(it); err != nil {
			return nil, err
		}
		live, err := resource.RefTo(it.object).GetMetadata(ctx, in.client)
		if poll.IsWebhookDown(err) {
			// It cannot be read without the controller that this install may be about to mend.
			live, err = nil, nil
		}
		if err != nil {
			return poll.Classify(ctx, resource.RefTo(it.object), err)
		}
		if live != nil && live.DeletionTimestamp != nil {
			return []poll.Blocker{{Subject: resource.RefTo(it.object).String(), Status: "the previous object of this name is still being deleted"}}, nil
		}
		it.revision, it.sentWhole = record.RevisionOf(live), wasSentWhole(live) && in.manifests.Release == nil
		return nil, nil
	})
	if err != nil {
		return err
	}
	recorded := maps.Clone(in.record.Objects)
	for _, it := range items {
		object := resource.RefTo(it.object)
		if in.items[object.ID()] != nil {
			return fault.Change("the manifests define %s twice", object)
		}
		in.items[object.ID()] = it
		e, known := in.record.Objects[object.ID()]
		if !known {
			e = record.Entry{Ref: object, Borrowed: it.revision != "" && !in.madeByAnother(object)}
		}
		e.Hook = in.manifests.Release != nil && helmrelease.IsHook(it.object)
		in.record.Objects[object.ID()] = e
	}
	if maps.Equal(in.record.Objects, recorded) {
		return nil
	}
	return in.record.Write(ctx, in.client)
}

func (in *installer) tuneOnce(it *item) (err error) {
	if it.written != nil {
		return nil
	}
	it.written = it.object.DeepCopy()
	in.noteTunings(it.object, in.manifests.Tune(it.object, in.options.AsWritten))
	if err := in.stamp(it.object); err != nil {
		return err
	}
	it.tuned = it.object.DeepCopy()
	it.content, err = in.contentOf(it.object)
	return err
}

func (in *installer) madeByAnother(object resource.Ref) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(in.others)), func(other record.Record) bool { return other.Made(object.ID()) })
}

// isShared says that another component has the object too.
func (in *installer) isShared(object resource.Ref) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(in.others)), func(other record.Record) bool {
		_, ok := other.Objects[object.ID()]
		return ok && !other.IsReleaseNamespace(object)
	})
}

// isOutdated says that an item differs from the last install, or was edited since.
func (in *installer) isOutdated(it *item) bool {
	id := resource.RefTo(it.object).ID()
	_, drifted := in.drifted[id]
	last := in.record.Objects[id]
	return in.options.NoCache || drifted || it.content != last.Content || it.revision != last.Revision || it.revision == ""
}

func (in *installer) outdated(items []*item) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !in.isOutdated(it) })
}

// current returns the record of only the objects that this install has.
func (in *installer) current() record.Record {
	current := record.Record{Objects: maps.Clone(in.record.Objects)}
	maps.DeleteFunc(current.Objects, func(id string, _ record.Entry) bool { return in.items[id] == nil })
	return current
}

func (in *installer) allRecords() []record.Record {
	return append(slices.Collect(maps.Values(in.others)), in.record)
}

func (in *installer) users() []record.Record {
	return append(slices.Collect(maps.Values(in.others)), in.current())
}

// prune removes what the manifests no longer have, and waits until it is gone.
func (in *installer) prune(ctx context.Context) error {
	if err := markDroppedNamespaces(ctx, in.client, in.record, in.users()); err != nil {
		return err
	}
	if err := in.checkNamespaces(ctx, in.current()); err != nil {
		return err
	}
	stale, err := in.record.StillOurs(ctx, in.client, in.record.UnneededBy(in.users()))
	if err != nil {
		return err
	}
	if err := checkKindsAreOurs(ctx, in.client, stale, in.allRecords()); err != nil {
		return err
	}
	for _, object := range stale {
		in.changed.Store(true)
		progress.Note(ctx, "removing %s, which the manifests no longer have", object)
	}
	return deleteAndWait(ctx, in.client, stale)
}

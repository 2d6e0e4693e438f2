package deploy

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/helmrelease"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/helm"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// checkMethod refuses to install over a component that was installed in another way. Removing that
// first would delete its CRDs, and every object of those kinds.
func (in *installer) checkMethod(release *helm.Release) error {
	last := in.record.Release
	describe := func(namespace, name string) string { return "as Helm release " + namespace + "/" + name }
	had, wanted := "by kustomize", "by kustomize"
	if last != nil {
		had = describe(last.Namespace, last.Name)
	}
	if release != nil {
		wanted = describe(release.Namespace, release.Name)
	}
	if had == wanted || last == nil && len(in.record.Objects) == 0 {
		return nil
	}
	return fault.Usage("on this cluster it is already installed %s, so it cannot be installed %s", had, wanted).
		WithFix("Delete the cluster with e2e-runner down, or use a second cluster with --cluster NAME.")
}

// installRelease is install by way of Helm. It is told why it cannot build on the last one, if so.
func (in *installer) installRelease(ctx context.Context, reinstallReason string) error {
	release := *in.manifests.Release
	written, err := in.manifests.ReleaseAsWritten()
	if err != nil {
		return err
	}
	chart, err := written.Digest()
	if err != nil {
		return err
	}
	wanted := record.Release{Namespace: release.Namespace, Name: release.Name}
	if wanted.Inputs, err = digest([]any{chart, release.Values, in.manifests.Images, in.request.AsShipped, in.options.AsWritten, in.neededInputs()}); err != nil {
		return err
	}
	s := &helmInterceptor{client: in.client, manifests: in.manifests, installer: in}
	cluster := helmrelease.Cluster{REST: in.client.REST, Interceptor: s}
	if wanted.Revision, err = cluster.Deployed(ctx, release.Namespace, release.Name); err != nil {
		return err
	}
	if last := in.record.Release; last != nil && *last == wanted && len(in.drifted) == 0 && reinstallReason == "" {
		return in.checkRelease(ctx)
	}
	objects, hooks, err := written.Render(ctx)
	if err != nil {
		return err
	}
	s.written = slices.Concat(objects, hooks)
	if reinstallReason == "" && !in.request.AsShipped && in.record.Release != nil {
		if reinstallReason, err = whyNotUpgrade(release.Chart, hooks); err != nil {
			return err
		}
	}
	in.record.Release = &record.Release{Namespace: wanted.Namespace, Name: wanted.Name}
	in.changed.Store(true)
	return inOrder([]func() error{
		func() error { return in.record.Write(ctx, in.client) },
		func() error { return in.clearRelease(ctx, reinstallReason) },
		func() error { return in.rollout.Begin(ctx, in.manifests.Objects...) },
		func() (err error) {
			options := helmrelease.Upgrade{ForceConflicts: in.request.ForcesConflicts(), TakeOwnership: in.request.Force, CRDs: !in.request.AsShipped}
			wanted.Revision, err = cluster.Install(ctx, release, options)
			return err
		},
		func() error { return in.pruneRelease(ctx) },
		// A hook may have disturbed the pods, and a chart of CRDs alone has had no such wait yet.
		func() error { return in.rollout.Finish(ctx) },
		func() error {
			return in.validate(ctx, slices.DeleteFunc(hooks, func(hook *unstructured.Unstructured) bool { return in.items[resource.RefTo(hook).ID()] != nil }))
		},
		func() error { return in.validateRest(ctx) },
		func() error {
			progress.Note(ctx, "Helm release %s/%s is at revision %d", wanted.Namespace, wanted.Name, wanted.Revision)
			in.release = &wanted
			return in.commit(ctx)
		},
	})
}

// TestRelease runs the tests of a component's Helm release, and returns how many hooks those are.
func TestRelease(ctx context.Context, c *kube.Client, component string, timeout time.Duration) (tests int, err error) {
	ctx, cancel := poll.WithTimeout(ctx, timeout)
	defer cancel()
	records, err := record.ReadAll(ctx, c)
	if err != nil {
		return 0, err
	}
	release := records[component].Release
	if release == nil {
		return 0, fault.Usage("component %s is not installed as a Helm release", component)
	}
	interceptor := &helmInterceptor{client: c, manifests: &manifest.Set{Request: manifest.Request{Component: component}}}
	return helmrelease.Cluster{REST: c.REST, Interceptor: interceptor}.Test(ctx, release.Namespace, release.Name)
}

// whyNotUpgrade returns how an upgrade could end otherwise than the install on a new cluster, or "".
func whyNotUpgrade(chart *helm.Chart, hooks []*unstructured.Unstructured) (string, error) {
	for _, hook := range hooks {
		has := func(event string) bool { return helm.RunsAt(hook, event) }
		switch {
		case has("pre-install"):
			return "hook " + resource.RefTo(hook).String() + " must run before the release's objects exist", nil
		case has("pre-upgrade") || has("post-install") != has("post-upgrade"):
			return "hook " + resource.RefTo(hook).String() + " does not run in both an install and an upgrade", nil
		}
	}
	if reads, err := chart.ReadsHistory(); err != nil || !reads {
		return "", err
	}
	return "the chart may render differently in an upgrade", nil
}

// clearRelease removes what a new cluster would lack and Helm would leave, such as a hook that failed.
func (in *installer) clearRelease(ctx context.Context, reinstallReason string) error {
	if reinstallReason != "" {
		return in.removeLastInstall(ctx, reinstallReason)
	}
	if in.request.AsShipped {
		return nil
	}
	objects, err := in.removable(ctx)
	if err != nil {
		return err
	}
	return deleteAndWait(ctx, in.client, slices.DeleteFunc(objects, func(object resource.Ref) bool { return !in.record.Objects[object.ID()].Hook || holdsData(object) }))
}

// pruneRelease removes what the chart no longer has and Helm has left, such as a file of crds/.
func (in *installer) pruneRelease(ctx context.Context) error {
	namespace := resource.NamespaceRef(in.record.Release.Namespace)
	if _, recorded := in.record.Objects[namespace.ID()]; recorded && in.items[namespace.ID()] == nil {
		in.items[namespace.ID()] = &item{object: namespace.Empty()}
	}
	if in.request.AsShipped {
		return nil
	}
	return in.prune(ctx)
}

// checkRelease proves that a release which needs no change still works.
func (in *installer) checkRelease(ctx context.Context) error {
	// What a chart renders can depend on the cluster, so the record says which objects count.
	var objects []*unstructured.Unstructured
	for _, id := range slices.Sorted(maps.Keys(in.record.Objects)) {
		e := in.record.Objects[id]
		if kind := e.Ref.GroupKind(); e.Hook || kind == resource.Job || !resource.HasPods(kind) && !resource.IsClusterWide(e.Ref) {
			continue
		}
		if err := poll.Retry(ctx, in.client, func(ctx context.Context) error {
			live, err := e.Ref.Get(ctx, in.client)
			if err == nil {
				objects = append(objects, live)
			} else if client.IgnoreNotFound(err) == nil {
				return fault.Change("%s has just been deleted", e.Ref)
			}
			return err
		}); err != nil {
			return err
		}
	}
	in.tunings = slices.Clone(in.record.Tunings)
	in.rollout.MarkVerified(in.record.Verified)
	return inOrder([]func() error{
		func() error { return in.checkNamespaces(ctx, record.Record{Objects: maps.Clone(in.record.Objects)}) },
		func() error { return in.rollout.Begin(ctx, objects...) },
		func() error { return in.rollout.Finish(ctx) },
		func() error {
			return in.validate(ctx, slices.DeleteFunc(slices.Clone(in.manifests.Objects), func(o *unstructured.Unstructured) bool { return !resource.IsCustomResource(o) }))
		},
		func() error { return in.validateRest(ctx) },
		func() error {
			if !in.ownerChanged {
				return nil
			}
			return in.record.Write(ctx, in.client)
		},
	})
}

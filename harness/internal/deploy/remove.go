package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy/helmrelease"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
	"github.com/trainyard-ci/trainyard/harness/internal/tenancy/inventory"
)

// ownerOf identifies a config among those that may install on one cluster.
func ownerOf(workspace *source.Workspace) string {
	if workspace.ConfigFile != "" {
		return workspace.ConfigFile
	}
	return "profile " + workspace.Config.Name
}

// Unneeded returns the components that this config has installed on the cluster, but for those needed.
// It returns those that are unwanted whichever config has installed them.
func Unneeded(ctx context.Context, c *kube.Client, workspace *source.Workspace, needed []string, unwanted ...string) ([]string, error) {
	records, err := record.ReadAll(ctx, c)
	maps.DeleteFunc(records, func(name string, r record.Record) bool {
		return r.Owner != ownerOf(workspace) && !slices.Contains(unwanted, name) || slices.Contains(needed, name)
	})
	return slices.Sorted(maps.Keys(records)), err
}

// Remove takes components off the cluster, whether or not they work. It runs no Helm hook.
func Remove(ctx context.Context, c *kube.Client, components []string, timeout time.Duration) error {
	ctx, cancel := poll.WithTimeout(ctx, timeout)
	defer cancel()
	staying, err := record.ReadAll(ctx, c)
	if err != nil {
		return err
	}
	var going []record.Record
	for _, name := range components {
		if r, ok := staying[name]; ok {
			going = append(going, r)
			delete(staying, name)
		}
	}
	var objects []resource.Ref
	users := slices.Collect(maps.Values(staying))
	for _, r := range going {
		own, err := r.StillOurs(ctx, c, r.UnneededBy(users))
		if err != nil {
			return err
		}
		objects = append(objects, own...)
	}
	if err := checkKindsAreOurs(ctx, c, objects, slices.Concat(users, going)); err != nil {
		return err
	}
	for _, r := range going {
		if err := r.ForgetRelease(ctx, c); err != nil {
			return err
		}
		if err := markDroppedNamespaces(ctx, c, r, users); err != nil {
			return err
		}
	}
	if err := deleteAndWait(ctx, c, objects); err != nil {
		return fmt.Errorf("removing components %v: %w", components, err)
	}
	for _, r := range going {
		if err := r.Delete(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// removable returns the objects of the last install that are the component's alone.
func (in *installer) removable(ctx context.Context) ([]resource.Ref, error) {
	return in.record.StillOurs(ctx, in.client, in.record.UnneededBy(slices.Collect(maps.Values(in.others))))
}

// removeLastInstall removes the last install, but for what holds data and the custom resources, so that
// this one goes as on a new cluster.
func (in *installer) removeLastInstall(ctx context.Context, reason string) error {
	if len(in.record.Objects) == 0 {
		return nil
	}
	progress.Note(ctx, "removing the previous install first, since %s", reason)
	in.changed.Store(true)
	if err := in.record.ForgetRelease(ctx, in.client); err != nil {
		return err
	}
	objects, err := in.removable(ctx)
	if err != nil {
		return err
	}
	// What stays on a volume may open only with a password that the last install generated.
	hasVolumes := slices.ContainsFunc(objects, func(object resource.Ref) bool { return isVolume(object) || object.GroupKind() == resource.StatefulSet })
	return deleteAndWait(ctx, in.client, slices.DeleteFunc(objects, func(object resource.Ref) bool {
		return holdsData(object) || resource.IsCustomKind(object.GroupKind()) || hasVolumes && object.GroupKind() == resource.Secret
	}))
}

// reinstallReason returns why the install cannot build on the last one, or "".
func (in *installer) reinstallReason(ctx context.Context) (reason string, err error) {
	if in.options.NoCache {
		return "--no-cache is set", nil
	}
	if in.request.AsShipped {
		return "", nil
	}
	err = poll.Retry(ctx, in.client, func(ctx context.Context) error {
		locked, err := rollout.IsLockedOut(ctx, in.client, in.record.Refs(), func(object resource.Ref) bool { return in.drifted[object.ID()] != "" })
		if locked {
			reason = "its webhooks are down and could block the update"
		}
		return err
	})
	return reason, err
}

// checkKindsAreOurs refuses to remove a CRD from someone else's cluster while it has an object that
// no install made. Only an uninstall that the user asks for may take those.
func checkKindsAreOurs(ctx context.Context, c *kube.Client, going []resource.Ref, records []record.Record) error {
	crds := slices.DeleteFunc(slices.Clone(going), func(object resource.Ref) bool { return object.GroupKind() != resource.CRD })
	if len(crds) == 0 {
		return nil
	}
	shared, err := inventory.Read(ctx, c)
	if err != nil {
		return err
	}
	for _, crd := range slices.DeleteFunc(crds, func(crd resource.Ref) bool { return !shared.Has(crd) }) {
		live, err := crd.Get(ctx, c)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		theirs, err := unrecordedObjects(ctx, c, live, records)
		if err != nil {
			return err
		}
		if len(theirs) > 0 {
			return fault.Usage("this run does not need %s, and removing it would delete %s, which Trainyard did not create", crd, theirs[0]).
				WithFix("Delete the objects of that kind, or uninstall everything that Trainyard installed with e2e-runner down --kubeconfig FILE.")
		}
	}
	return nil
}

// unrecordedObjects returns the objects of a CRD's kind that no install made.
func unrecordedObjects(ctx context.Context, c *kube.Client, crd *unstructured.Unstructured, records []record.Record) (objects []resource.Ref, err error) {
	kind, ok := resource.StoredKind(crd)
	if !ok {
		return nil, nil
	}
	err = eachOfKind(ctx, c, kind, func(found *metav1.PartialObjectMetadata) error {
		object := resource.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: found.Namespace, Name: found.Name}
		if !slices.ContainsFunc(records, func(r record.Record) bool { return r.Made(object.ID()) }) {
			objects = append(objects, object)
		}
		return nil
	})
	return objects, err
}

// Uninstall removes a component in the way that it was installed, and waits until its objects are
// gone. It does nothing if the cluster has no record of the component.
func Uninstall(ctx context.Context, c *kube.Client, component string, timeout time.Duration) error {
	ctx, cancel := poll.WithTimeout(ctx, timeout)
	defer cancel()
	manifests := &manifest.Set{Request: manifest.Request{Component: component}}
	in, err := newInstaller(ctx, c, manifests)
	if err != nil {
		return err
	}
	if release := in.record.Release; release != nil {
		err = helmrelease.Cluster{REST: c.REST, Interceptor: &helmInterceptor{client: c, manifests: manifests}}.Uninstall(ctx, release.Namespace, release.Name)
	} else {
		err = in.removeOwn(ctx)
	}
	if err != nil {
		return fmt.Errorf("uninstalling component %s: %w", component, err)
	}
	return in.record.Delete(ctx, c)
}

// removeOwn deletes the objects that are the component's alone, all at once, as kubectl would.
func (in *installer) removeOwn(ctx context.Context) error {
	objects, err := in.removable(ctx)
	if err != nil {
		return err
	}
	if err := DeleteAll(ctx, in.client, objects); err != nil {
		return err
	}
	return AwaitGone(ctx, in.client, objects)
}

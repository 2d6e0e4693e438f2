// Package kustomize renders kustomizations in memory. It never writes beside them.
package kustomize

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest/download"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

// Result is what a rendering gave.
type Result struct {
	Objects []*unstructured.Unstructured
	// Written holds the objects that a user's install would send, where they are not among Objects.
	// Patched holds those that the config's patches changed or deleted, as they were before.
	Written, Patched []*unstructured.Unstructured
	// Substitutions lists the URLs that something stood in for.
	Substitutions []report.Substitution
}

// Render builds the resources and applies the patches to them. Offline, it reaches no URL.
func Render(ctx context.Context, workspace *source.Workspace, spec config.Kustomize, offline bool) (Result, error) {
	r := &renderer{workspace: workspace, offline: offline, without: spec.Without, files: newOverlay(), visited: map[string]bool{}}
	var unpatched []*unstructured.Unstructured
	objects, err := build(ctx, r, spec.Resources, func(resources resmap.ResMap) (_ []*unstructured.Unstructured, err error) {
		if len(r.without) > 0 {
			return nil, fault.Change("no kustomization lists the resource %s, which the config names under kustomize.without", r.without[0])
		}
		if len(spec.Patches) > 0 {
			before := resources.DeepCopy()
			before.RemoveBuildAnnotations()
			if unpatched, err = toObjects(before); err != nil {
				return nil, err
			}
		}
		for _, patch := range spec.Patches {
			if err := applyPatch(resources, patch); err != nil {
				return nil, fmt.Errorf("the config's patch %s: %w", describe(patch), err)
			}
		}
		resources.RemoveBuildAnnotations()
		return toObjects(resources)
	})
	if err != nil {
		return Result{}, err
	}
	plain, err := r.readPlainFiles(ctx, spec.Resources)
	if err != nil {
		return Result{}, err
	}
	patched := without(unpatched, objects)
	written := slices.Concat(patched, without(plain, slices.Concat(objects, patched)))
	return Result{Objects: objects, Written: written, Patched: patched, Substitutions: r.substitutions}, nil
}

type renderer struct {
	workspace *source.Workspace
	offline   bool
	files     *overlay
	// without holds the resources that are yet to be left out.
	without []config.Path
	// visited holds the folders whose kustomizations have been prepared.
	visited map[string]bool
	// standingIn holds the URLs whose stand-ins are being rendered.
	standingIn []string
	// clones holds the URLs that are left for kustomize to fetch with git.
	clones []string
	// skipped is the first URL that was not to be contacted.
	skipped string
	// namesSchema says that a kustomization has the field openapi.
	namesSchema   bool
	roots         int
	substitutions []report.Substitution
}

var (
	fetchFailed = regexp.MustCompile(`failed to run '\S*git |hit \S+ timeout running|no 'git' program|HTTP Error|dial tcp`)
	noSuchRef   = regexp.MustCompile(`couldn't find remote ref|not our ref|repository '[^']*' not found`)
)

// build runs kustomize on a kustomization of our own that lists the paths. It calls finish while
// kustomize still has the schema that they name.
func build[T any](ctx context.Context, r *renderer, paths []config.Path, finish func(resmap.ResMap) (T, error)) (none T, _ error) {
	root, err := r.addRoot(ctx, paths)
	if err != nil {
		return none, err
	}
	if r.skipped != "" {
		return none, download.Skipped{URL: r.skipped}
	}
	return download.WithRetries(ctx, func() (T, error) {
		return exclusively(ctx, func() (T, error) {
			// Kustomize adds a schema to those that it has read before. Reading its own again takes time.
			if r.namesSchema || len(r.clones) > 0 {
				openapi.ResetOpenAPI()
				defer openapi.ResetOpenAPI()
			}
			resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(r.files, root)
			switch {
			case err == nil:
				return finish(resources)
			case len(r.clones) > 0 && fetchFailed.MatchString(err.Error()) && !noSuchRef.MatchString(err.Error()):
				return none, fault.Machine("kustomize cannot fetch %v", r.clones).WithEvidence(err.Error())
			default:
				return none, fault.Change("kustomize cannot build %v", paths).WithEvidence(err.Error())
			}
		})
	})
}

// lock is held while kustomize runs, because it keeps its schemas in unguarded globals.
var lock = make(chan struct{}, 1)

// exclusively calls work, which uses kustomize, when nothing else does. Kustomize takes no
// context, so a cancelled call returns and leaves it to finish alone.
func exclusively[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var none, value T
	select {
	case lock <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if reason := recover(); reason != nil {
				err = fault.Change("the manifests make kustomize panic: %v", reason)
			}
			<-lock
			done <- err
		}()
		value, err = work()
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func toObjects(resources resmap.ResMap) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, resource := range resources.Resources() {
		object := &unstructured.Unstructured{}
		data, err := resource.MarshalJSON()
		if err == nil {
			err = object.UnmarshalJSON(data)
		}
		if err != nil {
			return nil, fault.Change("%s %q is not a Kubernetes object: %w", resource.GetKind(), resource.GetName(), err)
		}
		if object.GetAPIVersion() == "" || object.GetName() == "" {
			return nil, fault.Change("%s %q is not a Kubernetes object: it needs an apiVersion and a name", object.GetKind(), object.GetName())
		}
		objects = append(objects, object)
	}
	return objects, nil
}

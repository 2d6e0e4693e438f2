package load

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const (
	// ourImages begins the name of every image that we build.
	ourImages = "trainyard.local/"
	podLabel  = "io.kubernetes.pod.uid"
)

// PodLister returns the UIDs of the cluster's pods.
type PodLister func(context.Context) (map[string]bool, error)

// DropSuperseded evicts the other tags of those of keep's repositories that are ours. It leaves an
// image that a live container uses.
//
// An exited container holds its layers too, and the kubelet takes up to a minute to remove a deleted
// pod's. So those go with their image. A pod that is still there keeps its containers, and so its logs.
func (l *Loader) DropSuperseded(ctx context.Context, listPods PodLister, keep ...string) error {
	var kept image
	if err := kept.addNames(keep...); err != nil {
		return err
	}
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer l.turn.Release(1)
	return l.eachNode(ctx, func(ctx context.Context, _ int, n *node) error {
		found, err := n.apply(ctx, nil)
		if err != nil || len(superseded(found, kept.names, nil, nil).names) == 0 {
			return err
		}
		containers, err := n.containers(ctx)
		if err != nil {
			return err
		}
		// Listed after the containers, a pod that is missing has been deleted. With no list, the kubelet sees to all.
		pods, err := listPods(ctx)
		return n.evict(ctx, found, superseded(found, kept.names, containers, func(uid string) bool { return err == nil && !pods[uid] }))
	})
}

func superseded(found *state, keep []string, containers []criContainer, deleted func(pod string) bool) (going eviction) {
	repositories := map[string]bool{}
	for _, name := range keep {
		repositories[repository(name)] = strings.HasPrefix(name, ourImages)
	}
	for _, listed := range found.images {
		tags := slices.DeleteFunc(slices.Clone(listed.RepoTags), func(tag string) bool {
			return !repositories[repository(tag)] || slices.Contains(keep, tag)
		})
		users := slices.DeleteFunc(slices.Clone(containers), func(c criContainer) bool { return !c.uses(listed) })
		if len(tags) == 0 || slices.ContainsFunc(users, func(c criContainer) bool { return c.State != "CONTAINER_EXITED" }) {
			continue
		}
		going.names = append(going.names, tags...)
		for _, c := range users {
			if deleted(c.Labels[podLabel]) {
				going.containers = append(going.containers, c.ID)
			}
		}
	}
	return going
}

func repository(name string) string {
	parsed, err := reference.ParseNamed(name)
	if err != nil {
		return ""
	}
	return parsed.Name()
}

// criContainer is a container as the CRI lists it.
type criContainer struct {
	ID, State, ImageRef string
	Image               struct{ Image string }
	Labels              map[string]string
}

func (c criContainer) uses(listed criImage) bool {
	return slices.ContainsFunc(append(listed.names(), listed.ID), func(name string) bool { return name == c.ImageRef || name == c.Image.Image })
}

func (n *node) containers(ctx context.Context) ([]criContainer, error) {
	output, err := n.run(ctx, containersScript)
	if err != nil {
		return nil, n.failed(ctx, "list the containers of", err)
	}
	var list struct{ Containers []criContainer }
	if err := json.Unmarshal(output, &list); err != nil {
		return nil, fault.Machine("read the containers of node %s: %w", n.Name, err)
	}
	return list.Containers, nil
}

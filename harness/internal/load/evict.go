package load

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// ourImages begins the name of every image that we build.
const ourImages = "trainyard.local/"

// Evict removes names from the nodes, and each image with its last name. containerd then frees the
// layers that no other image or container uses. A name that a node doesn't have is no error.
func (l *Loader) Evict(ctx context.Context, refs ...string) error {
	var doomed image
	if err := doomed.addNames(refs...); err != nil {
		return err
	}
	return l.evict(ctx, func(context.Context, *node, *state) ([]string, error) { return doomed.names, nil })
}

// DropSuperseded evicts the other tags of those of keep's repositories that are ours. It leaves an
// image that a live container uses.
func (l *Loader) DropSuperseded(ctx context.Context, keep ...string) error {
	var kept image
	if err := kept.addNames(keep...); err != nil {
		return err
	}
	return l.evict(ctx, func(ctx context.Context, n *node, found *state) ([]string, error) {
		if len(superseded(found, kept.names, nil)) == 0 {
			return nil, nil
		}
		used, err := n.imagesInUse(ctx)
		return superseded(found, kept.names, used), err
	})
}

func superseded(found *state, keep []string, used map[string]bool) (names []string) {
	repositories := map[string]bool{}
	for _, name := range keep {
		repositories[repository(name)] = strings.HasPrefix(name, ourImages)
	}
	for _, listed := range found.images {
		if used[listed.ID] || slices.ContainsFunc(listed.names(), func(name string) bool { return used[name] }) {
			continue
		}
		for _, tag := range listed.RepoTags {
			if repositories[repository(tag)] && !slices.Contains(keep, tag) {
				names = append(names, tag)
			}
		}
	}
	return names
}

func repository(name string) string {
	parsed, err := reference.ParseNamed(name)
	if err != nil {
		return ""
	}
	return parsed.Name()
}

// imagesInUse returns the IDs and names by which containers refer to images. Those that have exited
// don't count, since the kubelet takes up to a minute to remove a replaced pod's.
func (n *node) imagesInUse(ctx context.Context) (map[string]bool, error) {
	output, err := n.run(ctx, containersScript)
	if err != nil {
		return nil, n.failed(ctx, "list the containers of", err)
	}
	var list struct {
		Containers []struct {
			State    string
			ImageRef string
			Image    struct{ Image string }
		}
	}
	if err := json.Unmarshal(output, &list); err != nil {
		return nil, fault.Machine("read the containers of node %s: %w", n.Name, err)
	}
	used := map[string]bool{}
	for _, container := range list.Containers {
		if container.State != "CONTAINER_EXITED" {
			used[container.ImageRef], used[container.Image.Image] = true, true
		}
	}
	return used, nil
}

func (l *Loader) evict(ctx context.Context, choose func(context.Context, *node, *state) ([]string, error)) error {
	l.evicting.Lock()
	defer l.evicting.Unlock()
	return l.eachNode(ctx, func(ctx context.Context, _ int, n *node) error {
		found, err := n.apply(ctx, nil)
		if err != nil {
			return err
		}
		names, err := choose(ctx, n, found)
		steps := removal(found, names)
		if err != nil || len(steps) == 0 {
			return err
		}
		steps.collect()
		_, err = n.settle(ctx, steps, "the removal of "+strings.Join(names, ", "), func(now *state) bool {
			return !slices.ContainsFunc(now.images, func(listed criImage) bool { return len(listed.among(names)) > 0 })
		})
		return err
	})
}

// removal removes by image, never by snapshot, and leaves it to containerd to see what is shared.
func removal(found *state, names []string) (steps change) {
	for _, listed := range found.images {
		going := listed.among(names)
		switch {
		case len(going) == 0:
		case slices.ContainsFunc(listed.RepoTags, func(tag string) bool { return !slices.Contains(going, tag) }):
			steps.add("remove", going...)
		case len(found.recordsOf(listed)) > 0:
			// The CRI keeps a record under the image's ID too, which alone would keep it alive.
			steps.add("remove", found.recordsOf(listed)...)
		}
	}
	return steps
}

package load

import (
	"context"
	"slices"
	"strings"
)

// eviction is what is to go from one node: images' names, and the IDs of containers that hold them.
type eviction struct{ names, containers []string }

// evict removes by image, never by snapshot, and leaves it to containerd to see what is shared.
func (n *node) evict(ctx context.Context, found *state, going eviction) error {
	var steps change
	for _, listed := range found.images {
		switch names := listed.among(going.names); {
		case len(names) == 0:
		case slices.ContainsFunc(listed.RepoTags, func(tag string) bool { return !slices.Contains(names, tag) }):
			steps.add("remove", names...)
		case len(found.recordsOf(listed)) > 0:
			// The CRI keeps a record under the image's ID too, which alone would keep it alive.
			steps.add("remove", found.recordsOf(listed)...)
		}
	}
	if len(steps) == 0 {
		return nil
	}
	if len(going.containers) > 0 {
		steps.add("discard", going.containers...)
	}
	steps.collect()
	_, err := n.applyAndWait(ctx, steps, "the removal of "+strings.Join(going.names, ", "), func(now *state) bool {
		return !slices.ContainsFunc(now.images, func(listed criImage) bool { return len(listed.among(going.names)) > 0 })
	})
	return err
}

package load

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// state is what one node holds.
type state struct {
	disk      string // equal for nodes that share a file system
	free      int64
	snapshots map[string]bool // the committed ones
	images    []criImage
}

// criImage is an image as the CRI, and so the kubelet, sees it.
type criImage struct {
	ID          string
	RepoTags    []string
	RepoDigests []string
}

func (c criImage) names() []string { return slices.Concat(c.RepoTags, c.RepoDigests) }

// parseState reads what stateScript prints: a line on the disk, a table of snapshots, and JSON.
func parseState(output []byte) (*state, error) {
	disk, rest, _ := strings.Cut(string(output), "\n")
	table, images, _ := strings.Cut(rest, "\n{")
	s := &state{snapshots: map[string]bool{}}
	var blockSize int64
	if _, err := fmt.Sscan(disk, &s.disk, &s.free, &blockSize); err != nil {
		return nil, fmt.Errorf("free disk %q: %w", disk, err)
	}
	s.free *= blockSize
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[len(fields)-1] == "Committed" {
			s.snapshots[fields[0]] = true
		}
	}
	var list struct{ Images []criImage }
	if err := json.Unmarshal([]byte("{"+images), &list); err != nil {
		return nil, fmt.Errorf("the CRI's images: %w", err)
	}
	s.images = list.Images
	return s, nil
}

// lacks returns the layers that have no snapshot. A layer counts as present only on top of the same
// layers, and blobs don't count at all: pulled images have none.
func (s *state) lacks(img *image) []layer {
	for i, layer := range img.layers {
		if !s.snapshots[layer.chainID.String()] {
			return img.layers[i:]
		}
	}
	return nil
}

func (s *state) find(img *image) (criImage, bool) {
	i := slices.IndexFunc(s.images, func(listed criImage) bool { return listed.ID == img.id.String() })
	if i < 0 {
		return criImage{}, false
	}
	return s.images[i], true
}

// holds tells whether the image is there under any name. The CRI alone is no proof, because
// containerd records an image before it unpacks it.
func (s *state) holds(img *image) bool {
	_, listed := s.find(img)
	return listed && len(s.lacks(img)) == 0
}

// unnamed returns the image's names that the CRI doesn't resolve to it.
func (s *state) unnamed(img *image) []string {
	listed, _ := s.find(img)
	return slices.DeleteFunc(slices.Clone(img.names), func(name string) bool { return slices.Contains(listed.names(), name) })
}

// serves tells whether a pod could run each image by each of its names.
func (s *state) serves(images ...*image) bool {
	return !slices.ContainsFunc(images, func(img *image) bool { return !s.holds(img) || len(s.unnamed(img)) > 0 })
}

package load

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive/archivetest"
)

// modelNode unpacks as containerd does: by chain ID, opening a blob only if its snapshot is missing.
type modelNode struct {
	snapshots map[string]bool
	received  bytes.Buffer
}

func (m *modelNode) Write(p []byte) (int, error) { return m.received.Write(p) }
func (*modelNode) Close() error                  { return nil }

func chainIDs(layers [][]byte) (ids []string) {
	for i, layer := range layers {
		id := archivetest.Digest(layer).String()
		if i > 0 {
			id = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(ids[i-1]+" "+id)))
		}
		ids = append(ids, id)
	}
	return ids
}

// unpack returns the layer blobs that came and were never opened, or came twice.
func (m *modelNode) unpack(images []archivetest.Image) (wasted int, err error) {
	blobs, unopened := map[v1.Hash][]byte{}, map[v1.Hash]int{}
	var index v1.IndexManifest
	for members := tar.NewReader(&m.received); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		data, _ := io.ReadAll(members)
		if blobs[archivetest.Digest(data)] = data; !json.Valid(data) {
			unopened[archivetest.Digest(data)]++
		} else if header.Name == "index.json" {
			_ = json.Unmarshal(data, &index)
		}
	}
	opened := map[v1.Hash]bool{}
	for _, entry := range index.Manifests {
		var manifest v1.Manifest
		_ = json.Unmarshal(blobs[entry.Digest], &manifest)
		img := images[slices.IndexFunc(images, func(img archivetest.Image) bool { return bytes.Equal(img.Config, blobs[manifest.Config.Digest]) })]
		for i, id := range chainIDs(img.Layers) {
			if m.snapshots[id] {
				continue
			}
			blob := blobs[manifest.Layers[i].Digest]
			if !slices.ContainsFunc([][]byte{img.Layers[i], archivetest.Gzip(img.Layers[i]), archivetest.Zstd(img.Layers[i])}, func(form []byte) bool { return bytes.Equal(form, blob) }) {
				return 0, fmt.Errorf("layer %d of %s did not come", i, img.ID())
			}
			m.snapshots[id], opened[manifest.Layers[i].Digest] = true, true
		}
	}
	for digest, count := range unopened {
		if wasted += count; opened[digest] {
			wasted--
		}
	}
	return wasted, nil
}

func TestWhatIsSentIsSufficientAndMinimal(t *testing.T) {
	t.Parallel()
	// So few layers make repeats, shared prefixes and one layer over different parents common.
	pool := [][]byte{files(), files("a", "a"), files("b", "bb"), files("c", "ccc")}
	formats := slices.Sorted(maps.Keys(archivetest.Formats))
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		stack := func() (layers [][]byte) {
			for range random.IntN(6) {
				layers = append(layers, pool[random.IntN(len(pool))])
			}
			return layers
		}
		var images []archivetest.Image
		for range 1 + random.IntN(3) {
			images = append(images, archivetest.New("amd64", stack()...))
		}
		nodes := make([]*modelNode, 1+random.IntN(3))
		for i := range nodes {
			nodes[i] = &modelNode{snapshots: map[string]bool{}}
			related := images[random.IntN(len(images))].Layers
			for _, id := range slices.Concat(chainIDs(stack()), chainIDs(related[:random.IntN(len(related)+1)])) {
				nodes[i].snapshots[id] = true
			}
		}
		format := formats[random.IntN(len(formats))]
		if err := checkDelivery(t, archivetest.Formats[format](images...).Tar(), images, nodes); err != nil {
			t.Fatalf("seed %d, %s: %v", seed, format, err)
		}
	}
}

func checkDelivery(t *testing.T, data []byte, images []archivetest.Image, nodes []*modelNode) error {
	b, err := fileBatch(t.Context(), func() io.Reader { return bytes.NewReader(data) }, "amd64")
	if err != nil {
		return err
	}
	var streams []*nodeStream
	for _, n := range nodes {
		before := &state{snapshots: maps.Clone(n.snapshots)}
		streams = append(streams, &nodeStream{node: new(node), state: before, held: before, to: n})
	}
	out := newFanOutWriter(b.images, streams, &watchdog{})
	if err := errors.Join(b.read(t.Context(), out.intake), out.finish()); err != nil {
		return err
	}
	for i, n := range nodes {
		want := maps.Clone(n.snapshots)
		for _, img := range images {
			for _, id := range chainIDs(img.Layers) {
				want[id] = true
			}
		}
		wasted, err := n.unpack(images)
		if diff := cmp.Diff(want, n.snapshots); err != nil || wasted > 0 || diff != "" {
			return fmt.Errorf("node %d: error %w; %d layers wasted; snapshots (-want +got):\n%s", i, err, wasted, diff)
		}
	}
	return nil
}

package load

import (
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
)

func diffIDsByFile(listed []archive.Image) map[string]v1.Hash {
	diffIDs := map[string]v1.Hash{}
	for _, img := range listed {
		for _, layer := range img.Layers {
			diffIDs[layer.Name] = layer.DiffID
		}
	}
	return diffIDs
}

// checkPresent refuses an archive that lacks a layer which some node lacks too.
func checkPresent(in *intake, listed []archive.Image) error {
	wanted := in.wanted()
	for _, img := range listed {
		for _, layer := range img.Layers {
			if _, needed := wanted[layer.DiffID]; needed && !layer.Present {
				return archive.Lacks(layer)
			}
		}
	}
	return nil
}

// relay passes an archive's layers on and returns its images. A file that known identifies goes to
// those that lack it. Any other is skipped if admit is nil, and else goes to all nodes if admit agrees.
func relay(ctx context.Context, in *intake, r io.Reader, arch string, known map[string]v1.Hash, admit func(archive.File) error) ([]archive.Image, error) {
	unidentified := map[string]v1.Descriptor{}
	catalog, err := archive.Walk(ctx, watched(r, in.watch), func(file archive.File, content io.Reader) (err error) {
		in.watch.await(sourceSilent)
		diffID, isKnown := known[file.Name]
		switch {
		case isKnown && in.wants(diffID):
			return in.send(ctx, diffID, file, v1.Hash{}, content)
		case in.skipped != nil:
			return in.skipped(file, content)
		case isKnown || admit == nil:
			return nil
		}
		if err = admit(file); err == nil {
			unidentified[file.Name], err = in.nodes.give(ctx, in.nodes.streams, file, v1.Hash{}, content)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	listed, err := catalog.Images(arch)
	for _, img := range listed {
		for _, layer := range img.Layers {
			if blob, sent := unidentified[layer.Name]; sent {
				if err := in.nodes.identify(layer.DiffID, layer.Name, blob); err != nil {
					return nil, err
				}
			}
		}
	}
	return listed, err
}

package unpacked

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

const (
	prelude = "export CONTAINERD_SNAPSHOTTER=overlayfs\n"
	// placeholderType is what the stream processor in session.sh accepts.
	placeholderType types.MediaType = "application/vnd.oci.image.layer.trainyard.placeholder"
)

var (
	//go:embed session.sh
	sessionScript string
	//go:embed unpack.sh
	unpackScript string
)

// Layers holds the bytes of each layer, by chain ID.
type Layers map[string]int64

// Add takes a line that list_layers has printed, and reports whether it was one.
func (l Layers) Add(line string) bool {
	var hex string
	var size int64
	if _, err := fmt.Sscanf(line, "layer %s %d", &hex, &size); err != nil {
		return false
	}
	l["sha256:"+hex] = size
	return true
}

// Bytes returns the size of them all.
func (l Layers) Bytes() (total int64) {
	for _, size := range l {
		total += size
	}
	return total
}

// Session is a container that may write to the store. No layer is removed while one is open.
type Session struct {
	store   *Store
	sidecar *engine.Sidecar
}

// Open starts a session in which the node image's own containerd unpacks layers.
func (s *Store) Open(ctx context.Context, nodeImage string) (*Session, error) {
	return s.start(ctx, nodeImage, "unpack", nil)
}

// List returns the layers and the disk's free bytes. It fails for an image whose nodes cannot link.
func (s *Store) List(ctx context.Context, nodeImage string) (Layers, int64, error) {
	session, err := s.start(ctx, nodeImage, "look", nil)
	if err != nil {
		return nil, 0, err
	}
	defer session.Close()
	if _, err := session.run(ctx, nil, "can_link"); err != nil {
		return nil, 0, err
	}
	return session.List(ctx)
}

// DropChanged removes those of the layers whose files were changed after they were unpacked, even if nodes link to them.
func (s *Store) DropChanged(ctx context.Context, nodeImage string, chainIDs []v1.Hash) error {
	var names []string
	for _, id := range chainIDs {
		names = append(names, id.Hex)
	}
	const script = `cd $store/layers; for layer; do if is_whole $layer && is_changed $layer; then mv $layer /run/session/trash/; fi; done`
	return s.runOnce(ctx, nodeImage, nil, script, names...)
}

// runOnce runs a script in a session of its own.
func (s *Store) runOnce(ctx context.Context, image string, binds map[string]string, script string, args ...string) error {
	session, err := s.start(ctx, image, "look", binds)
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = session.run(ctx, nil, script, args...)
	return err
}

// start gives the container a node's privileges, which unpacking needs for mounts, devices and trusted xattrs.
func (s *Store) start(ctx context.Context, image, purpose string, binds map[string]string) (*Session, error) {
	sidecar, err := s.engine.StartSidecar(ctx, engine.SidecarSpec{
		Image: image, Command: []string{"bash", "-c", prelude + Shell + sessionScript, "session", purpose},
		Privileged: purpose != "look", Volumes: map[string]string{Dir: s.volume}, Binds: binds,
	})
	if err != nil {
		return nil, err
	}
	return &Session{s, sidecar}, nil
}

func (s *Session) run(ctx context.Context, stdin io.Reader, script string, args ...string) ([]byte, error) {
	return s.store.engine.Exec(ctx, s.sidecar.ID, stdin, append([]string{"bash", "-c", prelude + Shell + script, "store"}, args...)...)
}

// List returns the layers and the disk's free bytes.
func (s *Session) List(ctx context.Context) (layers Layers, free int64, err error) {
	output, err := s.run(ctx, nil, `stat --file-system --format '%a %S' $store; list_layers`)
	if err != nil {
		return nil, 0, err
	}
	layers = Layers{}
	for line := range strings.Lines(string(output)) {
		layers.Add(line)
	}
	var blockSize int64
	_, err = fmt.Sscan(string(output), &free, &blockSize)
	return layers, free * blockSize, err
}

// Unpack adds the last of a stack of layers, whose others the store must have. Its tar may be
// compressed, and is nil if Spool has got it. After a failure the session is of no more use.
func (s *Session) Unpack(ctx context.Context, diffIDs []v1.Hash, tar io.Reader) error {
	image, err := placeholderImage(diffIDs, s.store.engine.Arch())
	if err != nil {
		return err
	}
	args := []string{"", base64.StdEncoding.EncodeToString(image)}
	if tar == nil {
		args[0] = diffIDs[len(diffIDs)-1].Hex
	}
	for _, chainID := range archive.ChainIDs(diffIDs) {
		args = append(args, chainID.Hex)
	}
	_, err = s.run(ctx, tar, unpackScript, args...)
	return err
}

// Spool keeps a layer's tar until the session ends, for one that comes before its parent or is needed twice.
func (s *Session) Spool(ctx context.Context, diffID v1.Hash, tar io.Reader) error {
	_, err := s.run(ctx, tar, `exec cat >"/run/session/spool/$1"`, diffID.Hex)
	return err
}

// Activity returns something that changes for as long as any session is unpacking.
func (s *Session) Activity(ctx context.Context) ([]byte, error) {
	return s.run(ctx, nil, `du -sb $store/sessions 2>/dev/null || true`)
}

// Close ends the session. See Store.Wait.
func (s *Session) Close() {
	s.sidecar.Close()
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.store.closed = append(s.store.closed, s.sidecar)
}

// placeholderImage returns an archive that makes containerd unpack /run/layer as the last of the layers.
func placeholderImage(diffIDs []v1.Hash, arch string) ([]byte, error) {
	config, err := json.Marshal(v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers", DiffIDs: diffIDs}})
	if err != nil {
		return nil, err
	}
	entry := archive.Entry{Names: []string{archive.DigestOf(config).String()}, Config: config}
	for _, diffID := range diffIDs[:len(diffIDs)-1] {
		entry.Layers = append(entry.Layers, v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: diffID, Size: 1})
	}
	placeholder := []byte("-")
	entry.Layers = append(entry.Layers, v1.Descriptor{MediaType: placeholderType, Digest: archive.DigestOf(placeholder), Size: 1})
	var image bytes.Buffer
	out := archive.NewWriter(&image)
	if err := out.Put(archive.BlobName(archive.DigestOf(placeholder)), placeholder); err != nil {
		return nil, err
	}
	err = out.Finish(entry)
	return image.Bytes(), err
}

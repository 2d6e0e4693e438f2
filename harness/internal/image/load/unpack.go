package load

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
)

const storeSilent = "the store of unpacked layers took no data"

// unpacker puts layers into the store as they arrive. Only one that comes before its parent, or
// that is needed on two parents, is written down first.
type unpacker struct {
	*intake
	session *unpacked.Session
	store   *state
	spooled map[v1.Hash]bool
}

// unpack reads the batch once, to give the store what it lacks of the images. It returns the bytes
// that took, and the store's state afterwards.
func unpack(ctx context.Context, options Options, nodeImage string, b batch, images []*image) (int64, *state, error) {
	ctx, watch := guard(ctx, options.stall(), storeSilent)
	defer watch.stop(nil)
	session, err := options.Store.Open(ctx, nodeImage)
	if err != nil {
		return 0, nil, err
	}
	defer session.Close()
	layers, _, err := session.List(ctx)
	if err != nil {
		return 0, nil, err
	}
	go watch.poll(ctx, storeSilent, session.Activity)

	u := &unpacker{session: session, store: holding(layers), spooled: map[v1.Hash]bool{}}
	u.intake = newIntake(images, []*state{u.store}, watch)
	u.take = u.receive
	watch.await(sourceSilent)
	if err = b.read(ctx, u.intake); err == nil {
		err = u.checkGiven()
	}
	return u.done, u.store, cmp.Or(context.Cause(ctx), err)
}

// receive leaves the digest to containerd, which checks what it unpacks.
func (u *unpacker) receive(ctx context.Context, diffID v1.Hash, file archive.File, _ v1.Hash, content io.Reader) (err error) {
	defer u.watch.await(sourceSilent)
	u.watch.await(storeSilent)
	tar, release := lend(u.metered(ctx, file, content, storeSilent))
	defer release()
	if uses := slices.DeleteFunc(u.store.missing(u.images), func(l layer) bool { return l.diffID != diffID }); len(uses) == 1 && u.hasParent(uses[0]) {
		err = u.add(ctx, uses[0], tar)
	} else {
		u.spooled[diffID], err = true, u.session.Spool(ctx, diffID, tar)
	}
	for _, waiting := range u.store.missing(u.images) {
		if err == nil && u.spooled[waiting.diffID] && u.hasParent(waiting) {
			u.watch.await(storeSilent)
			err = u.add(ctx, waiting, nil)
		}
	}
	return err
}

func (u *unpacker) hasParent(l layer) bool {
	return l.parent.Hex == "" || u.store.snapshots[l.parent.String()] &&
		!slices.ContainsFunc(u.store.missing(u.images), func(other layer) bool { return other.chainID == l.parent })
}

func (u *unpacker) add(ctx context.Context, l layer, tar io.Reader) error {
	if err := u.session.Unpack(ctx, l.stack, tar); err != nil {
		return err
	}
	u.store.snapshots[l.chainID.String()] = true
	return nil
}

// lend keeps r from being read once release has returned, which an exec that ends early would go on doing.
func lend(r io.Reader) (_ io.Reader, release func()) {
	var mu sync.Mutex
	return readerFunc(func(p []byte) (int, error) {
		if !mu.TryLock() {
			return 0, io.ErrClosedPipe
		}
		defer mu.Unlock()
		return r.Read(p)
	}), mu.Lock
}

package load

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/docker/go-units"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// BudgetError says that images don't fit on the engine's disk.
type BudgetError struct {
	Needed int64 // at the peak
	Free   int64 // within the budget
}

func (e *BudgetError) Error() string {
	return fmt.Sprintf("the images need %s of the engine's disk, and only %s may be used", humanSize(e.Needed), humanSize(e.Free))
}

// demand is what loading some batches asks of the disk, which the nodes' volumes and the store's share.
type demand struct {
	kept      int64
	transient int64            // tars, which are held until the end of their batch
	byImage   map[*image]int64 // kept, with a shared layer counted for the first image that has it
}

// unpack counts what a node or the store lacks of the images, and gives it those snapshots.
func (d *demand) unpack(into *state, images []*image) (blobs int64) {
	for _, img := range images {
		for _, layer := range into.lacks(img) {
			d.kept, blobs = d.kept+layer.unpacked, blobs+layer.blob
			d.byImage[img] += layer.unpacked
			into.snapshots[layer.chainID.String()] = true
		}
	}
	return blobs
}

// check returns the bytes that the batches would leave on the disk, or a BudgetError.
func (l *Loader) check(states []*state, batches []batch) (int64, error) {
	d, store := &demand{byImage: map[*image]int64{}}, storeOf(states)
	states = slices.Clone(states)
	for _, b := range batches {
		var held int64
		images := l.toUnpack(b, states, store)
		// A lone layer cannot come before its parent, so the store never holds its tar.
		inOrder := b.ordered || len(store.missing(images)) == 1
		if blobs := d.unpack(store, images); !inOrder {
			held = blobs
		}
		for i, s := range states {
			_, states[i] = s.linking(store, b.images)
			held += d.unpack(states[i], b.images)
		}
		d.transient = max(d.transient, held)
	}
	free := d.kept + d.transient
	for _, s := range states {
		free = min(free, s.free)
	}
	if l.options.Budget > 0 {
		free = min(free, max(l.options.Budget-l.added.Load(), 0))
	}
	if free < d.kept+d.transient {
		return 0, d.refuse(imagesOf(batches), free)
	}
	return d.kept, nil
}

func (d *demand) refuse(images []*image, free int64) error {
	refusal := &BudgetError{Needed: d.kept + d.transient, Free: free}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) }
	row("IMAGE", "SIZE", "ADDS TO THE DISK")
	for _, img := range images {
		row(img.String(), humanSize(sizeOf(img.layers)), humanSize(d.byImage[img]))
	}
	if d.transient > 0 {
		row("(held while unpacking)", "", humanSize(d.transient))
	}
	row("needed", "", humanSize(refusal.Needed))
	row("free", "", humanSize(free))
	_ = table.Flush() // Writing to a Builder cannot fail.
	return fault.Machine("%w", refusal).WithEvidence(strings.TrimSpace(text.String())).
		WithFix("Free some of Docker's disk space with e2e-runner prune --caches, raise --disk-budget, or load fewer images.")
}

func humanSize(bytes int64) string { return units.HumanSizeWithPrecision(float64(bytes), 3) }

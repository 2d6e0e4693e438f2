package load

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/archive"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// sized returns a batch of one image. Layers of one size are the same layer.
func sized(name string, sizes ...int64) batch {
	img := &image{names: []string{name}}
	for _, size := range sizes {
		img.stack(archive.DigestOf([]byte(humanSize(size))), size, types.OCIUncompressedLayer)
	}
	return batch{images: []*image{img}, ordered: true}
}

func TestBudget(t *testing.T) {
	t.Parallel()
	batches := []batch{sized("a", 100, 10), sized("b", 100, 20)}
	base := batches[0].images[0].layers[0].chainID.String()
	two := func(free int64, stored unpacked.Layers) []*state {
		return []*state{{free: free, stored: stored}, {free: free, stored: stored}}
	}
	for name, c := range map[string]struct {
		states []*state
		budget int64
		want   *BudgetError
	}{
		"streaming has just enough": {states: two(480, nil)},
		"streaming is short":        {states: two(479, nil), want: &BudgetError{480, 479}},
		"a node has the base":       {states: []*state{{free: 280}, {free: 280, snapshots: map[string]bool{base: true}}}},
		"the budget lowers":         {states: two(900, nil), budget: 400, want: &BudgetError{480, 400}},
		"the budget never raises":   {states: two(400, nil), budget: 900, want: &BudgetError{480, 400}},
		"the store counts once":     {states: two(130, unpacked.Layers{})},
		"the store is short":        {states: two(129, unpacked.Layers{}), want: &BudgetError{130, 129}},
		"the store has the base":    {states: two(30, unpacked.Layers{base: 100})},
	} {
		var got *BudgetError
		_, err := (&Loader{options: Options{Budget: c.budget}}).check(c.states, batches)
		errors.As(err, &got)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestTheStoreHoldsTarsOnlyIfTheyMayComeOutOfOrder(t *testing.T) {
	t.Parallel()
	for needed, b := range map[int64]batch{100: sized("lone", 100), 220: sized("stack", 100, 10)} {
		b.ordered = false
		var got *BudgetError
		if _, err := new(Loader).check([]*state{{stored: unpacked.Layers{}}}, []batch{b}); !errors.As(err, &got) || got.Needed != needed {
			t.Errorf("%s: got %v, want %d bytes needed", b.images[0], err, needed)
		}
	}
}

func TestRefusalHasATable(t *testing.T) {
	t.Parallel()
	_, err := new(Loader).check([]*state{{free: 2e9}}, []batch{sized("pytorch", 1e8, 1e9), sized("jax", 1e8, 8e8)})
	const want = `IMAGE                   SIZE   ADDS TO THE DISK
pytorch                 1.1GB  1.1GB
jax                     900MB  800MB
(held while unpacking)         1.1GB
needed                         3GB
free                           2GB`
	if diff := cmp.Diff(want, fault.Explain(err).Evidence); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhatGoesThroughTheStore(t *testing.T) {
	t.Parallel()
	b := sized("app", 1000, 100)
	base := b.images[0].layers[0].chainID.String()
	for name, c := range map[string]struct {
		node        *state
		streamBelow int64
		want        bool
	}{
		"a new image":                       {&state{stored: unpacked.Layers{}}, 50, true},
		"a node without the mount":          {&state{}, 50, false},
		"a large change":                    {&state{stored: unpacked.Layers{base: 1000}}, 50, true},
		"a small change":                    {&state{stored: unpacked.Layers{base: 1000}}, 101, false},
		"a change to a base that kind sent": {&state{stored: unpacked.Layers{}, snapshots: map[string]bool{base: true}}, 50, false},
	} {
		states := []*state{c.node}
		if got := len((&Loader{streamBelow: c.streamBelow}).toUnpack(b, states, storeOf(states))) > 0; got != c.want {
			t.Errorf("%s: %t, want %t", name, got, c.want)
		}
	}
}

func TestChooseNodes(t *testing.T) {
	t.Parallel()
	containers := []engine.Node{
		{Name: "c", Role: "control-plane", Running: true},
		{Name: "lb", Role: "external-load-balancer", Running: true},
		{Name: "w", Role: "worker", Running: true},
		{Name: "stopped", Role: "worker"},
	}
	if got, err := ChooseNodes("k", containers[:3], nil); err != nil || !cmp.Equal(got, []engine.Node{containers[0], containers[2]}) {
		t.Errorf("all nodes: %v, %v", got, err)
	}
	if got, err := ChooseNodes("k", containers, []string{"w", "w"}); err != nil || !cmp.Equal(got, containers[2:3]) {
		t.Errorf("one node: %v, %v", got, err)
	}
	_, err := ChooseNodes("k", containers, nil)
	wantFault(t, err, fault.BlameMachine, "stopped is not running")
	_, err = ChooseNodes("k", containers, []string{"lb"})
	wantFault(t, err, fault.BlameUsage, `no node "lb"`)
	_, err = ChooseNodes("k", nil, nil)
	wantFault(t, err, fault.BlameUsage, `no Kind cluster named "k"`)
}

package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

var twoNodes = []engine.Node{{ID: "a"}, {ID: "b"}}

func TestSweepLeavesAFolderThatIsNotOurs(t *testing.T) {
	t.Parallel()
	cache := t.TempDir()
	file := filepath.Join(cache, "clusters", "prod", "flux.yaml")
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	_, err := NewManager(nil, cache).Sweep(t.Context(), false)
	if _, lost := os.Stat(file); err != nil || lost != nil {
		t.Error(err, lost)
	}
}

func TestOwnershipNeedsEveryContainerID(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		recorded []string
		want     bool
	}{
		{[]string{"b", "a"}, true},
		{[]string{"a", "b", "removed"}, true},
		{[]string{"a"}, false},
		{[]string{"same name", "made again"}, false},
		{nil, false},
	} {
		if got := (record{NodeIDs: test.recorded}).owns(twoNodes); got != test.want {
			t.Errorf("a record of %q owns nodes a and b: %t, want %t", test.recorded, got, test.want)
		}
	}
}

func TestWhyRecreate(t *testing.T) {
	t.Parallel()
	wanted := record{NodeImage: "node:2", NodeImageID: "id2", Workers: 1}
	for _, test := range []struct {
		change func(*record)
		want   string
	}{
		{func(r *record) { r.Keep, r.OwnerPID = true, 7 }, ""},
		{func(r *record) { r.NodeImage = "alias:2" }, ""},
		{func(r *record) { r.Finished = false }, "its creation did not finish"},
		{func(r *record) { r.NodeIDs = append(r.NodeIDs, "c") }, "one of its nodes was removed"},
		{func(r *record) { r.Workers = 3 }, "the number of workers changed from 3 to 1"},
		{func(r *record) { r.NodeImageID = "id1" }, "the tag node:2 now points to a different image"},
		{func(r *record) { r.NodeImage, r.NodeImageID = "node:1", "id1" }, "the node image changed from node:1 to node:2"},
	} {
		existing := wanted
		existing.NodeIDs, existing.Finished = []string{"a", "b"}, true
		test.change(&existing)
		if got := existing.whyRecreate(wanted, twoNodes); got != test.want {
			t.Errorf("%+v: got %q, want %q", existing, got, test.want)
		}
	}
}

func TestRecordIsReadBackOrKnownToBeDamaged(t *testing.T) {
	t.Parallel()
	dir := stateDir(t.TempDir())
	want := record{NodeIDs: []string{"a"}, NodeImage: "node:1", Keep: true, OwnerPID: 7, Finished: true}
	if err := dir.writeRecord(want); err != nil {
		t.Fatal(err)
	}
	if got, err := dir.readRecord(); err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if err := os.WriteFile(dir.record(), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := dir.readRecord(); err != nil || got.whyRecreate(want, twoNodes) != "its record is damaged" {
		t.Errorf("got %+v, %v; want a record that is known to be damaged", got, err)
	}
}

func TestOwnershipByMarkNeedsItOnEveryNode(t *testing.T) {
	t.Parallel()
	ours, other, balancer := engine.Node{ID: "a", Mark: "M"}, engine.Node{ID: "b", Mark: "N"}, engine.Node{ID: "c", Role: "external-load-balancer"}
	for _, test := range []struct {
		mark  string
		nodes []engine.Node
		want  bool
	}{
		{"M", []engine.Node{ours, balancer}, true},
		{"M", []engine.Node{ours, other}, false},
		{"M", twoNodes, false},
		{"", twoNodes, false},
	} {
		if got := (&state{mark: test.mark, nodes: test.nodes}).ours(); got != test.want {
			t.Errorf("mark %q makes %+v ours: %t, want %t", test.mark, test.nodes, got, test.want)
		}
	}
}

func TestBadSpecsAreRefusedWithoutAnEngine(t *testing.T) {
	t.Parallel()
	manager := NewManager(nil, t.TempDir())
	for _, spec := range []Spec{
		{Name: ""}, {Name: ".."}, {Name: "a/b"}, {Name: "Upper"}, {Name: "-a"}, {Name: strings.Repeat("a", 50)},
		{Name: "a", Workers: -1}, {Name: "a", Workers: 33},
	} {
		if _, err := manager.Ensure(t.Context(), spec); err == nil || fault.Explain(err).Blame != fault.BlameUsage {
			t.Errorf("%+v: got %v, want a usage error", spec, err)
		}
	}
}

func TestDeleteLeavesAFolderThatIsNotOurs(t *testing.T) {
	t.Parallel()
	cache := t.TempDir()
	file := filepath.Join(cache, "clusters", "folder-test", "kubeconfig")
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	if testing.Short() {
		t.Skip("needs a Docker engine")
	}
	docker, err := engine.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	err = NewManager(docker, cache).Delete(t.Context(), "folder-test")
	if _, lost := os.Stat(file); lost != nil || err == nil || fault.Explain(err).Blame != fault.BlameUsage {
		t.Errorf("got %v and %v, want a usage error and the file", err, lost)
	}
}

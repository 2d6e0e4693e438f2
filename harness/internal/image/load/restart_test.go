//go:build long

package load

import (
	"context"
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster/clustertest"
)

func (s *fixture) docker(args ...string) {
	s.Helper()
	if output, err := exec.CommandContext(context.WithoutCancel(s.Context()), "docker", args...).CombinedOutput(); err != nil {
		s.Fatalf("%v: %s", err, output)
	}
}

// The worker has a linked layer under a streamed one, and the store is emptied while it is stopped.
func TestImagesSurviveANodeRestartAndATrim(t *testing.T) {
	s := newFixture(t)
	worker, base, unused := s.linking().only(1), runnable(), unique("unused")
	worker.wantLinked(worker.load(s.image(base), s.image(unused).Named("unused")))
	worker.evict("unused")
	img := s.image(base, files("survivor", "yes")).Named("survivor")
	s.load(img)

	s.docker("stop", "--timeout=0", s.nodes[1].Name)
	s.check(worker.store.Wait(t.Context()))
	_, err := worker.store.Trim(t.Context(), unpacked.TrimOptions{})
	s.docker("start", s.nodes[1].Name)
	s.check(err)
	s.sh(s.nodes[1], `timeout 90 sh -c 'until crictl images; do sleep 0.2; done'`)
	if got := s.inStore(unused); got != "" {
		t.Errorf("the store still has %s", got)
	}
	s.wantSent(s.load(img), -1, -1)
	s.wantFiles("docker.io/library/survivor:latest", "id", "survivor=yes")
	worker.wantOwners("docker.io/library/survivor:latest", "/id=0:0")
	if got := s.runPod("survivor", "survivor"); got != img.ID() {
		t.Errorf("the pod runs %s, want %s", got, img.ID())
	}
}

func TestARemovedVolumeIsNoticed(t *testing.T) {
	name := "trainyard-test-" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() { (&fixture{T: t}).docker("volume", "rm", "--force", name) })
	c := clustertest.New(t, clustertest.Options{Volume: name})
	s := &fixture{T: t, engine: c.Engine, nodes: c.Nodes, store: c.Spec.Layers}
	img := s.image(unique("data")).Named("docker.io/library/lost:1")
	s.wantLinked(s.load(img))
	s.check(s.store.Wait(t.Context()))
	s.docker("volume", "rm", name)

	_, err := s.loader(Options{}).Load(t.Context(), s.stored(img))
	wantFault(t, err, fault.BlameMachine, "layers are gone")

	again, err := c.Manager.Ensure(t.Context(), c.Spec)
	s.check(err)
	if s.nodes = again.Nodes; again.Reused {
		t.Fatal("the cluster was reused")
	}
	s.wantLinked(s.load(img))
	s.wantFiles(img.Names[0], "data")
	s.check(s.store.Wait(t.Context()))
}

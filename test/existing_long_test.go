//go:build long

package test

import (
	"os"
	"testing"
)

// TestTrainerOnAnExistingCluster has finalizers, several components and compiled specs, which the
// example operator lacks.
func TestTrainerOnAnExistingCluster(t *testing.T) {
	needsCluster(t)
	c := newExistingCluster(t)
	u := user{dir: t.TempDir()}.with("E2E_KUBECONFIG="+c.kubeconfig, "E2E_REGISTRY="+c.registry+"/e2e", "E2E_PROFILE=trainer")
	c.onNode(t, "kubectl wait --for=create serviceaccount/default --timeout=1m")
	before := c.inventory(t)

	t.Run("a kept Helm release stays until down", func(t *testing.T) {
		withHelm := u.with("E2E_INSTALL=helm")
		t.Log(withHelm.run(t, 0, "up", "managedby").output())
		run, report := withHelm.reported(t, 0, "run", "managedby", "--focus=TrainJob runs", "--shard=1/2")
		run.says("was kept by an earlier run")
		equal(t, "specs that passed", len(report.specsIn("passed"))+len(report.specsIn("known-gap")), 2)
		t.Log(u.run(t, 0, "down").says("removed component trainer").output())
		equal(t, "objects", c.inventory(t), before)
	})

	t.Run("an interrupted spec leaves nothing, and a second run waits its turn", func(t *testing.T) {
		run := u.start(t, "run", "managedby", "--artifacts", t.TempDir())
		run.awaits("suite managedby", 1)
		second := u.start(t, "down")
		second.awaits("waiting for another run", 1)
		c.onNode(t, `timeout 60 sh -c 'until kubectl get trainjobs -A -o name | grep -q .; do sleep 0.2; done'`)
		if err := run.cmd.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		t.Log(run.wait(130).output())
		second.wait(0).says("nothing to remove")
		equal(t, "objects", c.inventory(t), before)
	})
}

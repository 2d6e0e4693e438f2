// Package doctor checks whether a machine can run clusters, and says how to fix one that cannot.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// Status is how a check ended.
type Status string

// The ways in which a check can end. Only Failed means that a run cannot work.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check is one finding.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Err returns the machine's fault if the check failed, or else nil.
func (c Check) Err() error {
	if c.Status != Failed {
		return nil
	}
	return fault.Machine("%s", c.Detail).WithFix("%s", c.Fix)
}

// Cluster is what the checks need to know of a cluster that is to be created.
type Cluster struct {
	// Minor is 34 for Kubernetes 1.34, or 0 if the version is unknown.
	Minor            int
	SetsFailCgroupV1 bool
	// SetsAPIServer says that its Kind config chooses the address or port of its API server.
	SetsAPIServer bool
	// KeepsAPIServerOnLoopback says that its Kind config names a loopback address.
	KeepsAPIServerOnLoopback bool
}

// Needs is what the machine is checked against.
type Needs struct {
	Clusters []Cluster
	// BuildKit is set if an image is certain to be built from a Dockerfile.
	BuildKit bool
	CacheDir string
	// EngineTimeout limits the wait for the engine's first answer.
	EngineTimeout time.Duration
}

// Examine runs every check. What concerns nodes is measured in a container, since the engine may be in a VM.
func Examine(ctx context.Context, needs Needs) []Check {
	docker, err := engine.ConnectWithin(ctx, needs.EngineTimeout)
	var machine engine.Machine
	if err == nil {
		machine, err = docker.Machine(ctx)
	}
	if err != nil {
		checks := []Check{failure("engine", err, "Restart Docker."), Program(ctx, nil)}
		return append(append(checks, skipped("it needs the engine", "address", "platform", "buildkit", "cgroups", "layers", "memory", "privileged", "inotify", "disk")...), CacheDisk(needs.CacheDir))
	}
	checks := []Check{
		{Name: "engine", Status: OK, Detail: fmt.Sprintf("%s %s on %s (%s) at %s", docker.Name(), docker.Version(), machine.System, docker.Arch(), docker.Host())},
		Program(ctx, docker), Address(docker.Host(), docker.Locate(ctx), needs.Clusters...), Platform(docker.Arch()),
		buildKit(ctx, docker, needs.BuildKit), Cgroups(machine, needs.Clusters...), layers(machine), Memory(machine),
	}
	return append(append(checks, inContainer(ctx, docker)...), CacheDisk(needs.CacheDir))
}

// failure uses the error's own fix if it has one.
func failure(name string, err error, fix string) Check {
	explained := fault.Explain(err)
	check := Check{Name: name, Status: Failed, Detail: explained.Error(), Fix: cmp.Or(explained.Fix, fix)}
	if explained.Evidence != "" {
		check.Detail += ": " + explained.Evidence
	}
	return check
}

func skipped(why string, names ...string) (checks []Check) {
	for _, name := range names {
		checks = append(checks, Check{Name: name, Status: Skipped, Detail: why})
	}
	return checks
}

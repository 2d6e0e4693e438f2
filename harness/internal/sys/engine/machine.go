package engine

import (
	"context"
	"slices"
)

// Machine is where the engine runs, which may be a VM or another host.
type Machine struct {
	// ID stays the same when the engine restarts, and at whichever address it is reached.
	ID       string
	System   string
	CgroupV1 bool
	Rootless bool
	Memory   int64
	// ContainerdStore says that the engine keeps images in containerd. An image's ID is then the
	// digest of its manifest or index, not of its config.
	ContainerdStore bool
	// Mirrors are the addresses at which the engine looks for Docker Hub's images first.
	Mirrors []string
	proxied bool
}

// Machine asks the engine about its machine.
func (e *Engine) Machine(ctx context.Context) (Machine, error) {
	info, err := e.api.Info(ctx)
	if err != nil {
		return Machine{}, failed(ctx, err, "describe itself")
	}
	machine := Machine{
		ID: info.ID, System: info.OperatingSystem, CgroupV1: info.CgroupVersion != "2", Memory: info.MemTotal,
		Rootless:        slices.Contains(info.SecurityOptions, "name=rootless"),
		ContainerdStore: slices.Contains(info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}),
		proxied:         info.HTTPProxy != "" || info.HTTPSProxy != "",
	}
	if e.podman {
		machine.ID = podmanID(info.Name, info.DockerRootDir)
	}
	if info.RegistryConfig != nil {
		machine.Mirrors = info.RegistryConfig.Mirrors
	}
	return machine, nil
}

// HasMirrorOrProxy reports whether Docker is set up to reach registries by another way than their
// names. An engine that cannot be reached has none, and one that fails to say is taken to have one.
func HasMirrorOrProxy(ctx context.Context) bool {
	if ConfigHasProxy() {
		return true
	}
	e, err := Connect(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = e.api.Close() }()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	machine, err := e.Machine(ctx)
	return err != nil || machine.proxied || len(machine.Mirrors) > 0
}

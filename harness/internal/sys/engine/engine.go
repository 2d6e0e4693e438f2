// Package engine is our one client of the container engine: Docker, or Podman through its Docker API.
package engine

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/docker/docker/client"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

const connectTimeout = 20 * time.Second

// Engine is a connection to a Docker engine. It is safe for concurrent use.
type Engine struct {
	api     *client.Client
	arch    string
	version string
	host    string
	podman  bool
	// lost ends, with the reason as its cause, once the engine is found to be gone.
	lost context.Context
	lose context.CancelCauseFunc
}

// Connect finds the engine as the docker program does, and checks that we support it.
func Connect(ctx context.Context) (*Engine, error) { return ConnectWithin(ctx, connectTimeout) }

// ConnectWithin is Connect with another limit on the wait for the engine's answer.
func ConnectWithin(ctx context.Context, limit time.Duration) (*Engine, error) {
	target, err := findEndpoint()
	if err != nil {
		return nil, err
	}
	return connect(ctx, target, limit)
}

// ConnectTo is Connect for the engine at host, such as unix:///run/docker.sock, without TLS.
func ConnectTo(ctx context.Context, host string) (*Engine, error) {
	target, err := newEndpoint(host, nil)
	if err != nil {
		return nil, err
	}
	return connect(ctx, target, connectTimeout)
}

func connect(ctx context.Context, target endpoint, limit time.Duration) (*Engine, error) {
	api, err := client.NewClientWithOpts(append(target.options, client.WithAPIVersionNegotiation())...)
	if err != nil {
		return nil, fault.Machine("no Docker engine can be reached at %s: %w", target.host, err).
			WithFix("Check DOCKER_HOST and `docker context ls`.")
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	version, err := api.ServerVersion(limited)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, explainSilence(target.host, err)
	}
	if version.Os != "linux" {
		return nil, fault.Machine("the engine at %s runs %s containers", target.host, version.Os).WithFix("Switch it to Linux containers.")
	}
	e := &Engine{api: api, arch: version.Arch, version: version.Version, host: target.host}
	for _, component := range version.Components {
		e.podman = e.podman || strings.Contains(component.Name, "Podman")
	}
	e.lost, e.lose = context.WithCancelCause(context.Background())
	return e, nil
}

func explainSilence(host string, err error) error {
	if strings.HasSuffix(host, "/podman.sock") {
		return fault.Machine("no Podman answers this user at %s", host).WithEvidence(err.Error()).
			WithFix("For rootful Podman, run: sudo systemctl enable --now podman.socket. Then run e2e-runner as root. " +
				"For rootless Podman, run: systemctl --user enable --now podman.socket")
	}
	if errors.Is(err, os.ErrPermission) {
		return fault.Machine("this user may not use the Docker engine at %s", host).WithEvidence(err.Error()).
			WithFix("Join the group that owns the socket, with: sudo usermod -aG docker $USER. Then log in again, or run: newgrp docker")
	}
	silence := fault.Machine("no Docker engine answers at %s", host).WithEvidence(err.Error())
	if distribution := os.Getenv("WSL_DISTRO_NAME"); distribution != "" {
		return silence.WithFix("Install and start Docker in %s, or turn on Docker Desktop's WSL integration for it.", distribution)
	}
	return silence.WithFix("Install and start Docker, or check DOCKER_HOST and `docker context ls`.")
}

// Host returns the engine's address, such as unix:///var/run/docker.sock.
func (e *Engine) Host() string { return e.host }

// Arch returns the GOARCH of the engine's machine, which may not be ours.
func (e *Engine) Arch() string { return e.arch }

// Version returns the engine's version, such as "26.1.5".
func (e *Engine) Version() string { return e.version }

// failed blames the machine for err, unless it is nil or only follows from ctx having ended.
func failed(ctx context.Context, err error, action string) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault.Machine("the Docker engine could not %s: %w", action, err)
}

package pipeline

import (
	"context"
	"os"

	"github.com/trainyard-ci/trainyard/harness/internal/build"
)

const (
	// DefaultStoreLimit is Options.StoreLimit unless the user gives another.
	DefaultStoreLimit = 20e9
	// NodeRegistry serves Kind's node images, which every run with a registry needs.
	NodeRegistry = "registry-1.docker.io"
)

// LacksRegistry reports whether to go offline when the user has not said. On a hosted runner a name
// that does not resolve is an outage, which must not pass on stand-ins.
func LacksRegistry(ctx context.Context) bool {
	return os.Getenv("GITHUB_ACTIONS") != "true" && !build.RegistryResolves(ctx, NodeRegistry)
}

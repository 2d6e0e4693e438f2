package pipeline

import (
	"context"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
)

// timeoutsOf returns the config's timeouts, or the defaults if it cannot be loaded.
func timeoutsOf(request source.Request) config.Timeouts {
	if c, err := request.Config(); err == nil {
		return c.Timeouts
	}
	return config.DefaultTimeouts()
}

// within does work under the limit that timeouts.KEY sets, and names that key if time runs out.
func within(ctx context.Context, limit config.Duration, key, what string, work func(context.Context) error) error {
	late := fault.Machine("%s took more than %s", what, limit).WithFix("To wait longer, raise timeouts.%s in the config.", key)
	ctx, cancel := context.WithTimeoutCause(ctx, limit.Duration, late)
	defer cancel()
	err := work(ctx)
	if err != nil && context.Cause(ctx) == error(late) { //nolint:errorlint // It must be this very limit.
		return late
	}
	return err
}

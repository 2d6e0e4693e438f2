package diagnose

import (
	"context"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
)

type patienceKey struct{}

// WithPatience sets how long a sign of failure may last before it counts as certain.
func WithPatience(ctx context.Context, patience config.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience.Duration)
}

// Patience returns what WithPatience set, or else the config's default.
func Patience(ctx context.Context) time.Duration {
	if patience, _ := ctx.Value(patienceKey{}).(time.Duration); patience > 0 {
		return patience
	}
	return config.DefaultPatience
}

// Allow returns how long to allow for something that a sound cluster does within usual: longer by as
// much as the patience has been raised.
func Allow(ctx context.Context, usual time.Duration) time.Duration {
	return usual + max(0, Patience(ctx)-config.DefaultPatience)
}

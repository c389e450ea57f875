package reconcile

import (
	"context"

	"keelson/internal/state"
)

// lock takes a cluster's lock. Whatever writes to the cluster must use the context that it returns, or one made from it.
func (e *Engine) lock(ctx context.Context, cluster string) (context.Context, *state.Lock, error) {
	return e.store.Acquire(ctx, cluster, state.LockOptions{Now: e.options.Now})
}

package kube

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"keelson/internal/fence"
)

func TestAWriterThatWakesAfterItsLockHasEndedSendsNoWrite(t *testing.T) {
	f := newFixture(t)
	f.converge(f.addon("app", configMap("settings", "old")))
	plan, before := f.plan(f.addon("app", configMap("settings", "new"))), len(f.writes())

	// The clock jumps and no timer has fired yet, so only the fence can end the context.
	var slept atomic.Int64
	ctx, lost := context.WithCancelCause(t.Context())
	defer lost(nil)
	term := fence.Begin("the lock", time.Now().Add(time.Hour), func() time.Time { return time.Now().Add(time.Duration(slept.Load())) }, lost)
	slept.Store(int64(2 * time.Hour))
	if _, err := f.applyWith(fence.With(ctx, term), plan, ApplyOptions{}); err == nil || !errors.Is(context.Cause(ctx), fence.ErrClosed) {
		t.Errorf("the apply ended with %v", err)
	}
	if writes := f.writes(); len(writes) > before {
		t.Errorf("it wrote %v", writes[before:])
	}
}

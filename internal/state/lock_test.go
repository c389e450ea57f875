package state

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"keelson/internal/fence"
)

// unreliable is a backend that can be cut off.
type unreliable struct {
	backend
	down atomic.Bool
}

func (u *unreliable) put(ctx context.Context, key string, data []byte, previous Version) (Version, error) {
	if u.down.Load() {
		return "", errors.New("no route to host")
	}
	return u.backend.put(ctx, key, data, previous)
}

func acquire(t *testing.T, store *Store, cluster string, options LockOptions) (context.Context, *Lock) {
	t.Helper()
	held, lock, err := store.Acquire(t.Context(), cluster, options)
	check(t, err)
	return held, lock
}

func wantLocked(t *testing.T, store *Store, options LockOptions) {
	t.Helper()
	if _, _, err := store.Acquire(t.Context(), "a", options); !errors.Is(err, ErrLocked) {
		t.Fatalf("a second writer got %v", err)
	}
}

func TestLockLastsUntilItIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t, "file://"+t.TempDir())
		held, lock := acquire(t, store, "a", LockOptions{})
		time.Sleep(10*DefaultLockTime + time.Second)
		check(t, errors.Join(held.Err(), fence.Check(held)))
		wantLocked(t, store, LockOptions{})
		otherHeld, other := acquire(t, store, "b", LockOptions{})
		check(t, errors.Join(other.Release(otherHeld), lock.Release(t.Context())))
		if fence.Check(held) == nil {
			t.Error("a released lock still lets writes through")
		}
		_, lock = acquire(t, store, "a", LockOptions{})
		check(t, lock.Release(t.Context()))
	})
}

func TestHolderThatIsCutOffStopsBeforeAnotherCanStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t, "file://"+t.TempDir())
		link := &unreliable{backend: store.backend}
		held, first := acquire(t, &Store{url: "link", backend: link}, "a", LockOptions{})
		link.down.Store(true)
		<-held.Done()
		if err := fence.Check(context.WithoutCancel(held)); !errors.Is(err, fence.ErrClosed) {
			t.Fatalf("a write that outlives cancellation got %v", err)
		}
		time.Sleep(DefaultLockTime/3 - time.Second)
		wantLocked(t, store, LockOptions{})
		time.Sleep(2 * time.Second)
		_, second := acquire(t, store, "a", LockOptions{})

		// The link is still down, so this would fail if it wrote.
		check(t, first.Release(t.Context()))
		wantLocked(t, store, LockOptions{})
		check(t, second.Release(t.Context()))
	})
}

func TestLockOutlastsAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &unreliable{backend: open(t, "file://"+t.TempDir()).backend}
		held, lock := acquire(t, &Store{url: "link", backend: link}, "a", LockOptions{})
		link.down.Store(true)
		time.Sleep(25 * time.Second)
		link.down.Store(false)
		time.Sleep(5 * time.Minute)
		check(t, errors.Join(held.Err(), lock.Release(held)))
	})
}

func TestHolderLearnsThatItsLockWasBroken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t, "file://"+t.TempDir())
		held, lock := acquire(t, store, "a", LockOptions{})
		check(t, lock.object.Update(t.Context(), func(l *lease) error { *l = lease{}; return nil }))
		time.Sleep(DefaultLockTime/6 + time.Second)
		if cause := context.Cause(held); !errors.Is(cause, fence.ErrClosed) {
			t.Errorf("after a renewal, the holder has %v", cause)
		}
		check(t, lock.Release(held))
	})
}

func TestHolderOnAnotherMachineIsNeverPresumedDead(t *testing.T) {
	const noSuchProcess = 1 << 30
	for name, test := range map[string]struct {
		there, here string
		died        bool
	}{
		"same machine": {"m", "m", true}, "another machine": {"n", "m", false}, "machines unknown": {"", "", false},
	} {
		if died := (lease{Machine: test.there, Process: noSuchProcess}).holderDied(test.here); died != test.died {
			t.Errorf("%s: presumed dead is %v", name, died)
		}
	}
}

package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

// troubled is a folder whose calls are counted, and first meet a fault.
type troubled struct {
	folderBackend
	calls atomic.Int64
	fault atomic.Pointer[func(ctx context.Context, key string) error]
}

func troubledStore(t *testing.T) (*Store, *troubled) {
	folder := &troubled{folderBackend: folderBackend(t.TempDir())}
	folder.suffer(func(context.Context, string) error { return nil })
	return &Store{url: "file://state", backend: guard("file://state", folder)}, folder
}

func (f *troubled) suffer(fault func(ctx context.Context, key string) error) {
	f.calls.Store(0)
	f.fault.Store(&fault)
}

func (f *troubled) get(ctx context.Context, key string) ([]byte, Version, error) {
	f.calls.Add(1)
	if err := (*f.fault.Load())(ctx, key); err != nil {
		return nil, "", err
	}
	return f.folderBackend.get(ctx, key)
}

func (f *troubled) put(ctx context.Context, key string, data []byte, previous Version) (Version, error) {
	f.calls.Add(1)
	if err := (*f.fault.Load())(ctx, "put "+key); err != nil {
		return "", err
	}
	return f.folderBackend.put(ctx, key, data, previous)
}

// readFleet reads a thousand records, as a plan does, and gives the errors.
func readFleet(ctx context.Context, store *Store) (errs []error) {
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(16)
	for i := range 1000 {
		group.Go(func() error {
			if _, _, err := store.Record(fmt.Sprint("c", i)).Read(ctx); err != nil {
				mutex.Lock()
				defer mutex.Unlock()
				errs = append(errs, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

func TestAFleetLearnsOfAnOutageInAFewCallsAndRecovers(t *testing.T) {
	for cause, fault := range map[string]func(context.Context, string) error{
		"connection refused": func(context.Context, string) error {
			time.Sleep(20 * time.Second) // The SDK's attempts.
			return errors.New("connection refused")
		},
		"no answer in time": func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			store, folder := troubledStore(t)
			if errs := readFleet(t.Context(), store); len(errs) > 0 || folder.calls.Load() != 1001 {
				t.Fatalf("a sound store took %d calls, and gave %v", folder.calls.Load(), errs)
			}

			folder.suffer(fault)
			began := time.Now()
			errs := readFleet(t.Context(), store)
			if calls := folder.calls.Load(); len(errs) != 1000 || calls > 17 || time.Since(began) > time.Minute {
				t.Errorf("%d reads failed, in %d calls and %s", len(errs), calls, time.Since(began))
			}
			for _, err := range errs {
				if !strings.HasPrefix(err.Error(), "reading file://state/clusters/c") || !strings.HasSuffix(err.Error(), cause) {
					t.Fatalf("the error is %q", err)
				}
			}

			folder.suffer(func(context.Context, string) error { return nil })
			time.Sleep(outagePause)
			if errs := readFleet(t.Context(), store); len(errs) > 0 {
				t.Errorf("after the outage: %v", errs[0])
			}
		})
	}
}

func TestOneUnreadableObjectIsNoOutage(t *testing.T) {
	store, folder := troubledStore(t)
	folder.suffer(func(_ context.Context, key string) error {
		if strings.HasPrefix(key, "clusters/c7/") {
			return os.ErrPermission
		}
		return nil
	})
	if errs := readFleet(t.Context(), store); len(errs) != 1 {
		t.Errorf("the errors are %v", errs)
	}
}

func TestAWriteIsTriedTheMomentAnOutageEnds(t *testing.T) {
	store, folder := troubledStore(t)
	folder.suffer(func(context.Context, string) error { return errors.New("down") })
	if _, _, err := store.Record("a").Read(t.Context()); err == nil {
		t.Fatal("the store was read")
	}
	folder.suffer(func(context.Context, string) error { return nil })
	_, err := store.Record("a").Write(t.Context(), Record{Owner: "me"}, "")
	check(t, err)
}

func TestAStoreThatTurnsNewerIsLeftAloneAndItsLockGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		store, folder := troubledStore(t)
		held, lock, err := store.Acquire(ctx, "a", LockOptions{})
		check(t, err)
		check(t, store.RefuseNewer(ctx))
		file := filepath.Join(string(folder.folderBackend), markerKey)
		content, err := os.ReadFile(file)
		check(t, err)
		check(t, os.WriteFile(file, []byte(strings.Replace(string(content), `"format": 1`, `"format": 2`, 1)), 0o600))

		time.Sleep(markerAge)
		synctest.Wait()
		folder.suffer(func(_ context.Context, key string) error {
			if key != markerKey {
				t.Errorf("the newer store got the call %s", key)
			}
			return nil
		})
		<-held.Done()
		shelf := ShelfAt[Record](store, "history")
		_, _, readErr := store.Record("a").Read(ctx)
		_, writeErr := store.Record("b").Write(ctx, Record{}, "")
		_, listErr := store.Clusters(ctx)
		for i, err := range []error{readErr, writeErr, listErr, shelf.At("x").Replace(ctx, Record{}), shelf.Remove(ctx, "x"), store.RefuseNewer(ctx), context.Cause(held)} {
			if !errors.Is(err, ErrNewer) {
				t.Errorf("call %d gave the error %v", i, err)
			}
		}
		_ = lock.Release(ctx) // It may not write either, which the fault checks.
	})
}

func TestAnUpdateThatAlwaysConflictsPausesAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, folder := troubledStore(t)
		folder.suffer(func(_ context.Context, key string) error {
			if key == "put orders.json" {
				return ErrConflict
			}
			return nil
		})
		began := time.Now()
		err := store.Orders().Replace(t.Context(), Orders{Pauses: []Pause{{By: "me"}}})
		if calls := folder.calls.Load(); !errors.Is(err, ErrConflict) || calls > 35 || time.Since(began) < 20*time.Second {
			t.Errorf("%d calls in %s gave the error %v", calls, time.Since(began), err)
		}
	})
}

package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"keelson/internal/fence"
)

// DefaultLockTime is how long a lock lasts after its last renewal.
const DefaultLockTime = time.Minute

const releaseTime = 20 * time.Second

// ErrLocked says that another writer has the cluster.
var ErrLocked = errors.New("the cluster is locked")

// lease is the stored form of a lock. The zero value is a free one.
type lease struct {
	Holder string `json:"holder,omitempty"`
	Host   string `json:"host,omitempty"`
	// Machine is equal only between processes that can see each other's ids.
	Machine string `json:"machine,omitempty"`
	Process int    `json:"process,omitempty"`
	// Seconds is how long it lasts after it was written. Expires is that time by its holder's clock.
	Seconds float64   `json:"seconds,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// LockOptions may be the zero value, for DefaultLockTime and time.Now.
type LockOptions struct {
	Time time.Duration
	Now  func() time.Time
}

// Lock is the right to write to one cluster.
type Lock struct {
	object  Object[lease]
	now     func() time.Time
	length  time.Duration
	lease   lease
	version Version
	term    *fence.Term
	stop    context.CancelFunc
	stopped chan struct{}
}

// Acquire takes a cluster's lock or fails with ErrLocked, and renews it until Release. The context that it
// returns ends when the lock can no longer be relied on. From then on no write is sent with it, nor with
// any that is made from it, even by context.WithoutCancel.
func (s *Store) Acquire(ctx context.Context, cluster string, options LockOptions) (context.Context, *Lock, error) {
	host, _ := os.Hostname() // Only a label: an empty one does no harm.
	lock := &Lock{
		object: clusterObject[lease](s, cluster, "lock"), now: options.Now, length: cmp.Or(options.Time, DefaultLockTime),
		stopped: make(chan struct{}),
	}
	if lock.now == nil {
		lock.now = time.Now
	}
	lock.lease = lease{Holder: rand.Text(), Host: host, Machine: machine(), Process: os.Getpid(), Seconds: lock.length.Seconds()}
	if err := lock.findFree(ctx); err != nil {
		return ctx, nil, err
	}
	until, err := lock.extend(ctx)
	if errors.Is(err, ErrConflict) {
		return ctx, nil, fmt.Errorf("%w by a writer that has just taken it", ErrLocked)
	} else if err != nil {
		return ctx, nil, err
	}
	held, lost := context.WithCancelCause(ctx)
	lock.term = fence.Begin("the cluster's lock", until, lock.now, lost)
	held = fence.With(held, lock.term)
	// Renewal outlives a cancelled apply, which still has its record to save.
	ctx, lock.stop = context.WithCancel(context.WithoutCancel(held))
	go lock.keep(ctx)
	return held, lock, nil
}

// findFree notes the version of a lock that may be taken.
func (l *Lock) findFree(ctx context.Context) (err error) {
	var current lease
	if current, l.version, err = l.object.Read(ctx); err != nil || current.Holder == "" || current.holderDied(l.lease.Machine) {
		return err
	}
	left := current.Expires.Sub(l.now())
	if store, hasClock := l.object.store.backend.(clocked); hasClock && current.Seconds > 0 {
		age, known, err := store.age(ctx, l.object.key)
		if err != nil {
			return fmt.Errorf("reading %s: %w", l.object.URL(), err)
		}
		if known {
			left = time.Duration(current.Seconds*float64(time.Second)) - age
		}
	}
	if left > 0 {
		return fmt.Errorf("%w by process %d on %s; if that has died, the lock ends at %s",
			ErrLocked, current.Process, current.Host, l.now().Add(left).UTC().Format(time.RFC3339))
	}
	return nil
}

// extend returns the time until which the holder may write. The last third of a lock is for the calls that are on their way.
func (l *Lock) extend(ctx context.Context) (until time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.length/4)
	defer cancel()
	sent, extended := l.now(), l.lease
	extended.Expires = sent.Add(l.length)
	version, err := l.write(ctx, extended)
	if err == nil {
		l.version = version
	}
	return sent.Add(l.length * 2 / 3), err
}

// write goes on past a conflict with our own earlier write whose reply was lost.
func (l *Lock) write(ctx context.Context, next lease) (Version, error) {
	version, err := l.object.Write(ctx, next, l.version)
	if errors.Is(err, ErrConflict) {
		return l.writeIfOurs(ctx, next)
	}
	return version, err
}

func (l *Lock) writeIfOurs(ctx context.Context, next lease) (Version, error) {
	current, version, err := l.object.Read(ctx)
	if err != nil {
		return "", err
	}
	if current.Holder != l.lease.Holder {
		return "", ErrConflict
	}
	return l.object.Write(ctx, next, version)
}

// keep leaves it to the term to end when renewals fail.
func (l *Lock) keep(ctx context.Context) {
	defer close(l.stopped)
	ticker := time.NewTicker(l.length / 6)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if l.term.Err() != nil {
			return
		}
		switch until, err := l.extend(ctx); {
		case err == nil:
			l.term.Extend(until)
		case errors.Is(err, ErrConflict):
			l.term.End(errors.New("another writer has taken it"))
		default:
			l.term.Failed(err)
		}
	}
}

var errReleased = errors.New("it was released")

// Release closes the fence and frees the lock, even if ctx has ended, unless another writer has taken it over.
func (l *Lock) Release(ctx context.Context) error {
	l.stop()
	<-l.stopped
	write := l.write
	if l.term.Err() != nil {
		write = l.writeIfOurs
	}
	l.term.End(errReleased)
	ctx, cancel := context.WithTimeout(fence.With(context.WithoutCancel(ctx), nil), releaseTime)
	defer cancel()
	if _, err := write(ctx, lease{}); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// holderDied spares a restarted daemon the wait for its own old lease.
func (l lease) holderDied(here string) bool {
	return here != "" && l.Machine == here && errors.Is(syscall.Kill(l.Process, 0), syscall.ESRCH)
}

// machine names this boot and process namespace, or is empty where they can't be told.
func machine() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || namespaceErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + "/" + namespace
}

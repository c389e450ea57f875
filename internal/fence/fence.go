// Package fence stops the writes of a process whose right to write has run out.
//
// Cancelling a context is not enough for that. A process that wakes from a freeze may write before any timer
// has fired, and some writes outlive cancellation on purpose. So the right is a [Term], which travels as a
// value in the context, and which each transport checks just before it sends a write.
package fence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrClosed is in the error of every write that a fence has refused.
var ErrClosed = errors.New("nothing more is written")

// Term is a right to write that ends unless it is extended in time. Once it has ended, it stays so.
type Term struct {
	what  string
	now   func() time.Time
	ended func(error)

	guard sync.Mutex
	until time.Time
	timer *time.Timer
	// failure is why the last renewal failed, and cause why the term has ended.
	failure, cause error
}

// Begin starts a term of what is named, such as "the cluster's lock". It calls ended once, with the cause.
func Begin(what string, until time.Time, now func() time.Time, ended func(error)) *Term {
	t := &Term{what: what, now: now, ended: ended, until: until}
	t.guard.Lock()
	defer t.guard.Unlock()
	t.timer = time.AfterFunc(until.Sub(now()), func() { _ = t.Err() }) // Err ends a term that has run out.
	return t
}

// Extend moves the end of a term that has not ended. Count until from before the renewal was sent.
func (t *Term) Extend(until time.Time) {
	if t.Err() != nil {
		return
	}
	t.guard.Lock()
	defer t.guard.Unlock()
	t.until, t.failure = until, nil
	t.timer.Reset(until.Sub(t.now()))
}

// Failed notes why a renewal failed, in case the term then runs out.
func (t *Term) Failed(err error) {
	t.guard.Lock()
	defer t.guard.Unlock()
	t.failure = err
}

// End ends the term now, unless it has ended.
func (t *Term) End(why error) {
	t.guard.Lock()
	first := t.cause == nil
	if first {
		t.cause = closed{fmt.Errorf("lost %s, so %w: %w", t.what, ErrClosed, why)}
		t.timer.Stop()
	}
	cause := t.cause
	t.guard.Unlock()
	if first {
		t.ended(cause)
	}
}

// Err is nil while the term lasts. It reads both clocks: the monotonic one may stand still while the
// machine sleeps, and the wall clock may be set back.
func (t *Term) Err() error {
	t.guard.Lock()
	now, until, failure := t.now(), t.until, t.failure
	t.guard.Unlock()
	if !now.Before(until) || !now.Round(0).Before(until.Round(0)) {
		t.End(cmp.Or(failure, errLate))
	}
	t.guard.Lock()
	defer t.guard.Unlock()
	return t.cause
}

var errLate = errors.New("it was not renewed in time")

type closed struct{ error }

func (c closed) Unwrap() error { return c.error }

// RetryableError tells AWS's SDK not to try again.
func (closed) RetryableError() bool { return false }

type key struct{}

// With puts the writes that are made with a context under a term, in place of any other. Nil lifts the fence.
func With(ctx context.Context, term *Term) context.Context {
	return context.WithValue(ctx, key{}, term)
}

// Check comes just before a write. It passes a context that has no fence.
func Check(ctx context.Context) error {
	if term := termOf(ctx); term != nil {
		return term.Err()
	}
	return nil
}

func termOf(ctx context.Context) *Term {
	term, _ := ctx.Value(key{}).(*Term)
	return term
}

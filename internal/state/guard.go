package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"keelson/internal/fence"
)

const (
	// markerKey names the object whose format is that of the whole store. A release raises it before its first write.
	markerKey = "format.json"
	// markerAge is how long a look at the marker is relied on.
	markerAge = 30 * time.Second
	// outagePause is how long reads fail at once after the marker could not be read.
	outagePause = 5 * time.Second
	// callTimeout leaves room for all of the SDK's attempts at a call that is refused.
	callTimeout = 30 * time.Second
	listTimeout = 2 * time.Minute
	// startTimeout is how long a store that is down may delay a daemon's start.
	startTimeout = 3 * time.Second
)

// marker says nothing but what its envelope does.
type marker struct {
	Purpose string `json:"purpose"`
}

// guarded keeps a store of a newer format from being used, and puts a time limit on each call.
//
// The marker also tells an outage from one object's fault: after a call has failed, reads wait for one
// shared look at it, and fail with that. So a fleet finds out in one call that the store is down.
type guarded struct {
	backend
	marker Object[marker]

	mutex  sync.Mutex
	latest *look
	// doubted is true if a call has failed since the latest look began.
	doubted bool
	// marking lets one writer store the marker for all.
	marking chan struct{}
}

// look is one read of the marker. Its other fields are set before done is closed.
type look struct {
	done chan struct{}
	// precedes is true if reads wait for it, and don't run beside it.
	precedes bool
	ended    time.Time
	err      error
	// marked is false for a store that has no marker yet. It is guarded by marking.
	marked bool
}

func guard(url string, inner backend) *guarded {
	return &guarded{
		backend: inner, marking: make(chan struct{}, 1),
		marker: Object[marker]{store: &Store{url: url, backend: inner}, key: markerKey},
	}
}

// RefuseNewer fails only for a store that says promptly that a newer Keelson has written to it.
func (s *Store) RefuseNewer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if g, ok := s.backend.(*guarded); ok {
		if err := g.look(ctx, false).wait(ctx); errors.Is(err, ErrNewer) {
			return err
		}
	}
	return nil
}

func (l *look) isDone() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *look) wait(ctx context.Context) error {
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	switch {
	case l.isDone():
		return l.err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return silence{ctx.Err()}
	}
	return context.Cause(ctx)
}

// look gives the latest one, or starts another. A write is never failed by an earlier
// outage, since it may be an apply's last chance to store what it has done.
func (g *guarded) look(ctx context.Context, forWrite bool) *look {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	last := g.latest
	if last != nil {
		age := time.Since(last.ended)
		switch {
		case last.ended.IsZero():
			return last
		case last.err != nil && !forWrite && age < outagePause:
			return last
		case last.err == nil && (forWrite || !g.doubted) && age < markerAge:
			return last
		}
	}
	next := &look{done: make(chan struct{}), precedes: last != nil && (last.err != nil || g.doubted)}
	g.latest, g.doubted = next, false
	// The caller that came first must not cancel it for the others.
	go g.readMarker(context.WithoutCancel(ctx), next)
	return next
}

func (g *guarded) readMarker(ctx context.Context, l *look) {
	defer close(l.done)
	var content []byte
	var version Version
	err := within(ctx, callTimeout, func(ctx context.Context) (err error) {
		content, version, err = g.backend.get(ctx, markerKey)
		return err
	})
	if err != nil {
		err = fmt.Errorf("the state store can't be read: %w", err)
	} else if version != "" {
		_, err = g.marker.decode(content)
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	l.ended, l.err, l.marked = time.Now(), err, version != ""
}

// within says in plain words that a call has run out of time.
func within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := call(bounded)
	if err != nil && errors.Is(bounded.Err(), context.DeadlineExceeded) {
		return silence{err}
	}
	return err
}

type silence struct{ error }

func (silence) Error() string   { return "it gave no answer in time" }
func (s silence) Unwrap() error { return s.error }

// call notes a failure that may be the whole store's.
func (g *guarded) call(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	err := within(ctx, limit, call)
	if err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, fence.ErrClosed) && !errors.Is(ctx.Err(), context.Canceled) {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.doubted = true
	}
	return err
}

// read runs beside a routine look, which so costs no round trip.
func (g *guarded) read(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	l := g.look(ctx, false)
	if l.precedes || l.isDone() {
		if err := l.wait(ctx); err != nil {
			return err
		}
		return g.call(ctx, limit, call)
	}
	beside, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		if l.wait(beside) != nil {
			cancel()
		}
	}()
	err := g.call(beside, limit, call)
	return cmp.Or(l.wait(ctx), err)
}

func (g *guarded) write(ctx context.Context, call func(context.Context) error) error {
	l := g.look(ctx, true)
	if err := l.wait(ctx); err != nil {
		return err
	}
	return g.call(ctx, callTimeout, func(ctx context.Context) error {
		if err := g.mark(ctx, l); err != nil {
			return err
		}
		return call(ctx)
	})
}

// mark stores the marker in a store that has none.
func (g *guarded) mark(ctx context.Context, l *look) error {
	select {
	case g.marking <- struct{}{}:
		defer func() { <-g.marking }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if l.marked {
		return nil
	}
	_, err := g.marker.Write(ctx, marker{Purpose: "A Keelson that does not know this format leaves the whole store alone."}, "")
	if errors.Is(err, ErrConflict) {
		_, _, err = g.marker.Read(ctx)
	}
	l.marked = err == nil
	return err
}

func (g *guarded) get(ctx context.Context, key string) (data []byte, version Version, err error) {
	err = g.read(ctx, callTimeout, func(ctx context.Context) (err error) {
		data, version, err = g.backend.get(ctx, key)
		return err
	})
	return data, version, err
}

func (g *guarded) list(ctx context.Context, parent string) (folders, files []string, err error) {
	err = g.read(ctx, listTimeout, func(ctx context.Context) (err error) {
		folders, files, err = g.backend.list(ctx, parent)
		return err
	})
	return folders, files, err
}

func (g *guarded) put(ctx context.Context, key string, data []byte, previous Version) (version Version, err error) {
	err = g.write(ctx, func(ctx context.Context) (err error) {
		version, err = g.backend.put(ctx, key, data, previous)
		return err
	})
	return version, err
}

func (g *guarded) remove(ctx context.Context, key string) error {
	return g.write(ctx, func(ctx context.Context) error { return g.backend.remove(ctx, key) })
}

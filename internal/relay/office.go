package relay

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"sync"
	"time"

	"keelson/internal/backoff"
	"keelson/internal/fence"
	"keelson/internal/state"
)

const (
	// keepTime lets the notifier and the pull requests store what a parcel told them, before that is removed.
	keepTime = 3 * time.Second
	// recallTime is how long a parcel is known again, if a sender whose reply was lost writes it twice.
	recallTime = 10 * time.Minute
)

// office is one spell as the leader.
type office struct {
	options  Options
	term     context.Context
	notifier Notifier
	pulls    Pulls
	parcels  state.Shelf[[]letter]
	replies  state.Shelf[answer]
	// answering counts the questions that are being worked on.
	answering sync.WaitGroup
	// delivered has the time for each parcel. Only Lead's goroutine touches it.
	delivered map[string]time.Time
}

// Lead runs the notifier and the pull requests' service, and gives them every replica's letters, until ctx ends.
func (r *Relay) Lead(ctx context.Context) {
	o := &office{
		options: r.options, term: ctx, delivered: map[string]time.Time{},
		parcels: shelf[[]letter](r.options, parcelShelf), replies: shelf[answer](r.options, replyShelf),
	}
	var staff sync.WaitGroup
	if r.options.Notifier != nil {
		o.notifier = r.options.Notifier()
	}
	if r.options.Pulls != nil {
		o.pulls = r.options.Pulls()
	}
	// They stop only when nothing more can be delivered to them.
	working, dismiss := context.WithCancel(context.WithoutCancel(ctx))
	defer dismiss()
	if o.notifier != nil {
		staff.Go(func() { o.notifier.Run(working) })
	}
	if o.pulls != nil {
		staff.Go(func() { o.pulls.Run(working) })
		staff.Go(func() { o.keepTidy(ctx) })
	}
	r.openOffice(ctx, o)
	o.keepCollecting(ctx, r.mail)

	r.guard.Lock()
	r.open = false
	r.guard.Unlock()
	o.answering.Wait()
	dismiss()
	staff.Wait()
	r.closeOffice(o)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCallTime)
	defer cancel()
	_ = o.collect(last, 0) // What stays is delivered again, which is no worse than after a crash.
}

// openOffice delivers what is stored before what this replica still has, which is newer. It opens even if the store is down.
func (r *Relay) openOffice(ctx context.Context, o *office) {
	r.guard.Lock()
	r.office = o
	r.guard.Unlock()
	_ = r.outbox.alone(ctx, func() error { // It fails only when the spell is over.
		_ = o.collect(ctx, keepTime) // The next look comes at once, and logs a failure.
		r.guard.Lock()
		defer r.guard.Unlock()
		if r.open = o.inTerm(); !r.open {
			return nil
		}
		for _, q := range r.outbox.take(math.MaxInt) {
			var l letter
			if json.Unmarshal(q.text, &l) == nil {
				o.deliver(l)
			}
		}
		return nil
	})
}

func (r *Relay) closeOffice(o *office) {
	r.guard.Lock()
	defer r.guard.Unlock()
	if o.notifier != nil {
		_, lost := o.notifier.Backlog()
		r.lost += lost
	}
	r.failures, r.office = r.counts(), nil
}

func (o *office) inTerm() bool { return fence.Check(o.term) == nil && o.term.Err() == nil }

// deliver never blocks.
func (o *office) deliver(l letter) {
	switch {
	case l.Report != nil && o.notifier != nil:
		o.notifier.Post(*l.Report)
	case l.Run != nil && o.pulls != nil:
		o.pulls.Record(*l.Run)
	case l.Question != nil && o.pulls != nil:
		o.answering.Go(func() { o.answer(*l.Question) })
	default:
		o.options.Log.Warn().Msg("another replica sent what this one has no use for; give all of them the same flags for Slack and the forge")
	}
}

func (o *office) keepCollecting(ctx context.Context, mail <-chan struct{}) {
	for failures := 0; ctx.Err() == nil; {
		pause, rings := o.options.Interval, mail
		if err := o.collect(ctx, keepTime); err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			o.options.Log.Warn().Err(err).Msg("collecting the other replicas' reports failed")
			pause, rings, failures = backoff.Delay(failures), nil, failures+1
		}
		for _, at := range o.delivered {
			if time.Since(at) < keepTime && failures == 0 {
				pause = min(pause, keepTime)
			}
		}
		select {
		case <-rings:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// collect delivers the new parcels while the term lasts, and removes those that were delivered long enough ago.
func (o *office) collect(ctx context.Context, keep time.Duration) error {
	var names []string
	if err := call(ctx, func(ctx context.Context) (err error) {
		names, err = o.parcels.Names(ctx)
		return err
	}); err != nil {
		return err
	}
	var spent []string
	for _, name := range names {
		at, known := o.delivered[name]
		switch {
		case known && time.Since(at) >= keep:
			spent = append(spent, name)
		case !known && o.inTerm():
			// To go on past a failure would change the order.
			if err := call(ctx, func(ctx context.Context) error { return o.unpack(ctx, name) }); err != nil {
				return err
			}
		}
	}
	for _, name := range spent {
		if err := call(ctx, func(ctx context.Context) error { return o.parcels.Remove(ctx, name) }); err != nil {
			return err
		}
	}
	maps.DeleteFunc(o.delivered, func(_ string, at time.Time) bool { return time.Since(at) > recallTime })
	return nil
}

func (o *office) unpack(ctx context.Context, name string) error {
	letters, _, err := o.parcels.At(name).Read(ctx)
	if errors.Is(err, state.ErrDamaged) {
		o.options.Log.Error().Err(err).Msg("some of another replica's reports are lost; its log has them")
		letters = nil
	} else if err != nil {
		return err
	}
	for _, l := range letters {
		o.deliver(l)
	}
	o.delivered[name] = time.Now()
	return nil
}

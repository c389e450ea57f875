package daemon

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// slotTime is how long an apply counts against the concurrency. A longer one
// is mostly waiting, and must not keep other clusters waiting with it.
const slotTime = time.Minute

// rank orders those who wait for a slot.
type rank struct {
	// background is work that nobody has just asked for.
	background bool
	// crowd counts the clusters that became due together, so that one cluster's fix passes a change to hundreds.
	crowd int
}

func (r rank) compare(other rank) int {
	switch {
	case r.background == other.background:
		return cmp.Compare(r.crowd, other.crowd)
	case r.background:
		return 1
	default:
		return -1
	}
}

// slots bounds the applies. Background work leaves one free, unless there is only one.
type slots struct {
	size int

	guard             sync.Mutex
	taken, background int
	queue             []*claim
}

type claim struct {
	rank
	granted chan struct{}
}

// take waits for a slot, which is free again on release or after [slotTime].
func (s *slots) take(ctx context.Context, r rank) (release func(), err error) {
	mine := &claim{rank: r, granted: make(chan struct{})}
	s.change(func() {
		s.queue = append(s.queue, mine)
		slices.SortStableFunc(s.queue, func(a, b *claim) int { return a.compare(b.rank) })
	})
	free := sync.OnceFunc(func() { s.change(func() { s.withdraw(mine) }) })
	select {
	case <-mine.granted:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		free()
		return nil, err
	}
	timer := time.AfterFunc(slotTime, free)
	return func() {
		timer.Stop()
		free()
	}, nil
}

func (s *slots) withdraw(c *claim) {
	if i := slices.Index(s.queue, c); i >= 0 {
		s.queue = slices.Delete(s.queue, i, i+1)
		return
	}
	if s.taken--; c.background {
		s.background--
	}
}

// change makes an edit, and then grants what it can.
func (s *slots) change(edit func()) {
	s.guard.Lock()
	defer s.guard.Unlock()
	edit()
	for len(s.queue) > 0 && s.taken < s.size {
		next := s.queue[0]
		if next.background {
			if s.background >= max(s.size-1, 1) {
				return
			}
			s.background++
		}
		s.taken++
		s.queue = slices.Delete(s.queue, 0, 1)
		close(next.granted)
	}
}

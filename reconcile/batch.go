package reconcile

import (
	"context"
	"sync"

	"keelson/clouds"
)

// batch is steps of one stage whose resources one write can create.
type batch struct {
	// gathering ends when each step has either joined or ended without.
	gathering sync.WaitGroup
	guard     sync.Mutex
	joined    []*step

	sending sync.Once
	created map[*step]clouds.Created
}

// seat is one step's place in a batch. A nil one is that of a step that goes alone.
type seat struct {
	batch  *batch
	step   *step
	arrive func()
}

// seatsFor batches only steps of one depth, of which none can be waiting for another.
func seatsFor(steps []*step) map[*step]*seat {
	type key struct {
		name  string
		depth int
	}
	alike := map[key][]*step{}
	for _, step := range steps {
		if step.destroy || step.Op == Update {
			continue
		}
		if driver, ok := step.want.Driver.(clouds.Batcher); ok && driver.Batch() != "" {
			at := key{driver.Batch(), step.depth}
			alike[at] = append(alike[at], step)
		}
	}
	seats := map[*step]*seat{}
	for _, steps := range alike {
		shared := &batch{}
		shared.gathering.Add(len(steps))
		for _, step := range steps {
			seats[step] = &seat{batch: shared, step: step, arrive: sync.OnceFunc(shared.gathering.Done)}
		}
	}
	return seats
}

// leave tells the batch not to wait for a step that has ended.
func (s *seat) leave() {
	if s != nil {
		s.arrive()
	}
}

// createTogether reports whether the batch's one write made the step's resource. After any
// failure each step goes alone, so that it meets its own error and holds up no other.
func (r *run) createTogether(ctx context.Context, s *seat) (clouds.Created, bool) {
	if s == nil {
		return clouds.Created{}, false
	}
	b := s.batch
	b.guard.Lock()
	b.joined = append(b.joined, s.step)
	b.guard.Unlock()
	s.arrive()
	b.gathering.Wait()
	b.sending.Do(func() { b.created = r.send(ctx, b.joined) })
	created, ok := b.created[s.step]
	return created, ok
}

func (r *run) send(ctx context.Context, steps []*step) map[*step]clouds.Created {
	created := map[*step]clouds.Created{}
	if len(steps) < 2 {
		return created
	}
	drivers := make([]clouds.Driver, len(steps))
	for i, step := range steps {
		drivers[i] = step.want.Driver
	}
	_ = r.withWorker(ctx, func() error { // The steps' own attempts will say what is wrong.
		results, err := drivers[0].(clouds.Batcher).CreateAll(ctx, r.call(steps[0].want.Key), drivers)
		for i := 0; err == nil && i < len(steps); i++ {
			created[steps[i]] = results[i]
		}
		return err
	})
	return created
}

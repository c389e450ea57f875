package evaluate

import (
	"sync/atomic"
	"time"
)

// watch times the steps that a child is running.
type watch struct {
	limit   time.Duration
	kill    func()
	running map[int64]timedStep
	// late is the first step that ran past the limit.
	late atomic.Pointer[step]
}

type timedStep struct {
	step  step
	timer *time.Timer
}

func newWatch(limit time.Duration, kill func()) *watch {
	return &watch{limit: limit, kill: kill, running: map[int64]timedStep{}}
}

func (w *watch) begin(number int64, s step) {
	w.running[number] = timedStep{s, time.AfterFunc(w.limit, func() {
		w.late.CompareAndSwap(nil, &s)
		w.kill()
	})}
}

func (w *watch) end(number int64) {
	w.running[number].timer.Stop()
	delete(w.running, number)
}

// stop gives the step that ran past the limit, or else any that was running, or nil.
func (w *watch) stop() (blamed *step, timedOut bool) {
	for _, each := range w.running {
		each.timer.Stop()
		blamed = &each.step
	}
	if late := w.late.Load(); late != nil {
		return late, true
	}
	return blamed, false
}

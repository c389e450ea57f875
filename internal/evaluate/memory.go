package evaluate

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"keelson/clouds"
	"keelson/internal/memo"
	"keelson/policy"
)

// These bound what is remembered of children's answers, in bytes. Up to twice as much is held.
const (
	mostAnswerBytes = 8 << 20
	mostChartBytes  = 32 << 20
)

// memory is shared by the evaluations of a [Series]. Each key covers all that the child is given.
type memory struct {
	// answers is needed since a daemon asks the same at every drift check.
	answers  *memo.Table[memo.Key, []policy.Violation]
	renderer *renderer
	turns    *turns
	// hints are those of the series' last evaluation.
	hints atomic.Pointer[hints]

	// builtIn is the policy of a repository that has none of its own, and mutex keeps it to one question at a time.
	builtIn func() (*policy.Set, error)
	mutex   sync.Mutex
}

func newMemory() *memory {
	t := newTurns(runtime.GOMAXPROCS(0))
	m := &memory{answers: memo.New[memo.Key, []policy.Violation](mostAnswerBytes), renderer: newRenderer(t), turns: t}
	m.builtIn = sync.OnceValues(func() (*policy.Set, error) { return policy.Load(nil, policy.Options{}) })
	m.hints.Store(&hints{})
	return m
}

// turns bounds the children that run at once at plan time, as each is timed and takes memory.
type turns struct {
	// routine has fewer places than all, so a changed cluster never queues behind drift checks.
	all, routine chan struct{}
}

func newTurns(cores int) *turns {
	cores = min(cores, maxLanes)
	return &turns{all: make(chan struct{}, max(cores, 2)), routine: make(chan struct{}, max(cores-1, 1))}
}

// take runs work when its turn comes.
func (t *turns) take(ctx context.Context, work func() error) error {
	queues := []chan struct{}{t.all}
	if clouds.IsRoutine(ctx) {
		queues = []chan struct{}{t.routine, t.all}
	}
	for _, queue := range queues {
		select {
		case queue <- struct{}{}:
			defer func() { <-queue }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return work()
}

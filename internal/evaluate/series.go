package evaluate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"keelson/internal/memo"
	"keelson/internal/readlog"
	"keelson/policy"
)

// Series evaluates one version of a repository after another. Each result is what [Evaluate]
// would give, but only the clusters that a change can affect are worked out again, and one
// that comes out as before is the same pointer. The zero value is ready, and is safe for concurrent use.
type Series struct {
	mutex sync.Mutex
	last  legacy
}

// legacy is what an evaluation leaves to the next. No [Evaluation] refers to it, and it is never changed.
type legacy struct {
	hints
	clusters map[memo.Key]*kept
	memory   *memory
}

// hints spare a child work. It checks them against its own files, so they may be of any version of the repository.
type hints struct {
	notes []byte
	// calls are those that the last child made.
	calls []readlog.Call
}

// runWith runs a job on the definitions, on all cores.
func (h hints) runWith(ctx context.Context, j job, fsys fs.FS) (last message, err error) {
	j.files, j.Notes, j.Lanes = newFileServer(fsys, j.limits.Input), h.notes, min(runtime.GOMAXPROCS(0), maxLanes)
	if j.Replies, err = j.files.answerAll(h.calls); err == nil {
		last, err = j.run(ctx)
	}
	if _, isTooMuch := errors.AsType[tooMuchInput](err); isTooMuch && len(h.calls) > 0 {
		// What was read ahead may no longer be needed.
		return hints{notes: h.notes}.runWith(ctx, j, fsys)
	}
	return last, err
}

// Evaluate is the package's [Evaluate]. The files must not change while it runs.
func (s *Series) Evaluate(ctx context.Context, fsys fs.FS, opts ...Option) (*Evaluation, error) {
	e, next, err := evaluate(ctx, fsys, newOptions(opts), s.earlier())
	if err == nil {
		e.memory.hints.Store(new(next.hints))
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.last = next
	}
	return e, err
}

// Try is [Series.Evaluate] for a version that the next does not follow from, such as a pull request's.
func (s *Series) Try(ctx context.Context, fsys fs.FS, opts ...Option) (*Evaluation, error) {
	// It is not trusted, so it must not take the series' turns, or fill its tables.
	earlier := s.earlier()
	earlier.memory = newMemory()
	earlier.memory.hints.Store(new(earlier.hints))
	e, _, err := evaluate(ctx, fsys, newOptions(opts), earlier)
	return e, err
}

func (s *Series) earlier() legacy {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.last
}

func evaluate(ctx context.Context, fsys fs.FS, o options, earlier legacy) (*Evaluation, legacy, error) {
	if o.base != nil {
		o.KeepFleet = o.base.Policy.Judges(policy.TargetFleet)
	}
	e := &Evaluation{options: o, fsys: fsys, base: o.base}
	next, err := e.load(ctx, earlier)
	if err != nil {
		return nil, next, fmt.Errorf("evaluating the repository: %w", err)
	}
	if next.memory = earlier.memory; next.memory == nil {
		next.memory = newMemory()
	}
	e.memory, e.Policy = next.memory, e.result.Policy
	e.index()
	if e.base == nil {
		return e, next, nil
	}
	return e, next, e.askBase(ctx)
}

func (e *Evaluation) load(ctx context.Context, earlier legacy) (next legacy, err error) {
	j := job{options: e.options, depot: newDepot(earlier.clusters)}
	last, err := earlier.runWith(ctx, j, e.fsys)
	if err != nil {
		return next, err
	}
	if err := json.Unmarshal(last.Text, &e.result); err != nil {
		return next, err
	}
	next.notes, next.calls = last.Notes, last.Calls
	next.clusters, err = j.depot.fill(&e.result)
	return next, err
}

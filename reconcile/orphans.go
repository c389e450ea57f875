package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"keelson/internal/state"
	"keelson/schema"
)

// recordsAtOnce bounds the reads of one search for orphans.
const recordsAtOnce = 16

// stray is what the search needs of the record of a cluster that has no definition.
type stray struct {
	version state.Version
	owner   string
	ended   bool
	err     error
}

// strays are those of the last search. Deleted clusters leave their records for good, and each is read once.
type strays struct {
	guard  sync.Mutex
	byName map[string]stray
}

// Orphans names the clusters that were applied from this repository and that it no longer defines.
// It names none unless the repository is complete. If only some records can't be used, it names the others too.
func (e *Engine) Orphans(ctx context.Context, repository *schema.Repository) (orphans []string, _ error) {
	if !repository.Complete {
		return nil, nil
	}
	defined := clustersByName(repository)
	for _, name := range repository.Invalid {
		defined[name] = nil
	}
	isDefined := func(name string) bool { _, known := defined[name]; return known }
	e.recollections.dropIf(func(cluster string, _ recollection) bool { return !isDefined(cluster) })
	names, err := e.store.Clusters(ctx)
	names = slices.DeleteFunc(names, isDefined)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	found, err := e.readStrays(ctx, names)
	if err != nil {
		return nil, err
	}
	var errs []error
	for i, stray := range found {
		if errs = append(errs, stray.err); stray.version != "" && stray.owner == repository.Settings.Owner && !stray.ended {
			orphans = append(orphans, names[i])
		}
	}
	return orphans, errors.Join(errs...)
}

func (e *Engine) readStrays(ctx context.Context, names []string) ([]stray, error) {
	listing, err := e.store.List(ctx, names)
	if err != nil {
		return nil, err
	}
	e.strays.guard.Lock()
	earlier := e.strays.byName
	e.strays.guard.Unlock()

	found := make([]stray, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(recordsAtOnce)
	for i, name := range names {
		if known := earlier[name]; known.version != "" && known.version == listing.RecordVersion(name) {
			found[i] = known
			continue
		}
		group.Go(func() error {
			record, version, err := e.store.Record(name).Read(ctx)
			found[i] = stray{version, record.Owner, endingOf(record) != nil, err}
			if errors.Is(err, state.ErrDamaged) || errors.Is(err, state.ErrNewer) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	latest := map[string]stray{}
	for i, name := range names {
		latest[name] = found[i]
	}
	e.strays.guard.Lock()
	defer e.strays.guard.Unlock()
	e.strays.byName = latest
	return found, nil
}

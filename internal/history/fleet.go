package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"keelson/internal/state"
)

// sweepEvery is how often a Book looks after the history of clusters that have left the fleet.
const sweepEvery = 24 * time.Hour

func (b *Book) fleet(daemon string) state.Object[Fleet] {
	return state.ShelfAt[Fleet](b.store, "daemons", daemon).At("fleet")
}

// SetFleet stores how a daemon sees its clusters. It writes nothing if that is what is stored.
func (b *Book) SetFleet(ctx context.Context, fleet Fleet) error {
	if fleet.Daemon == "" {
		return errors.New("a fleet needs its daemon's name to be recorded")
	}
	fleet = fleet.bounded()
	changed := false
	err := b.fleet(fleet.Daemon).Update(ctx, func(stored *Fleet) error {
		changed = encode(stored) != encode(fleet)
		*stored = fleet
		return nil
	})
	if errors.Is(err, state.ErrDamaged) {
		return b.fleet(fleet.Daemon).Replace(ctx, fleet)
	}
	if err != nil || !changed {
		return err
	}
	return b.sweep(ctx, time.Now())
}

// sweep trims the history of clusters that no daemon has, since no later run will.
func (b *Book) sweep(ctx context.Context, now time.Time) error {
	b.guard.Lock()
	due := now.Sub(b.swept) >= sweepEvery
	if due {
		b.swept = now
	}
	b.guard.Unlock()
	if !due {
		return nil
	}
	fleets, _ := b.Fleets(ctx) // One that can't be read only has its clusters trimmed sooner.
	live := map[string]bool{}
	for _, fleet := range fleets {
		for _, standing := range fleet.Clusters {
			live[standing.Cluster] = live[standing.Cluster] || standing.State != Ended
		}
	}
	names, err := b.Clusters(ctx)
	errs := []error{err}
	for _, name := range names {
		if !live[name] && ctx.Err() == nil {
			errs = append(errs, b.expire(ctx, name, now))
		}
	}
	return errors.Join(errs...)
}

func (b *Book) expire(ctx context.Context, cluster string, now time.Time) error {
	var edited *Timeline
	dropped, err := b.edit(ctx, cluster, now, func(timeline *Timeline) { edited = timeline })
	if err == nil {
		err = b.remove(ctx, cluster, dropped)
	}
	if err == nil && len(edited.Runs)+len(edited.Acts) == 0 {
		err = b.timelines(cluster).Remove(ctx, "timeline")
	}
	return err
}

// Fleet gives what a daemon last stored. Its Daemon is empty if there is nothing.
func (b *Book) Fleet(ctx context.Context, daemon string) (Fleet, error) {
	fleet, _, err := b.fleet(daemon).Read(ctx)
	for _, standing := range fleet.Clusters {
		restoreLists(standing.Held...)
		restoreLists(standing.Drifted...)
	}
	return fleet, err
}

// Fleets gives what each daemon last stored, by its name. With an error, it still gives those that could be read.
func (b *Book) Fleets(ctx context.Context) (fleets []Fleet, err error) {
	daemons, err := state.ShelfAt[Fleet](b.store, "daemons").Folders(ctx)
	errs := []error{err}
	for _, daemon := range daemons {
		fleet, err := b.Fleet(ctx, daemon)
		if errs = append(errs, err); err == nil && fleet.Daemon != "" {
			fleets = append(fleets, fleet)
		}
	}
	return fleets, errors.Join(errs...)
}

// Find gives one cluster's standing.
func (f Fleet) Find(cluster string) (Standing, bool) {
	if i := slices.IndexFunc(f.Clusters, func(s Standing) bool { return s.Cluster == cluster }); i >= 0 {
		return f.Clusters[i], true
	}
	return Standing{}, false
}

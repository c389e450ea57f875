package history

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"keelson/internal/state"
)

// Book keeps the history in a state store. It is safe for concurrent use, also by several processes.
type Book struct {
	store *state.Store

	guard sync.Mutex
	swept time.Time
}

// Open reads and writes nothing.
func Open(store *state.Store) *Book { return &Book{store: store} }

// timelines has one object, so that a cluster's whole past is one read.
func (b *Book) timelines(cluster string) state.Shelf[Timeline] {
	if cluster == "" {
		return state.ShelfAt[Timeline](b.store, "history")
	}
	return state.ShelfAt[Timeline](b.store, "history", cluster)
}

func (b *Book) timeline(cluster string) state.Object[Timeline] {
	return b.timelines(cluster).At("timeline")
}

func (b *Book) runs(cluster string) state.Shelf[Run] {
	return state.ShelfAt[Run](b.store, "history", cluster, "runs")
}

// AddRun stores a run, in place of any with its ID, and drops what retention no longer keeps.
func (b *Book) AddRun(ctx context.Context, run Run) error {
	if run.Cluster == "" || run.ID == "" {
		return errors.New("a run needs a cluster and an ID to be recorded")
	}
	entry := run.Entry()
	dropped, err := b.edit(ctx, run.Cluster, run.Started, func(timeline *Timeline) {
		timeline.Runs = append(slices.DeleteFunc(timeline.Runs, func(e Entry) bool { return e.ID == run.ID }), entry)
	})
	if err != nil {
		return err
	}
	// Most runs are new, and need no read.
	object := b.runs(run.Cluster).At(run.ID)
	if _, err = object.Write(ctx, run.bounded(), ""); errors.Is(err, state.ErrConflict) {
		err = object.Update(ctx, func(stored *Run) error {
			*stored = run.bounded()
			return nil
		})
	}
	return errors.Join(err, b.remove(ctx, run.Cluster, dropped))
}

// AddAct stores what a person has ordered.
func (b *Book) AddAct(ctx context.Context, act Act) error {
	act = act.bounded()
	dropped, err := b.edit(ctx, act.Cluster, act.At, func(timeline *Timeline) {
		timeline.Acts = slices.Insert(timeline.Acts, 0, act)
	})
	return errors.Join(err, b.remove(ctx, act.Cluster, dropped))
}

// edit changes and trims a timeline, and names the stored runs that it no longer lists.
// Runs are entered before they are stored, and listed here before the timeline is read, so
// another writer's new run is never among those, and one that a crash left behind is.
func (b *Book) edit(ctx context.Context, cluster string, now time.Time, change func(*Timeline)) (dropped []string, err error) {
	var stored []string
	if cluster != "" {
		if stored, err = b.runs(cluster).Names(ctx); err != nil {
			return nil, err
		}
	}
	err = b.timeline(cluster).Update(ctx, func(timeline *Timeline) error {
		change(timeline)
		slices.SortFunc(timeline.Runs, func(a, b Entry) int { return strings.Compare(b.ID, a.ID) })
		slices.SortStableFunc(timeline.Acts, func(a, b Act) int { return b.At.Compare(a.At) })
		timeline.trim(now)
		dropped = slices.DeleteFunc(slices.Clone(stored), func(id string) bool {
			return slices.ContainsFunc(timeline.Runs, func(e Entry) bool { return e.ID == id })
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return dropped, nil
}

func (b *Book) remove(ctx context.Context, cluster string, ids []string) error {
	for _, id := range ids {
		if err := b.runs(cluster).Remove(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// Timeline gives a cluster's past in one read. With no cluster, it gives the orders for the whole fleet.
func (b *Book) Timeline(ctx context.Context, cluster string) (Timeline, error) {
	timeline, _, err := b.timeline(cluster).Read(ctx)
	return timeline, err
}

// Run gives one run in full, if it is still kept.
func (b *Book) Run(ctx context.Context, cluster, id string) (run Run, found bool, err error) {
	run, version, err := b.runs(cluster).At(id).Read(ctx)
	run.restoreLists()
	return run, version != "", err
}

// Clusters names those that have had a history.
func (b *Book) Clusters(ctx context.Context) ([]string, error) {
	return b.timelines("").Folders(ctx)
}

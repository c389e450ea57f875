package history

import (
	"context"
	"time"

	"keelson/internal/state"
)

// UnderwayLife is how long a run counts as under way after it was last stored, since its replica may have died.
const UnderwayLife = 45 * time.Second

type underway struct {
	Run  Run       `json:"run"`
	Seen time.Time `json:"seen"`
}

func (b *Book) underway(daemon string) state.Shelf[underway] {
	return state.ShelfAt[underway](b.store, "daemons", daemon, "underway")
}

// SetUnderway shows a run that has not ended to a daemon's other replicas.
func (b *Book) SetUnderway(ctx context.Context, daemon string, run Run) error {
	return b.underway(daemon).At(run.Cluster).Replace(ctx, underway{run.bounded(), time.Now()})
}

// ClearUnderway undoes SetUnderway.
func (b *Book) ClearUnderway(ctx context.Context, daemon, cluster string) error {
	return b.underway(daemon).Remove(ctx, cluster)
}

// Underway gives the run that a replica has lately shown, unless that has ended since.
func (b *Book) Underway(ctx context.Context, daemon, cluster string) (_ Run, found bool, err error) {
	shown, _, err := b.underway(daemon).At(cluster).Read(ctx)
	if err != nil || time.Since(shown.Seen) > UnderwayLife {
		return Run{}, false, err
	}
	_, ended, err := b.Run(ctx, cluster, shown.Run.ID)
	shown.Run.restoreLists()
	return shown.Run, !ended && err == nil, err
}

func (r Run) restoreLists() {
	for _, outcome := range r.Outcomes {
		restoreLists(outcome.Change)
	}
	restoreLists(r.Drifted...)
}

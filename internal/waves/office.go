package waves

import (
	"context"
	"errors"

	"keelson/internal/history"
	"keelson/internal/state"
)

// Office is how people reach the ledgers of all the daemons that share a state store.
type Office struct{ Store *state.Store }

func (o Office) daemons(ctx context.Context) ([]string, error) {
	return state.ShelfAt[Ledger](o.Store, "daemons").Folders(ctx)
}

// Rollouts gives each daemon's. With an error, it still gives those that could be read.
func (o Office) Rollouts(ctx context.Context) (rollouts []history.Rollout, err error) {
	daemons, err := o.daemons(ctx)
	for _, daemon := range daemons {
		ledger, _, readErr := LedgerAt(o.Store, daemon).Read(ctx)
		rollouts, err = append(rollouts, ledger.Summaries()...), errors.Join(err, readErr)
	}
	return rollouts, err
}

// Promote is [Ledger.Promote], in whichever ledger has the id.
func (o Office) Promote(ctx context.Context, id, by string) (shown history.Rollout, err error) {
	daemons, unread := o.daemons(ctx)
	for _, daemon := range daemons {
		err := LedgerAt(o.Store, daemon).Update(ctx, func(ledger *Ledger) (err error) {
			shown, err = ledger.Promote(id, by)
			return err
		})
		if err == nil {
			return shown, nil
		}
		if !errors.Is(err, ErrNoSuchRollout) {
			unread = errors.Join(unread, err)
		}
	}
	if unread != nil {
		return shown, unread
	}
	return shown, ErrNoSuchRollout
}

package reconcile

import (
	"context"
	"crypto/rand"

	"keelson/clouds"
	"keelson/internal/state"
)

// takesToken is true if a stored token is all that it takes to repeat a create safely.
func takesToken(want *clouds.Resource) bool {
	return want.Repeat == clouds.RepeatByToken && !isUnmarked(want)
}

// reserveTokens enters the tokens of new resources ahead of time, so that one write stores them
// all. An intent that a later apply would wait for is still stored only just before its call.
// The function that it returns takes back those that were not used.
func (r *run) reserveTokens() (withdraw func()) {
	var reserved []clouds.Key
	for _, action := range r.plan.delta.actions {
		if action.Op != Create || !takesToken(action.want) || !r.plan.covers(action.Phase) || r.status(action) != "" {
			continue
		}
		if known := r.journal.get(action.want.Key); known.ID == "" && known.Token == "" {
			r.journal.set(action.want.Key, state.Resource{Outputs: known.Outputs, Token: rand.Text()})
			reserved = append(reserved, action.want.Key)
		}
	}
	return func() {
		for _, key := range reserved {
			if known := r.journal.get(key); known.ID == "" && known.Started.IsZero() {
				r.journal.set(key, state.Resource{Outputs: known.Outputs})
			}
		}
	}
}

// recordIntent lets an apply that follows a crash find, or safely repeat, a create.
// For an unmarked resource it is also the only proof of who made it.
func (r *run) recordIntent(ctx context.Context, want *clouds.Resource, before state.Resource) error {
	if want.Repeat == clouds.RepeatRefused && !isUnmarked(want) {
		return nil
	}
	intent := state.Resource{Outputs: before.Outputs, Token: before.Token, Started: r.options.Now().UTC()}
	// A token that already made something would return that again, even once it is deleted.
	if before.ID != "" || before.Token == "" {
		intent.Token = rand.Text()
	}
	r.journal.set(want.Key, intent)
	// A token from before this step was in the record that the run stored as it began.
	if takesToken(want) && intent.Token == before.Token {
		return nil
	}
	return r.journal.saveWithOthers(ctx)
}

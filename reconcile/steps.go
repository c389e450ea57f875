package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"keelson/clouds"
	"keelson/internal/state"
)

const createTries = 3

// notMadeError is that of a create which got no clear answer, and whose resource has not shown up since.
type notMadeError struct{ error }

func (e notMadeError) Unwrap() error { return e.error }

func (r *run) call(key clouds.Key) clouds.Call {
	resolve := func(key clouds.Key) string {
		r.guard.Lock()
		defer r.guard.Unlock()
		return r.ids[key]
	}
	return clouds.Call{ID: resolve(key), Token: r.journal.get(key).Token, Resolve: resolve}
}

func (r *run) create(ctx context.Context, action *action, seat *seat) error {
	want := action.want
	created, adopted, err := r.createOnce(ctx, action, seat)
	// The provider can't repeat these itself. After the wait, this is as safe as the next apply would be.
	for tries := 1; tries < createTries && want.Repeat == clouds.RepeatDuplicates && errors.As(err, new(notMadeError)); tries++ {
		created, adopted, err = r.createOnce(ctx, action, nil)
	}
	if err != nil {
		return err
	}
	intent := r.journal.get(want.Key)
	r.journal.set(want.Key, state.Resource{ID: created.ID, Outputs: created.Outputs, Token: intent.Token, Started: r.options.Now().UTC()})
	r.guard.Lock()
	r.ids[want.Key], r.created[want.Key] = created.ID, true
	r.guard.Unlock()

	if err := r.persist(ctx, action, func() error { return want.Driver.Ready(ctx, r.call(want.Key)) }); err != nil {
		// It may never show up in a read. It stays on record, for the next apply to look for.
		r.guard.Lock()
		delete(r.created, want.Key)
		r.guard.Unlock()
		return err
	}
	return r.set(ctx, action, adopted)
}

// createOnce ends with at most one new resource, whatever the cloud answers. It
// also returns the resource if that turned out to exist already.
func (r *run) createOnce(ctx context.Context, action *action, seat *seat) (created clouds.Created, adopted *clouds.Resource, err error) {
	want, before := action.want, r.journal.get(action.want.Key)
	if err := r.recordIntent(ctx, want, before); err != nil {
		r.journal.set(want.Key, before)
		return created, nil, err
	}
	if created, ok := r.createTogether(ctx, seat); ok {
		return created, nil, nil
	}
	again := false
	attempt := func() (err error) {
		// After a crash, the wait for it to show is counted from the intent, which must be that of the last attempt.
		if again && want.Repeat == clouds.RepeatDuplicates {
			if err := r.recordIntent(ctx, want, before); err != nil {
				return err
			}
		}
		again = true
		created, err = want.Driver.Create(ctx, r.call(want.Key))
		return err
	}
	err = r.persist(ctx, action, attempt)
	doubt, inDoubt := errors.AsType[*clouds.DoubtError](err)
	if !inDoubt {
		// The cloud said no, so there is nothing for a later apply to wait for. But a call with
		// a token may have been sent before, with effect and no reply, so a new resource keeps that.
		if err != nil && ctx.Err() == nil && (!takesToken(want) || before.ID != "") {
			r.journal.set(want.Key, before)
		}
		return created, nil, err
	}

	r.report(action, Waiting, "looking for it, after: "+doubt.Error())
	adopted, err = r.lookFor(ctx, want, r.options.Now().Add(r.options.SettleTime))
	switch {
	case err != nil:
		return created, nil, errors.Join(doubt, err)
	case adopted != nil:
		return clouds.Created{ID: adopted.ID, Outputs: adopted.Outputs}, adopted, nil
	}
	r.journal.set(want.Key, state.Resource{ID: before.ID, Outputs: before.Outputs})
	if doubt.Taken {
		return created, nil, fmt.Errorf("something without this cluster's tags is in the way; remove it, or put the tags back: %w", doubt.Err)
	}
	return created, nil, notMadeError{doubt.Err}
}

func (r *run) update(ctx context.Context, action *action) error {
	return r.set(ctx, action, action.have)
}

// set updates the fields that differ now that every reference is known. With
// no observed resource, those are the ones that a create can't set.
func (r *run) set(ctx context.Context, action *action, have *clouds.Resource) error {
	var changed []string
	if have == nil {
		for _, field := range action.want.Fields {
			if field.Deferred {
				changed = append(changed, field.Path)
			}
		}
	} else if !have.Foreign {
		r.guard.Lock()
		resolved := comparer{ids: maps.Clone(r.ids)}
		r.guard.Unlock()
		for _, difference := range resolved.differences(have, action.want) {
			if difference.Mode != clouds.InPlace {
				return fmt.Errorf("%s turned out to exist with another %s: plan again", have.ID, difference.Path)
			}
			changed = append(changed, difference.Path)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return r.persist(ctx, action, func() error {
		return action.want.Driver.Update(ctx, r.call(action.want.Key), have, changed)
	})
}

func (r *run) destroy(ctx context.Context, action *action) error {
	if err := r.vacate(ctx, action); err != nil {
		return err
	}
	if err := r.persist(ctx, action, func() error { return action.have.Driver.Delete(ctx) }); err != nil {
		return err
	}
	if known := r.journal.get(action.have.Key); known.ID == action.have.ID {
		r.journal.set(action.have.Key, state.Resource{Outputs: known.Outputs})
	}
	return nil
}

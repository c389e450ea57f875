package state

import (
	"context"
	"errors"
	"slices"

	"keelson/internal/backoff"
)

// mostConflicts in a row take about a minute.
const mostConflicts = 12

// Update reads, edits and writes, and starts again if another writer came between.
// It writes nothing if edit fails or changes nothing.
func (o Object[T]) Update(ctx context.Context, edit func(*T) error) error {
	return outlastConflicts(ctx, func() error {
		value, version, err := o.Read(ctx)
		if err != nil {
			return err
		}
		before, err := o.encode(value)
		if err != nil {
			return err
		}
		if err := edit(&value); err != nil {
			return err
		}
		if after, err := o.encode(value); err != nil || slices.Equal(before, after) {
			return err
		}
		_, err = o.Write(ctx, value, version)
		return err
	})
}

// Replace is for an object of which its writer knows the whole truth. It takes the
// place of whatever is stored, even if that is damaged, unless it has a newer format.
func (o Object[T]) Replace(ctx context.Context, value T) error {
	err := o.Update(ctx, func(stored *T) error {
		*stored = value
		return nil
	})
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	content, version, readErr := o.store.backend.get(ctx, o.key)
	if _, now := o.decode(content); readErr != nil || !errors.Is(now, ErrDamaged) {
		return err
	}
	_, err = o.Write(ctx, value, version)
	return err
}

// outlastConflicts tries again at once after the first, which is the usual one.
func outlastConflicts(ctx context.Context, try func() error) error {
	for conflicts := 0; ; conflicts++ {
		err := try()
		if !errors.Is(err, ErrConflict) || conflicts == mostConflicts {
			return err
		}
		if conflicts > 0 && backoff.Pause(ctx, conflicts-1) != nil {
			return err
		}
	}
}

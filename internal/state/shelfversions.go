package state

import "context"

// Versions gives each object's, by its name.
func (s Shelf[T]) Versions(ctx context.Context) (map[string]Version, error) {
	names, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	versions := map[string]Version{}
	for _, name := range names {
		if _, versions[name], err = s.store.backend.get(ctx, s.At(name).key); err != nil {
			return nil, err
		}
	}
	return versions, nil
}

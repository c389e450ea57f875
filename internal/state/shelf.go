package state

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// shelfRoot holds all that is ever removed, so that the right to delete can be confined to it.
const shelfRoot = "journal"

// Shelf is a folder of objects of one type that come and go: history, pull requests and unsent messages.
type Shelf[T any] struct {
	store  *Store
	folder string
}

// ShelfAt names a shelf by its folders, each of which may be any text.
func ShelfAt[T any](s *Store, folders ...string) Shelf[T] {
	path := shelfRoot
	for _, folder := range folders {
		path += "/" + segment(folder)
	}
	return Shelf[T]{store: s, folder: path}
}

// segment escapes a leading dot too, so that no name climbs out of its folder.
func segment(name string) string {
	escaped := url.PathEscape(name)
	if rest, hidden := strings.CutPrefix(escaped, "."); hidden {
		return "%2E" + rest
	}
	return escaped
}

// At is the place of one object.
func (s Shelf[T]) At(name string) Object[T] {
	return Object[T]{store: s.store, key: s.folder + "/" + segment(name) + ".json"}
}

// Names lists the objects, sorted.
func (s Shelf[T]) Names(ctx context.Context) (names []string, err error) {
	_, files, err := s.store.backend.list(ctx, s.folder)
	if err != nil {
		return nil, fmt.Errorf("listing %s/%s: %w", s.store.url, s.folder, err)
	}
	for _, file := range files {
		escaped, isObject := strings.CutSuffix(file, ".json")
		if name, err := url.PathUnescape(escaped); isObject && err == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Versions maps the objects' names to the versions that a read would give.
func (s Shelf[T]) Versions(ctx context.Context) (map[string]Version, error) {
	stamps, err := s.store.backend.stamps(ctx, s.folder+"/")
	if err != nil {
		return nil, fmt.Errorf("listing %s/%s: %w", s.store.url, s.folder, err)
	}
	versions := map[string]Version{}
	for key, listed := range stamps {
		escaped, isObject := strings.CutSuffix(strings.TrimPrefix(key, s.folder+"/"), ".json")
		if name, err := url.PathUnescape(escaped); isObject && err == nil && !strings.Contains(escaped, "/") {
			versions[name] = listed.version
		}
	}
	return versions, nil
}

// Folders lists the shelves under this one, sorted.
func (s Shelf[T]) Folders(ctx context.Context) (names []string, err error) {
	folders, _, err := s.store.backend.list(ctx, s.folder)
	if err != nil {
		return nil, fmt.Errorf("listing %s/%s: %w", s.store.url, s.folder, err)
	}
	for _, folder := range folders {
		if name, err := url.PathUnescape(folder); err == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Remove deletes an object, if it is there.
func (s Shelf[T]) Remove(ctx context.Context, name string) error {
	object := s.At(name)
	if err := s.store.backend.remove(ctx, object.key); err != nil {
		return fmt.Errorf("removing %s: %w", object.URL(), err)
	}
	return nil
}

// Package state keeps what cannot be observed: each cluster's record, keys,
// approval and lock. Every write is conditional, and everything stored carries
// a format version.
package state

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
)

// ErrConflict says that someone else wrote first.
var ErrConflict = errors.New("changed by another writer")

// Version identifies one content of an object. It is empty for an absent object.
type Version string

// backend is a place to keep small objects.
type backend interface {
	// get returns an empty version, and no error, for an absent object.
	get(ctx context.Context, key string) ([]byte, Version, error)
	// put fails with ErrConflict unless the object is at the previous version.
	put(ctx context.Context, key string, data []byte, previous Version) (Version, error)
	// list gives the names directly under a folder.
	list(ctx context.Context, parent string) (folders, files []string, err error)
	// stamps describes every object whose key has the prefix, at any depth.
	stamps(ctx context.Context, prefix string) (map[string]stamp, error)
	// remove succeeds for an absent object.
	remove(ctx context.Context, key string) error
}

// Store is a state store.
type Store struct {
	url     string
	backend backend
	packers sync.Pool
}

// Open understands s3://BUCKET/PREFIX and file://FOLDER. It reads and writes nothing.
func Open(ctx context.Context, address string) (*Store, error) {
	store := &Store{url: strings.TrimRight(address, "/")}
	if folder, ok := strings.CutPrefix(address, "file://"); ok && folder != "" {
		store.backend = guard(store.url, folderBackend(folder))
		return store, nil
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "s3" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		return nil, errors.New("the state store must be given as s3://BUCKET/PREFIX or file:///FOLDER")
	}
	bucket, err := openBucket(ctx, parsed.Host, strings.Trim(parsed.Path, "/"))
	if err != nil {
		return nil, fmt.Errorf("opening the state store %s: %w", address, err)
	}
	store.backend = guard(store.url, bucket)
	return store, nil
}

// Clusters lists the clusters that the store holds anything for.
func (s *Store) Clusters(ctx context.Context) ([]string, error) {
	names, _, err := s.backend.list(ctx, "clusters")
	if err != nil {
		return nil, fmt.Errorf("listing %s/clusters: %w", s.url, err)
	}
	return names, nil
}

// Object is one typed value in the store.
type Object[T any] struct {
	store *Store
	key   string
}

func clusterObject[T any](s *Store, cluster, name string) Object[T] {
	return Object[T]{store: s, key: folderOf(cluster) + name + ".json"}
}

// URL says where the object is.
func (o Object[T]) URL() string { return o.store.url + "/" + o.key }

// Read returns the zero value and an empty version if the object is absent.
func (o Object[T]) Read(ctx context.Context) (T, Version, error) {
	var value T
	data, version, err := o.store.get(ctx, o.key)
	if err != nil {
		return value, "", fmt.Errorf("reading %s: %w", o.URL(), err)
	}
	if version == "" {
		return value, "", nil
	}
	if value, err = o.decode(data); err != nil {
		return value, "", err
	}
	return value, version, nil
}

// Write fails with ErrConflict unless the object is still at the previous version.
func (o Object[T]) Write(ctx context.Context, value T, previous Version) (Version, error) {
	data, err := o.encode(value)
	if err != nil {
		return "", err
	}
	version, err := o.store.backend.put(ctx, o.key, data, previous)
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", o.URL(), err)
	}
	return version, nil
}

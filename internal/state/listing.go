package state

import (
	"bytes"
	"compress/flate"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const clustersFolder = "clusters/"

// stamp is what a listing says of an object.
type stamp struct {
	version Version
	// written tells a lock that was taken and freed from one that was not touched.
	written int64
}

// Listing has the version of each of some clusters' objects, as it was at one time.
type Listing struct {
	store    *Store
	prefixes []string
	// stamps is keyed by a cluster's folder, and then by an object's key.
	stamps map[string]map[string]stamp
}

func folderOf(cluster string) string { return clustersFolder + url.PathEscape(cluster) + "/" }

// List takes one call for each of a few clusters, or else one for each thousand objects. With no cluster named, it lists them all.
func (s *Store) List(ctx context.Context, clusters []string) (*Listing, error) {
	l := &Listing{store: s, prefixes: prefixesOf(clusters), stamps: map[string]map[string]stamp{}}
	found := make([]map[string]stamp, len(l.prefixes))
	var group errgroup.Group
	for i, prefix := range l.prefixes {
		group.Go(func() (err error) {
			found[i], err = s.backend.stamps(ctx, prefix)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("listing %s/clusters: %w", s.url, err)
	}
	for _, stamps := range found {
		for key, listed := range stamps {
			name, _, _ := strings.Cut(strings.TrimPrefix(key, clustersFolder), "/")
			folder := clustersFolder + name + "/"
			if l.stamps[folder] == nil {
				l.stamps[folder] = map[string]stamp{}
			}
			l.stamps[folder][key] = listed
		}
	}
	return l, nil
}

// prefixesOf gives the folders of a few clusters, so that their plans wait for no list of the fleet, or else what all the folders start with.
func prefixesOf(clusters []string) []string {
	const few = 3
	if len(clusters) == 0 {
		return []string{clustersFolder}
	}
	folders := make([]string, len(clusters))
	common := folderOf(clusters[0])
	for i, cluster := range clusters {
		folders[i] = folderOf(cluster)
		for !strings.HasPrefix(folders[i], common) {
			common = common[:len(common)-1]
		}
	}
	if len(clusters) <= few {
		return folders
	}
	return []string{common}
}

// RecordVersion is empty for a cluster that has no record, or was not listed.
func (l *Listing) RecordVersion(cluster string) Version {
	return l.stamps[folderOf(cluster)][l.store.Record(cluster).key].version
}

// Recorded names the clusters that have a record, sorted.
func (l *Listing) Recorded() (clusters []string) {
	for folder := range l.stamps {
		if name, err := url.PathUnescape(folder[len(clustersFolder) : len(folder)-1]); err == nil && l.RecordVersion(name) != "" {
			clusters = append(clusters, name)
		}
	}
	slices.Sort(clusters)
	return clusters
}

// Outdates reports whether a cluster has been written to since a view's own listing.
func (l *Listing) Outdates(v *View) bool {
	covered := slices.ContainsFunc(l.prefixes, func(prefix string) bool { return strings.HasPrefix(v.folder, prefix) })
	return v.Moved() || covered && !maps.Equal(l.stamps[v.folder], v.stamps)
}

// View is one cluster's objects as a listing found them. It keeps a copy of
// each that is read, which serves until a listing outdates the view.
type View struct {
	store  *Store
	folder string
	stamps map[string]stamp
	// recorded is false for a folder that may not have been listed in full, which then proves nothing absent.
	recorded bool

	guard  sync.Mutex
	copies map[string][]byte
	moved  bool
}

// View starts with no copy.
func (l *Listing) View(cluster string) *View {
	folder := folderOf(cluster)
	return &View{store: l.store, folder: folder, stamps: l.stamps[folder], recorded: l.RecordVersion(cluster) != "", copies: map[string][]byte{}}
}

type viewKey struct{}

// Through has [Object.Read] use the view for the cluster's objects. What is read that way is no basis for a write.
// A nil view changes nothing.
func (v *View) Through(ctx context.Context) context.Context {
	if v == nil {
		return ctx
	}
	return context.WithValue(ctx, viewKey{}, v)
}

// Directly undoes [View.Through].
func Directly(ctx context.Context) context.Context { return context.WithValue(ctx, viewKey{}, nil) }

// Moved reports whether a read has found an object to be newer than the listing.
func (v *View) Moved() bool {
	if v == nil {
		return false
	}
	v.guard.Lock()
	defer v.guard.Unlock()
	return v.moved
}

// Size is about the bytes that the view takes.
func (v *View) Size() int {
	const perObject = 256
	v.guard.Lock()
	defer v.guard.Unlock()
	size := perObject * (1 + len(v.stamps))
	for _, packed := range v.copies {
		size += len(packed)
	}
	return size
}

// get reads an object, through the context's view if that has it.
func (s *Store) get(ctx context.Context, key string) ([]byte, Version, error) {
	v, _ := ctx.Value(viewKey{}).(*View)
	if v == nil || v.store != s || !strings.HasPrefix(key, v.folder) {
		return s.backend.get(ctx, key)
	}
	listed := v.stamps[key].version
	if listed == "" && v.recorded {
		return nil, "", nil
	}
	v.guard.Lock()
	packed := v.copies[key]
	v.guard.Unlock()
	if packed != nil {
		data, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
		return data, listed, err
	}
	data, version, err := s.backend.get(ctx, key)
	if err != nil {
		return nil, "", err
	}
	if version != "" {
		packed = s.pack(data)
	}
	v.guard.Lock()
	defer v.guard.Unlock()
	if version == listed {
		v.copies[key] = packed
	} else {
		v.moved = true
	}
	return data, version, nil
}

// pack compresses. A compressor takes a megabyte, and so is used again.
func (s *Store) pack(data []byte) []byte {
	var packed bytes.Buffer
	packer, pooled := s.packers.Get().(*flate.Writer)
	if !pooled {
		packer, _ = flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	}
	defer s.packers.Put(packer)
	packer.Reset(&packed)
	_, _ = packer.Write(data) // A buffer takes all that it is given.
	_ = packer.Close()
	return bytes.Clone(packed.Bytes())
}

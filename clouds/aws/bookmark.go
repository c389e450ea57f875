package aws

import (
	"context"
	"slices"
	"strings"

	"keelson/clouds"
)

// These are parts of keys, and so a stored format.
const (
	kindBookmark   = "Bookmark"
	bookmarkFolder = "bookmarks/"

	// rightsBookmark stands for the roles and policies under the cluster's own path in IAM.
	rightsBookmark = "rights"
	// storeBookmark is followed by a bucket and folder, and providerBookmark by an issuer.
	storeBookmark    = "discovery/"
	providerBookmark = "provider/"
)

// bookmarkKind is for empty objects in the nodes' bucket, which is listed anyway. Each says where else to
// look, so that a cluster without one costs no call. It is made before what it points at and deleted after.
func bookmarkKind() kind[nodeFile] { return fileKind(kindBookmark, clouds.Security, clouds.Traits{}) }

// bookmark adds one to the design, unless it is there.
func (d *designer) bookmark(place string) clouds.Ref {
	path := bookmarkFolder + place
	if ref := wanted(kindBookmark, path); d.wants(ref.Key) {
		return ref
	}
	return add(d, bookmarkKind(), path, newNodeFile(clusterPrefix(d.Cluster.Name)+path, nil))
}

func (d *designer) wants(key clouds.Key) bool {
	return slices.ContainsFunc(d.resources, func(r clouds.Resource) bool { return r.Key == key })
}

func existingBookmark(cluster, place string) clouds.Ref {
	return existing(kindBookmark, new(clusterPrefix(cluster)+bookmarkFolder+place))
}

// ourFiles gives the clusters' objects of one kind in the nodes' bucket.
func ourFiles(ctx context.Context, s *survey, kind string) ([]found[nodeFile], error) {
	return together(ctx, s, "files of the kind "+kind, func(ctx context.Context, s *survey) ([]found[nodeFile], error) { return listNodeFiles(ctx, s, kind) })
}

// bookmarked gives, as names, what follows a prefix in the clusters' bookmarks.
func bookmarked[S any](ctx context.Context, s *survey, prefix string) (places []found[S], err error) {
	bookmarks, err := ourFiles(ctx, s, kindBookmark)
	for _, bookmark := range bookmarks {
		if place, ok := strings.CutPrefix(bookmark.name, bookmarkFolder+prefix); ok {
			places = append(places, found[S]{cluster: bookmark.cluster, name: place})
		}
	}
	return places, err
}

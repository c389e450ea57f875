package aws

import (
	"fmt"
	"slices"
	"strings"

	"keelson/clouds"
)

// listedPrefix starts the names of what AWS lists only by name, and without tags. It is a stored format.
const listedPrefix = "keelson-"

// namePrefix tells one cluster's queues and rules from the others' without a call for each one's tags.
func (l *location) namePrefix(cluster string) string {
	return listedPrefix + shortHash(l.owner, cluster)[:6] + "-"
}

// addonResourceName takes the name in a key, ADDON/NAME. A queue's can't hold dots.
func (l *location) addonResourceName(limit int, cluster, own string) string {
	prefix := l.namePrefix(cluster)
	return prefix + strings.NewReplacer("/", "-", ".", "-").Replace(l.name(limit-len(prefix), cluster, own))
}

// listPrefix narrows a list to the cluster, if there is just one.
func (s *survey) listPrefix() string {
	if len(s.clusters) == 1 {
		return s.namePrefix(s.clusters[0])
	}
	return listedPrefix
}

// likelyOurs gives each of a list to the clusters whose prefix its id has. The name only says whose tags are worth a call.
func likelyOurs[S any](s *survey, listed []found[S]) (likely []found[S]) {
	byPrefix := map[string][]string{}
	for _, cluster := range s.clusters {
		byPrefix[s.namePrefix(cluster)] = append(byPrefix[s.namePrefix(cluster)], cluster)
	}
	length := len(s.namePrefix(""))
	for _, f := range listed {
		for _, f.cluster = range byPrefix[f.id[:min(length, len(f.id))]] {
			likely = append(likely, f)
		}
	}
	return likely
}

// claimNamed keeps those whose tags prove them the clusters', and reads them. What is listed and then not found has been deleted.
func claimNamed[S any](s *survey, kind string, likely []found[S], tagsOf func(name string) (tags, error), read func(*found[S]) error) []found[S] {
	return slices.DeleteFunc(detail(s, likely, func(f *found[S]) error {
		t, err := tagsOf(f.id)
		if claimed, ours := claim[S](s, kind, &f.id, t); err == nil && ours && claimed.cluster == f.cluster {
			if err = read(f); err == nil {
				f.name, f.tags = claimed.name, t
			}
		}
		return unless(missing, err)
	}), func(f found[S]) bool { return f.name == "" })
}

// nameTaken is for a create that would quietly take over what has its name. err is that of
// looking for it, and with none the engine goes on with it only if its tags are ours.
func nameTaken(what, name string, err error) error {
	if err != nil {
		return err
	}
	return &clouds.DoubtError{Err: fmt.Errorf("the %s %s exists", what, name), Taken: true}
}

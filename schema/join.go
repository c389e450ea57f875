package schema

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"keelson/internal/memo"
	"keelson/internal/suggest"
	"keelson/schema/internal/tree"
)

// bundle is a Cluster document and those that belong to it.
type bundle struct {
	name        string
	definition  *document
	groups      []*document
	credentials []*document
	stopped     bool
	// partial is set if a group of the cluster may be in a file that can't be read or placed.
	partial bool
	cluster *Cluster

	// key stands for the documents, if isKeyed. With passedOver, they may be stand-ins.
	key                 memo.Key
	isKeyed, passedOver bool
}

func (b *bundle) documents() []*document {
	return slices.Concat([]*document{b.definition}, b.groups, b.credentials)
}

// joiner works out which cluster each document and each fault belongs to.
type joiner struct {
	*loader
	byName  map[string][]*bundle
	folders map[string]*folder
	// unreadNames holds the words of the broken files that seem to define a cluster.
	unreadNames map[string]bool
}

type folder struct {
	bundles []*bundle
	// hidesCluster is set if something broken or stray shows that a cluster was meant to be here.
	hidesCluster bool
	// hasUnlabelled is set if a group or credential here depends on the folder for its cluster.
	hasUnlabelled bool
	hasFailure    bool
}

func (l *loader) join() {
	j := &joiner{loader: l, byName: map[string][]*bundle{}, folders: map[string]*folder{}, unreadNames: map[string]bool{}}
	for _, u := range l.units {
		if j.folders[u.folder] == nil {
			j.folders[u.folder] = &folder{}
		}
		j.survey(u, j.folders[u.folder])
	}
	for _, u := range l.units {
		if len(u.failures) > 0 {
			j.doubt(j.suspectsOfUnit(u), u.failures...)
		}
		for _, d := range u.documents {
			switch d.kind {
			case kindCluster:
				j.checkUnique(d)
			case "":
				j.doubt(j.suspectsOfDocument(d), d.problems...)
			default:
				j.place(d)
			}
		}
	}
}

func (j *joiner) survey(u *unit, home *folder) {
	if len(u.failures) > 0 {
		j.complete, home.hasFailure = false, true
		if u.seemsToDefineCluster() {
			j.noteUnreadCluster(home, u.text)
		}
	}
	for _, d := range u.documents {
		switch d.kind {
		case kindCluster:
			b := &bundle{name: d.name(), definition: d}
			j.bundles, home.bundles = append(j.bundles, b), append(home.bundles, b)
			if b.name != "" {
				j.byName[b.name] = append(j.byName[b.name], b)
			}
			j.complete = j.complete && d.sound("metadata.name")
		case "":
			j.complete, j.strangers = false, append(j.strangers, d)
			if d.seemsToBeCluster() {
				j.noteUnreadCluster(home, d.root.Words())
			}
		default:
			home.hasUnlabelled = home.hasUnlabelled || d.label() == ""
			// Another folder's cluster can't lose a control-plane group without an error of its own.
			home.hidesCluster = home.hidesCluster || d.label() == "" && isControlPlane(d.group.Spec.Role)
		}
	}
}

func (j *joiner) noteUnreadCluster(home *folder, text string) {
	home.hidesCluster, home.hasFailure = true, true
	for _, word := range words(text) {
		j.unreadNames[word] = true
	}
}

// doubt reports problems that may hide a group of any of these clusters.
func (j *joiner) doubt(suspects []*bundle, problems ...tree.Problem) {
	for _, b := range suspects {
		b.partial, b.stopped = true, true
	}
	j.report(suspects, problems...)
}

func (j *joiner) checkUnique(d *document) {
	if twins := j.byName[d.name()]; len(twins) > 1 && twins[0].definition != d && tree.Placeholder(d.name()) == "" {
		j.doubt(twins, d.problem("metadata.name", "duplicate-name",
			fmt.Sprintf("the cluster %s is already defined at %s", suggest.Quote(d.name()), twins[0].definition.place()),
			"rename or remove one of the two"))
	}
}

// place gives a group or credential to its cluster.
func (j *joiner) place(d *document) {
	home := j.folders[d.unit.folder]
	owners := home.bundles
	if d.label() != "" {
		owners = nearest(j.byName[d.label()], d)
	}
	switch {
	case d.label() == "" && !d.sound("metadata.labels"), d.label() == "" && d.mentionsLabel():
		// The label may be there, in the wrong shape or place.
		j.doubt(j.suspectsOfDocument(d), d.problems...)
	case len(owners) != 1:
		j.refuseStray(d, home)
	case d.kind == kindGroup:
		owners[0].groups = append(owners[0].groups, d)
	default:
		owners[0].credentials = append(owners[0].credentials, d)
	}
}

// mentionsLabel reports whether an invalid document has the cluster label anywhere.
func (d *document) mentionsLabel() bool {
	return slices.ContainsFunc(d.problems, func(p tree.Problem) bool { return !p.Warning }) &&
		labelPattern.MatchString(d.root.Words())
}

// nearest picks among clusters of one name, so that the duplicate is their only error.
func nearest(twins []*bundle, d *document) []*bundle {
	if len(twins) < 2 {
		return twins
	}
	i := slices.IndexFunc(twins, func(b *bundle) bool { return b.definition.unit == d.unit })
	if i < 0 {
		i = max(0, slices.IndexFunc(twins, func(b *bundle) bool { return b.definition.unit.folder == d.unit.folder }))
	}
	return twins[i : i+1]
}

func (j *joiner) refuseStray(d *document, home *folder) {
	subject := d.kind + " " + suggest.Quote(d.name())
	addLabel := "add the label " + clusterLabel + ": NAME under metadata.labels"
	switch label := d.label(); {
	case j.unreadNames[label]:
		j.unread = append(j.unread, d)
		j.report(nil, d.problems...)
	case tree.Placeholder(label) != "":
		j.doubt(j.suspectsOfDocument(d), d.problems...)
	case label != "":
		suspects, fix := home.bundles, "correct the label, or add that cluster"
		if closest := suggest.Closest(label, slices.Sorted(maps.Keys(j.byName))); closest != "" {
			fix = fmt.Sprintf("did you mean %q?", closest)
			if len(suspects) == 0 {
				suspects = j.byName[closest]
			}
		}
		if j.hasControlPlane(label) {
			suspects = nil
		}
		d.refuse("metadata.labels."+clusterLabel, "no-cluster",
			fmt.Sprintf("%s is labelled for the cluster %s, which is not defined", subject, suggest.Quote(label)), fix)
		j.doubt(suspects, d.problems...)
	case len(home.bundles) > 1:
		d.refuse("metadata", "no-cluster",
			fmt.Sprintf("%s could belong to any of the %d clusters in its folder", subject, len(home.bundles)), addLabel)
		j.doubt(home.bundles, d.problems...)
	case home.hasFailure && home.hidesCluster:
		// Its cluster is in the file that is already reported.
		j.report(nil, d.problems...)
	default:
		d.refuse("metadata", "no-cluster", subject+" names no cluster, and its folder has none", addLabel)
		j.doubt(j.suspectsOfStray(d.unit.folder), d.problems...)
	}
}

// hasControlPlane tells the groups of a cluster whose own document is gone from
// a misspelt label. A cluster that has lost such a group has an error of its own.
func (j *joiner) hasControlPlane(label string) bool {
	return slices.ContainsFunc(j.units, func(u *unit) bool {
		return slices.ContainsFunc(u.documents, func(d *document) bool {
			return isControlPlane(d.group.Spec.Role) && d.label() == label
		})
	})
}

// suspectsOfStray is the clusters of the nearest folder above that has any, or else all.
func (j *joiner) suspectsOfStray(name string) []*bundle {
	if j.folders[name].hidesCluster {
		return nil
	}
	for name != "." {
		name = path.Dir(name)
		if above := j.folders[name]; above != nil && (len(above.bundles) > 0 || above.hidesCluster) {
			return above.bundles
		}
	}
	return j.bundles
}

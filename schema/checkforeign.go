package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"keelson/internal/suggest"
	"keelson/schema/internal/tree"
)

// What kOps reads and Keelson doesn't gets one finding, with none that follows from it.

// refuseOtherCloud reports only the cloud, as zones, images and machine types all depend on it.
func (l *loader) refuseOtherCloud(b *bundle) bool {
	d := b.definition
	problem, found := d.fateOf("spec.cloudProvider")
	if found {
		l.report([]*bundle{b}, problem)
		b.cluster = &Cluster{Name: b.name, Source: d.source, Unsound: Paths{""}, InstanceGroups: []InstanceGroup{}}
	}
	return found
}

// fateOf finds the problem of a field whose value is unsupported or retired.
func (d *document) fateOf(path string) (tree.Problem, bool) {
	for _, problem := range d.problems {
		if problem.Path == path && (problem.Rule == "unsupported" || problem.Rule == "retired") {
			return problem, true
		}
	}
	return tree.Problem{}, false
}

// reportable leaves out how a document in another of kOps' apiVersions fails to fit this one's schema.
func (d *document) reportable() []tree.Problem {
	if _, foreign := d.fateOf("apiVersion"); !foreign {
		return d.problems
	}
	return slices.DeleteFunc(slices.Clone(d.problems), func(p tree.Problem) bool {
		return slices.Contains([]string{"unknown-field", "missing-field", "wrong-type"}, p.Rule)
	})
}

// nameOtherKinds tells the objects that kOps takes along with a cluster from a mistaken kind.
func (l *loader) nameOtherKinds(b *bundle) {
	if !strings.HasPrefix(b.definition.cluster.APIVersion, "kops") {
		return
	}
	for _, d := range l.strangers {
		kind := d.root.TextAt("kind")
		fate, known := l.schemas.fates[kindCluster]["kind"][kind]
		if !known && (d.unit != b.definition.unit || !d.isForeign() || kind == "") {
			continue
		}
		for i := range l.reports {
			if r := &l.reports[i]; r.Rule == "unknown-kind" && slices.Contains(d.problems, r.Problem) {
				r.Rule, r.Fix = "unsupported", cmp.Or(fate.Fix, r.Fix)
				r.Message = fmt.Sprintf("an object of the kind %s is not supported among the definitions", suggest.Quote(kind))
			}
		}
	}
}

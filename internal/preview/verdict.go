package preview

import (
	"fmt"
	"slices"
	"strings"

	"keelson/internal/markdown"
	"keelson/internal/phrase"
	"keelson/reconcile"
)

// mostSummary leaves room for the ellipsis in the 140 characters that GitHub allows a status.
const mostSummary = 137

// tally is what the verdict counts.
type tally struct {
	errors, warnings                               int
	invalid, failed, withGaps, unknown             int
	added, marked, orphaned, awakened, observed    int
	changes, changing, destructive, notes          int
	replacedNodes, removedNodes, differencesAtBase int
}

func count(n *int, counts bool) {
	if counts {
		*n++
	}
}

func (r *Result) tally() (t tally) {
	for _, f := range r.findings {
		count(&t.errors, f.blocks)
		count(&t.warnings, !f.blocks && !f.old)
		// Such an error may hide a cluster.
		count(&t.unknown, f.old && !f.blocks && isError(f.Finding) && len(f.clusters) == 0)
	}
	for _, c := range r.clusters {
		count(&t.invalid, c.standing == invalid)
		count(&t.unknown, c.standing == unknown)
		count(&t.orphaned, c.standing == orphaned)
		count(&t.failed, c.failure != "")
		count(&t.withGaps, len(c.gaps) > 0 && c.failure == "")
		count(&t.added, c.added)
		count(&t.marked, c.marked)
		count(&t.awakened, c.awakened)
		count(&t.observed, c.observeOnly && len(c.own) > 0)
		count(&t.changing, len(c.own) > 0)
		t.changes, t.differencesAtBase = t.changes+len(c.own), t.differencesAtBase+len(c.before)
		for _, change := range c.own {
			if change.inherited {
				continue
			}
			count(&t.destructive, change.Destructive)
			count(&t.notes, change.Kind == reconcile.KindRequiredNote)
			if change.Op == reconcile.Delete {
				t.removedNodes += change.Nodes
			} else {
				t.replacedNodes += change.Nodes
			}
		}
	}
	return t
}

// conclude fills in the exported fields.
func (r *Result) conclude() {
	for _, c := range r.clusters {
		if c.standing != unknown {
			r.Touched = append(r.Touched, c.name)
		}
		r.Retry = r.Retry || c.retry && !r.isRefused(c)
	}
	r.Retry = r.Retry || !r.validateOnly && slices.ContainsFunc(r.findings, func(f finding) bool { return f.blocks && f.Rule == ruleLimit })
	t := r.tally()
	r.OK = r.failure == "" && t.errors+t.invalid+t.failed == 0
	r.Empty = r.OK && len(r.clusters)+len(r.findings) == 0 && !r.rollout.reordered && !r.rollout.relimited
	r.Differs = t.changes+t.withGaps+t.awakened > 0 || r.validateOnly && len(r.Touched) > 0
	r.Summary = markdown.Clip(r.verdict(t), mostSummary)
}

func (r *Result) isRefused(c *cluster) bool {
	return slices.ContainsFunc(r.findings, func(f finding) bool { return f.blocks && slices.Contains(f.clusters, c.name) })
}

// verdict has no text from the change. What is gravest comes first, since a status is cut.
func (r *Result) verdict(t tally) string {
	if r.failure != "" {
		return "Could not be evaluated"
	}
	var parts []string
	say := func(n int, noun, rest string) {
		if n > 0 {
			parts = append(parts, phrase.Count(n, noun)+rest)
		}
	}
	say(t.errors, "error", "")
	say(t.invalid, "cluster", " invalid")
	say(t.failed, "cluster", " could not be planned")
	say(t.changes, "change", " to "+phrase.Count(t.changing, "cluster"))
	say(t.observed, "cluster", " only observed")
	if t.destructive > 0 {
		parts = append(parts, fmt.Sprintf("%d destructive", t.destructive))
	}
	say(t.marked, "cluster", " marked for deletion")
	say(t.withGaps, "cluster", " not planned in full")
	say(t.replacedNodes, "node", " to replace")
	say(t.removedNodes, "node", " to remove")
	say(t.notes, "required note", "")
	say(t.awakened, "cluster", " with drift to be repaired")
	say(t.orphaned, "cluster", " orphaned")
	say(t.added, "cluster", " added")
	switch {
	case r.validateOnly && r.OK:
		parts = slices.Insert(parts, 0, "Valid, not planned", phrase.Count(len(r.Touched), "cluster")+" affected")
	case len(parts) > 0:
	case t.unknown > 0:
		parts = []string{"No changes to the clusters that could be read"}
	case len(r.Touched) == 0:
		parts = []string{"No cluster is affected"}
	case t.differencesAtBase > 0:
		parts = []string{"No changes of its own"}
	default:
		parts = []string{"No changes"}
	}
	if t.unknown > 0 {
		parts = append(parts, "errors from before")
	}
	say(t.differencesAtBase, "difference", " from before")
	say(t.warnings, "warning", "")
	return strings.Join(parts, ", ")
}

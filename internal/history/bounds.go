package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"keelson/reconcile"
	"keelson/schema"
)

// Sizes are in bytes, of text or of JSON.
const (
	lineSize = 300
	textSize = 16 << 10
	// valueSize bounds one field's value in a run, and diffSize all its changes.
	valueSize = 64 << 10
	diffSize  = 2 << 20
	// listed bounds the lists of a timeline or a standing, and longList those of a run or an act.
	listed   = 20
	longList = 200
)

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprintf("%q", fmt.Sprint(value))
	}
	return string(data)
}

func clip(text string, size int) string {
	const mark = "…"
	if len(text) > size {
		return strings.ToValidUTF8(text[:size-len(mark)], "") + mark
	}
	// JSON would change an invalid byte, and the text would never equal what is stored.
	return strings.ToValidUTF8(text, "?")
}

func clipAll(texts []string, count, size int) (clipped []string) {
	for _, text := range texts[:min(len(texts), count)] {
		clipped = append(clipped, clip(text, size))
	}
	return clipped
}

func clipFindings(findings []schema.Finding, count int) []schema.Finding {
	findings = slices.Clone(findings[:min(len(findings), count)])
	for i := range findings {
		f := &findings[i]
		f.Message, f.Fix, f.Path, f.File = clip(f.Message, 4*lineSize), clip(f.Fix, 4*lineSize), clip(f.Path, lineSize), clip(f.File, lineSize)
	}
	return findings
}

// clipValue gives a value as it will be read back, so that storing it again is no change.
func clipValue(value any, size int) (stored any) {
	if text, isText := value.(string); isText {
		return clip(text, size)
	}
	if text := encode(value); len(text) > size || json.Unmarshal([]byte(text), &stored) != nil {
		return clip(text, size)
	}
	return stored
}

func clipChange(change reconcile.Change, size int) reconcile.Change {
	fields := make([]reconcile.FieldChange, len(change.Fields))
	for i, field := range change.Fields {
		fields[i] = reconcile.FieldChange{Path: clip(field.Path, lineSize), From: clipValue(field.From, size), To: clipValue(field.To, size)}
	}
	change.Name, change.Note, change.Fields = clip(change.Name, 4*lineSize), clip(change.Note, max(size, 4*lineSize)), fields
	return change
}

// restoreLists undoes what JSON does to a list of strings.
func restoreLists(changes ...reconcile.Change) {
	restore := func(value any) any {
		items, isList := value.([]any)
		texts := make([]string, len(items))
		for i := 0; isList && i < len(items); i++ {
			texts[i], isList = items[i].(string)
		}
		if !isList {
			return value
		}
		return texts
	}
	for _, change := range changes {
		for i, field := range change.Fields {
			change.Fields[i].From, change.Fields[i].To = restore(field.From), restore(field.To)
		}
	}
}

func (c Commit) bounded() Commit {
	c.Author, c.Subject = clip(c.Author, lineSize), clip(c.Subject, lineSize)
	if c.Pull != nil {
		pull := *c.Pull
		pull.Title = clip(pull.Title, lineSize)
		c.Pull = &pull
	}
	return c
}

func (a Act) bounded() Act {
	a.By, a.Why = clip(a.By, lineSize), clip(a.Why, 4*lineSize)
	a.Omitted += max(len(a.Changes)-longList, 0)
	a.Changes = slices.Clone(a.Changes[:min(len(a.Changes), longList)])
	for i := range a.Changes {
		a.Changes[i].Fields = nil
		a.Changes[i] = clipChange(a.Changes[i], lineSize)
	}
	return a
}

// Bounded cuts a standing to the size at which it is stored.
func (s Standing) Bounded() Standing { return Fleet{Clusters: []Standing{s}}.bounded().Clusters[0] }

func (f Fleet) bounded() Fleet {
	brief := func(changes []reconcile.Change, omitted *int) (kept []reconcile.Change) {
		*omitted += max(len(changes)-listed, 0)
		for _, change := range changes[:min(len(changes), listed)] {
			if more := len(change.Fields) - listed/2; more > 0 {
				change.Fields = change.Fields[:listed/2]
				change.Note = strings.TrimPrefix(fmt.Sprintf("%s; %d more fields are not kept here", change.Note, more), "; ")
			}
			kept = append(kept, clipChange(change, lineSize))
		}
		return kept
	}
	f.Commit, f.Problem, f.Findings = f.Commit.bounded(), clip(f.Problem, textSize), clipFindings(f.Findings, longList)
	f.Clusters = slices.Clone(f.Clusters)
	slices.SortFunc(f.Clusters, func(a, b Standing) int { return strings.Compare(a.Cluster, b.Cluster) })
	for i := range f.Clusters {
		s := &f.Clusters[i]
		s.Wanted, s.Applied, s.Cause = s.Wanted.bounded(), s.Applied.bounded(), clip(s.Cause, 8*lineSize)
		s.Held, s.Drifted = brief(s.Held, &s.Omitted.Held), brief(s.Drifted, &s.Omitted.Drifted)
		s.Omitted.Findings += max(len(s.Findings)-listed, 0)
		s.Findings = clipFindings(s.Findings, listed)
	}
	return f
}

func (r Run) bounded() Run {
	r.Commit, r.Summary, r.Cause = r.Commit.bounded(), clip(r.Summary, textSize), clip(r.Cause, textSize)
	r.Findings, r.Notes = clipFindings(r.Findings, longList), clipAll(r.Notes, longList, 8*lineSize)
	all := slices.Clone(r.Outcomes)
	for _, change := range r.Drifted {
		all = append(all, reconcile.Outcome{Change: change})
	}
	kept, bare := fit(all)
	if len(kept) < len(all) || bare > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("The diff was too large to keep whole. Of %d changes, %d have lost their fields and %d are left out.",
			len(all), bare, len(all)-len(kept)))
	}
	r.Outcomes, r.Drifted = []reconcile.Outcome{}, nil
	for _, outcome := range kept {
		if outcome.Status == "" {
			r.Drifted = append(r.Drifted, outcome.Change)
		} else {
			r.Outcomes = append(r.Outcomes, outcome)
		}
	}
	return r
}

// fit spends diffSize on names before fields, and on what is destructive or went wrong before the rest.
// It keeps the order, and counts the changes that it keeps without their fields.
func fit(all []reconcile.Outcome) (kept []reconcile.Outcome, bare int) {
	var first, rest []int
	for i, outcome := range all {
		all[i].Change, all[i].Reason = clipChange(outcome.Change, valueSize), clip(outcome.Reason, textSize)
		if outcome.Destructive || outcome.Status == reconcile.Failed || outcome.Status == reconcile.Held {
			first = append(first, i)
		} else {
			rest = append(rest, i)
		}
	}
	left := diffSize
	spend := func(value any) bool {
		size := len(encode(value))
		if size > left {
			return false
		}
		left -= size
		return true
	}
	order, named := slices.Concat(first, rest), make([]bool, len(all))
	for _, i := range order {
		outcome := all[i]
		outcome.Fields = nil
		named[i] = spend(outcome)
	}
	for _, i := range order {
		if named[i] && len(all[i].Fields) > 0 && !spend(all[i].Fields) {
			all[i].Fields = []reconcile.FieldChange{}
			bare++
		}
	}
	for i, outcome := range all {
		if named[i] {
			kept = append(kept, outcome)
		}
	}
	return kept, bare
}

package waves

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keelson/internal/history"
	"keelson/internal/phrase"
)

// mostDetails bounds the clusters that a summary names.
const mostDetails = 20

// ErrNoSuchRollout says that no rollout stands as an id says.
var ErrNoSuchRollout = errors.New("no rollout has that id now: run `keelson promote` without one to see how each stands")

// Summaries describes the rollouts that hold a cluster back, or may come to.
func (l Ledger) Summaries() (summaries []history.Rollout) {
	for _, v := range l.views() {
		if l.Rules.ordered() || v.asking {
			summaries = append(summaries, v.summary())
		}
	}
	return summaries
}

// Promote lets a rollout past what its summary shows, and returns that. The id is then spent.
func (l *Ledger) Promote(id, by string) (history.Rollout, error) {
	for _, v := range l.views() {
		shown := v.summary()
		if shown.ID != id {
			continue
		}
		switch shown.State {
		case history.RolloutCounting:
			return shown, errors.New("the commit's clusters are still being planned, so what it destroys is not known yet: try again shortly")
		case history.RolloutHeld:
			v.allow()
		case history.RolloutStopped, history.RolloutUnhealthy:
			v.pass((*member).fails)
		default:
			v.pass(func(m *member) bool { return m.Admitted || m.Stage != changing })
		}
		v.Promoters = append(v.Promoters, by)
		return shown, nil
	}
	return history.Rollout{}, ErrNoSuchRollout
}

func (v *view) summary() history.Rollout {
	s := history.Rollout{Commit: v.Commit, Wave: v.wave().Name, Clusters: len(v.Members)}
	var unstarted string
	s.Waiting, unstarted = v.unstarted()
	if len(v.Promoters) > 0 {
		s.PromotedBy = v.Promoters[len(v.Promoters)-1]
	}
	var approves []string
	switch {
	case v.asking && v.uncounted > 0 && (v.held || !v.stopped()):
		s.State, s.Summary = history.RolloutCounting, "It destroys something, so the rest of its clusters are planned first."
		s.Details = v.describe(slices.Sorted(maps.Keys(v.Members)), func(m *member) string { return when(m.binds() && !m.Counted, "not planned yet") })
	case v.held:
		approves = v.destroyers()
		s.State, s.Details = history.RolloutHeld, approves
		s.Summary = fmt.Sprintf("It would destroy %s in %s, and the limit is %d. No further cluster is changed.",
			phrase.Count(v.destroys, "thing"), phrase.Count(len(approves), "cluster"), v.ledger.Rules.DestroyLimit)
	case v.stopped():
		if s.State = history.RolloutStopped; v.has(func(m *member) bool { return m.Stage == sick }) {
			s.State = history.RolloutUnhealthy
		}
		s.Summary = fmt.Sprintf("%s failed in wave %s.%s", phrase.Count(v.failures, "cluster"), s.Wave, unstarted)
		s.Details = v.describe(v.current, func(m *member) string { return m.Cause })
	default:
		s.State, s.Summary = history.RolloutChanging, fmt.Sprintf("Wave %s is changing.%s", s.Wave, unstarted)
		if !v.has(func(m *member) bool { return m.Stage == changing || m.Stage == paused }) {
			s.State, s.Summary = history.RolloutSoaking, fmt.Sprintf("Wave %s soaks for %s.%s", s.Wave, history.Length(v.wave().Soak), unstarted)
		}
		s.Details = v.describe(v.current, func(m *member) string {
			return when(m.Stage != done && (m.Admitted || m.Stage != changing), cmp.Or(m.Cause, string(m.Stage), "changing, or not healthy yet"))
		})
	}
	if more := len(s.Details) - mostDetails; more > 0 {
		s.Details = append(slices.Clone(s.Details[:mostDetails]), fmt.Sprintf("and %d more", more))
	}
	s.ID = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, v.Commit.Hash, s.State, when(!v.held, s.Wave), len(v.Promoters), approves)))
	return s
}

func (v *view) describe(names []string, text func(*member) string) (lines []string) {
	for _, name := range names {
		if said := text(v.Members[name]); said != "" {
			lines = append(lines, name+": "+said)
		}
	}
	return lines
}

// destroyers has those first that destroy the most.
func (v *view) destroyers() []string {
	names := slices.SortedFunc(maps.Keys(v.Members), func(a, b string) int {
		return cmp.Or(v.Members[b].Destroys-v.Members[a].Destroys, cmp.Compare(a, b))
	})
	return v.describe(names, func(m *member) string { return when(m.Destroys > 0, phrase.Count(m.Destroys, "destructive change")) })
}

// unstarted counts the clusters that wait, and has a sentence on them if any do.
func (v *view) unstarted() (count int, sentence string) {
	counts := map[int]int{}
	for name, m := range v.Members {
		if m.binds() && (!m.Admitted || !m.Begun && v.halts(m)) && !v.ledger.Clusters[name].Invalid {
			count++
			counts[v.ledger.placeOf(name)]++
		}
	}
	var parts []string
	for place, wave := range v.ledger.Rules.Waves {
		if counts[place] > 0 {
			parts = append(parts, phrase.Count(counts[place], "cluster")+" of wave "+wave.Name)
		}
	}
	return count, when(len(parts) > 0, " Not started: "+strings.Join(parts, ", ")+".")
}

func when(holds bool, text string) string {
	if !holds {
		return ""
	}
	return text
}

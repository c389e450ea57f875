package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"keelson/internal/history"
	"keelson/internal/phrase"
)

const (
	// rowsOfState clusters in each state are explained and the rest only named, so that a flood of one trouble hides no other.
	rowsOfState = 8
	// rowsIfAsked takes its place on a page that is narrowed.
	rowsIfAsked = 100
	// namesUnfolded is the longest list of names that starts open.
	namesUnfolded = 60
	linesInRow    = 3
)

type fleetPage struct {
	page
	Fleet    history.Fleet
	Headline string
	Tallies  []tally
	Sections []section
	// Query and State narrow the sections, and not the headline or the tallies.
	Query string
	State history.State
}

type tally struct {
	State history.State
	Count int
}

type section struct {
	ID, Title string
	Rows      []row
	Names     []history.Standing
	Folded    bool
}

// Size counts its clusters.
func (s section) Size() int { return len(s.Rows) + len(s.Names) }

// row is a standing with its lists cut short.
type row struct {
	history.Standing
	More int
}

func rowOf(s history.Standing) row {
	r := row{Standing: s}
	r.Findings, r.Held, r.Drifted = firstFew(s.Findings, &r.More), firstFew(s.Held, &r.More), firstFew(s.Drifted, &r.More)
	r.More += s.Omitted.Findings + s.Omitted.Held + s.Omitted.Drifted
	return r
}

func firstFew[T any](items []T, more *int) []T {
	*more += max(len(items)-linesInRow, 0)
	return items[:min(len(items), linesInRow)]
}

// urgency orders the states. One that is not listed comes first.
func urgency(state history.State) int {
	return slices.Index([]history.State{
		history.Failed, history.Invalid, history.Refused, history.Held, history.Locked, history.Drifted, history.Orphaned,
		history.Rolling, history.Paused, history.Waiting, history.Queued, history.Pending, history.Synced, history.Ended,
	}, state)
}

// The sections, in their order.
const (
	troubled = iota
	busy
	synced
	ended
)

func sectionOf(s history.Standing) int {
	switch {
	case urgency(s.State) <= urgency(history.Orphaned):
		return troubled
	case s.State == history.Ended:
		return ended
	case s.State == history.Synced && s.Pause == nil && (s.Stage == "" || s.Stage == history.StagePlan):
		return synced
	}
	return busy
}

func (s *server) serveFleet(w http.ResponseWriter, r *http.Request) {
	p := fleetPage{
		page: s.page(r, "Fleet"), Fleet: s.Fleet(),
		Query: strings.TrimSpace(r.URL.Query().Get("q")), State: history.State(r.URL.Query().Get("state")),
		Sections: []section{
			troubled: {ID: "trouble", Title: "Needs attention"}, busy: {ID: "busy", Title: "Under way or waiting"},
			synced: {ID: "synced", Title: "In sync"}, ended: {ID: "ended", Title: "Deleted or forgotten"},
		},
	}
	clusters := slices.SortedFunc(slices.Values(p.Fleet.Clusters), func(a, b history.Standing) int {
		return cmp.Or(urgency(a.State)-urgency(b.State), strings.Compare(a.Cluster, b.Cluster))
	})
	sizes, rows, room := make([]int, len(p.Sections)), map[history.State]int{}, rowsOfState
	narrowed := p.State != "" || p.Query != ""
	if narrowed {
		room = rowsIfAsked
	}
	for i, standing := range clusters {
		if i == 0 || clusters[i-1].State != standing.State {
			p.Tallies = append(p.Tallies, tally{State: standing.State})
		}
		p.Tallies[len(p.Tallies)-1].Count++
		which := sectionOf(standing)
		sizes[which]++
		if p.State != "" && p.State != standing.State || !strings.Contains(strings.ToLower(standing.Cluster), strings.ToLower(p.Query)) {
			continue
		}
		if in := &p.Sections[which]; which <= busy && rows[standing.State] < room {
			rows[standing.State]++
			in.Rows = append(in.Rows, rowOf(standing))
		} else {
			in.Names = append(in.Names, standing)
			in.Folded = !narrowed && len(in.Names) > namesUnfolded
		}
	}
	p.Sections = slices.DeleteFunc(p.Sections, func(s section) bool { return s.Size() == 0 })
	p.Headline = headline(p.Fleet, sizes)
	s.render(w, http.StatusOK, "fleet", p)
}

func headline(fleet history.Fleet, sizes []int) string {
	all := sizes[troubled] + sizes[busy] + sizes[synced]
	switch {
	case fleet.Problem != "":
		return "New commits are not being applied"
	case slices.ContainsFunc(fleet.Rollouts, func(r history.Rollout) bool {
		return r.NeedsPerson() && r.Waiting > 0 || r.State == history.RolloutHeld
	}):
		return "A commit is stopped on its way through the fleet"
	case sizes[troubled] == 1:
		return "1 of " + phrase.Count(all, "cluster") + " needs attention"
	case sizes[troubled] > 1:
		return fmt.Sprintf("%d of %d clusters need attention", sizes[troubled], all)
	case len(fleet.Findings) > 0:
		return "The repository has errors"
	case fleet.Pause != nil:
		return "The fleet is paused"
	case all == 0 && fleet.Commit.Hash == "":
		return "No commit has been read yet"
	case all == 0:
		return "The repository defines no cluster"
	}
	return fmt.Sprintf("%d of %s in sync", sizes[synced], phrase.Count(all, "cluster"))
}

package waves

import (
	"fmt"
	"slices"
)

// view is a rollout with its members counted.
type view struct {
	*Rollout
	ledger Ledger
	// place is the first wave that has not passed, and current its members that have not, sorted.
	place   int
	current []string
	// failures is of the current wave. busy has each wave's members that take up a place.
	failures int
	busy     map[int]int
	// left counts the members that it binds.
	left int

	destroys, uncounted int
	// asking is true if a member destroys more than it is allowed to, and held if the limit keeps it so.
	asking, held bool
}

func (l Ledger) views() []*view {
	views := make([]*view, len(l.Rollouts))
	for i, r := range l.Rollouts {
		views[i] = l.view(r)
	}
	return views
}

func (l Ledger) view(r *Rollout) *view {
	v := &view{Rollout: r, ledger: l, place: len(l.Rules.Waves), busy: map[int]int{}}
	for name, m := range r.Members {
		if v.destroys += m.Destroys; m.Passed {
			continue
		}
		place := l.placeOf(name)
		if place < v.place {
			v.place, v.current = place, nil
		}
		if place == v.place {
			v.current = append(v.current, name)
		}
		if m.binds() {
			v.count(m, place, l.Clusters[name].Invalid)
		}
	}
	slices.Sort(v.current)
	for _, name := range v.current {
		if r.Members[name].fails() {
			v.failures++
		}
	}
	v.held = v.asking && v.destroys > l.Rules.DestroyLimit
	return v
}

func (v *view) count(m *member, place int, invalid bool) {
	v.left++
	if invalid {
		return
	}
	if m.Admitted && m.Stage == changing {
		v.busy[place]++
	}
	if v.asking = v.asking || m.Destroys > m.Allowed; !m.Counted {
		v.uncounted++
	}
}

func (v *view) wave() Wave { return v.ledger.Rules.wave(v.place) }

func (v *view) stopped() bool { return v.ledger.Rules.ordered() && v.failures > v.wave().Tolerate }

// halts reports whether a stop keeps a member from beginning. One that has failed may try again.
func (v *view) halts(m *member) bool { return v.stopped() && !m.Back && !m.fails() }

func (v *view) has(is func(*member) bool) bool {
	return slices.ContainsFunc(v.current, func(name string) bool { return is(v.Members[name]) })
}

// through reports whether the current wave has nothing more to wait for.
func (v *view) through() bool {
	return !v.stopped() && !v.has(func(m *member) bool { return m.Stage != done && !m.fails() })
}

func (v *view) pass(is func(*member) bool) {
	for _, name := range v.current {
		if m := v.Members[name]; is(m) {
			m.Passed = true
		}
	}
}

// bar says what keeps a member from being admitted, if anything does.
func (v *view) bar(name string) string {
	m, place := v.Members[name], v.ledger.placeOf(name)
	switch wave := v.ledger.Rules.wave(place); {
	case v.held:
		return fmt.Sprintf("Commit %s is held, since it destroys too much across the fleet.", v.Commit.Short())
	case v.halts(m):
		return fmt.Sprintf("Commit %s is stopped in wave %s.", v.Commit.Short(), v.wave().Name)
	case place > v.place && !m.Back:
		return fmt.Sprintf("Commit %s has yet to pass wave %s.", v.Commit.Short(), v.wave().Name)
	case m.Stage == paused:
		return "It takes its turn when its pause has ended."
	case v.busy[place] >= wave.AtOnce:
		return fmt.Sprintf("Wave %s changes %d at a time.", wave.Name, wave.AtOnce)
	}
	return ""
}

// delay is bar for a member that may have been admitted already.
func (v *view) delay(name string) string {
	if m := v.Members[name]; m.Admitted && !v.held && !v.halts(m) {
		return ""
	}
	return v.bar(name)
}

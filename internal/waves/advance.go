package waves

import (
	"maps"
	"slices"
)

// Fact is what a cluster's holder knows of it.
type Fact struct {
	Definition string
	Trial      Trial
	Paused     bool
}

// Advance enters the facts, ends the waves and rollouts that are through, and admits the next clusters.
func (l *Ledger) Advance(facts map[string]Fact) {
	l.Rollouts = slices.DeleteFunc(l.Rollouts, func(r *Rollout) bool {
		for name, m := range r.Members {
			if !m.Passed {
				l.enter(m, l.Clusters[name], facts[name])
			}
		}
		v := l.view(r)
		for ; l.Rules.ordered() && v.left > 0 && v.through(); v = l.view(r) {
			v.pass(func(*member) bool { return true })
		}
		if v.asking && !v.held && v.uncounted == 0 {
			r.allow()
		}
		return v.left == 0
	})
	if len(l.Rollouts) == 0 {
		l.Rollouts = nil
	}
	l.admit()
}

func (l *Ledger) enter(m *member, entry Entry, fact Fact) {
	if fact.Definition != entry.Definition {
		fact = Fact{Paused: fact.Paused}
	}
	trial := fact.Trial
	m.Counted, m.Destroys = m.Counted || trial.Counted, max(m.Destroys, trial.Destroys)
	before := *m
	m.Stage, m.Cause, m.Begun = changing, "", m.Begun || trial.Begun
	switch {
	case m.Reverted != "":
		m.Stage, m.Cause = failed, "a later commit has reverted the change in this cluster"
	case entry.Invalid && !l.Rules.ordered():
		m.Passed = m.Counted && m.Destroys <= m.Allowed // A typo and its mending must not get round the limit.
	case entry.Invalid && m.Broken:
		m.Stage = done
	case entry.Invalid:
		m.Stage, m.Cause = failed, "its definition is invalid"
	// One that had nothing to change proves nothing by soaking.
	case trial.Applied && (!trial.Begun || !l.Rules.ordered()):
		m.Passed = true
	case !m.Admitted:
		if fact.Paused {
			m.Stage = paused
		}
	case trial.Failure != "":
		m.Stage, m.Cause = failed, trial.Failure
	case trial.Sickness != "":
		m.Stage, m.Cause = sick, trial.Sickness
	case trial.Soaked && trial.SickSince.IsZero():
		m.Stage = done
	case !trial.WellSince.IsZero():
		m.Stage = soaking
	case before.fails():
		// Only health ends a failure: a pause, a restart or another try does not.
		m.Stage, m.Cause = before.Stage, before.Cause
	}
}

func (r *Rollout) allow() {
	for _, m := range r.Members {
		m.Allowed = m.Destroys
	}
}

// admit lets a cluster into all of its rollouts or none, so that two never wait for each other's places.
func (l *Ledger) admit() {
	views, waiting := l.views(), map[string]bool{}
	for _, v := range views {
		for name, m := range v.Members {
			if m.binds() && !m.Admitted && !l.Clusters[name].Invalid {
				waiting[name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		own := slices.DeleteFunc(slices.Clone(views), func(v *view) bool { return !v.Members[name].binds() || v.Members[name].Admitted })
		if l.Rules.ordered() && slices.ContainsFunc(own, func(v *view) bool { return v.bar(name) != "" }) {
			continue
		}
		for _, v := range own {
			v.Members[name].Admitted = true
			v.busy[l.placeOf(name)]++
		}
	}
}

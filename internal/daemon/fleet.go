package daemon

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"keelson/internal/history"
	"keelson/reconcile"
)

// Fleet says how the clusters stand now.
func (d *Daemon) Fleet() history.Fleet {
	fleet, _ := query(d, d.fleet)
	return fleet
}

// Running gives a cluster's run, if one is changing it.
func (d *Daemon) Running(name string) (history.Run, bool) {
	recorder, _ := query(d, func() *history.Recorder {
		if c := d.clusters[name]; c != nil && c.run != nil && c.run.working {
			return c.run.recorder
		}
		return nil
	})
	if recorder != nil {
		return recorder.Run(), true
	}
	if run, found := d.scribe.unwritten(name); found {
		return run, true
	}
	return d.runningElsewhere(name)
}

func (d *Daemon) fleet() history.Fleet {
	fleet := history.Fleet{
		Daemon: d.options.Name, Repository: d.options.Source.String(), Phases: d.options.Phases, Commit: d.commit,
		Problem: cmp.Or(d.gitOutage, d.announced.GitOutage), Findings: d.problem.Findings, Pause: d.orders.PauseOf(""), Rollouts: d.rollouts, Clusters: []history.Standing{},
	}
	if _, problem := d.fleetsProblem(); fleet.Problem == "" && problem.Cause != "" {
		fleet.Problem = string(problem.Verdict) + ": " + problem.Cause
	}
	standings := d.standings()
	for _, name := range slices.Sorted(maps.Keys(standings)) {
		standing := standings[name]
		if standing.Cluster = name; standing.State != history.Orphaned {
			standing.Wanted = d.commit
		}
		fleet.Clusters = append(fleet.Clusters, standing)
	}
	return fleet
}

// standings takes each cluster's from whoever knows best: this daemon, its holder, or the commit alone.
func (d *Daemon) standings() map[string]history.Standing {
	standings := map[string]history.Standing{}
	for _, name := range d.announced.Orphans {
		standings[name] = history.Standing{State: history.Orphaned}
	}
	for name, defined := range d.definitions {
		if d.manages(name) {
			standings[name] = history.Standing{State: history.Pending, ObserveOnly: defined.observeOnly}
		}
	}
	// A cluster that equals its definition equals every commit that has left that alone.
	current := func(name, fingerprint string, equal bool, standing history.Standing) history.Standing {
		if equal && d.repository != nil && d.definitions[name].fingerprint == fingerprint {
			standing.Applied = d.commit
		}
		return standing
	}
	for share, memory := range d.stored {
		for name, known := range memory.Clusters {
			if d.holds(share) {
				standings[name] = history.Standing{State: history.Pending, Applied: known.Standing.Applied, ObserveOnly: known.Standing.ObserveOnly}
			} else {
				standings[name] = current(name, known.Definition, known.Equal, known.Standing)
			}
		}
	}
	for name, c := range d.clusters {
		standings[name] = current(name, c.definition, c.equal, c.standingNow())
	}
	return standings
}

func (c *cluster) standingNow() history.Standing {
	standing := c.standing
	standing.Pause = c.pause
	if c.run != nil && c.run.working {
		standing.Stage = c.run.recorder.Run().Stage()
	}
	return standing
}

// noteStates dates each change of state. A state that a restart finds unchanged keeps its date.
func (d *Daemon) noteStates() {
	for _, c := range d.clusters {
		if state := c.state(); state != c.standing.State && (state != history.Pending || !c.recalled) {
			c.standing.State, c.standing.Since = state, time.Now().UTC()
		}
	}
}

// stand enters what a run that was not cut short has shown.
func (c *cluster) stand(finished *run, result *reconcile.Result) {
	s := &c.standing
	s.Cause, s.Findings, s.HeldPlan = "", refusal(result), c.heldPlan
	if result.Err != nil {
		s.Cause = result.Err.Error()
	} else {
		s.Drifted = result.Drifted
	}
	if result.Paused != nil && result.Drift {
		s.Drifted = slices.Concat(s.Drifted, changesOf(result.Outcomes))
	}
	if result.HeldPlan != "" || c.heldPlan == "" {
		s.Held = changesOf(slices.DeleteFunc(slices.Clone(result.Outcomes), func(o reconcile.Outcome) bool {
			return c.heldPlan == "" || o.Status != reconcile.Held || !o.NeedsApproval()
		}))
	}
	if c.equal = c.synced && (!result.ObserveOnly || len(result.Drifted) == 0); c.equal {
		s.Applied = finished.commit
	}
	// What ends a refusal is a later commit, with a waiver or a changed rule.
	if c.synced || c.refused && !finished.earlier {
		c.changedBy = history.Commit{}
	}
	c.recalled = false
}

// cause is the commit that reports name: the one that changed the cluster, although others may have followed.
func (c *cluster) cause(newest history.Commit) history.Commit { return cmp.Or(c.changedBy, newest) }

package daemon

import (
	"maps"
	"slices"
	"time"

	"keelson/internal/history"
	"keelson/internal/slack"
	"keelson/internal/waves"
	"keelson/reconcile"
)

// fleetMemory is what on-call has heard of the whole fleet. A restart or a new leader must not
// forget it, or they would hear of each problem again, and never of its end.
type fleetMemory struct {
	RepositoryProblem string            `json:"repositoryProblem,omitempty"`
	GitOutage         string            `json:"gitOutage,omitempty"`
	Orphans           []string          `json:"orphans,omitempty"`
	Pauses            []reconcile.Pause `json:"pauses,omitempty"`
	Rollouts          []toldRollout     `json:"rollouts,omitempty"`
}

// shareMemory is the same for one share's clusters, and also how other replicas see them.
type shareMemory struct {
	// GitOutage and Unevaluated are its holder's.
	GitOutage   string                   `json:"gitOutage,omitempty"`
	Unevaluated unevaluated              `json:"unevaluated,omitzero"`
	Clusters    map[string]clusterMemory `json:"clusters,omitempty"`
}

type clusterMemory struct {
	Definition string           `json:"definition,omitempty"`
	LastValid  string           `json:"lastValid,omitempty"`
	Base       string           `json:"base,omitempty"`
	Trial      waves.Trial      `json:"trial,omitzero"`
	ChangedBy  history.Commit   `json:"changedBy,omitzero"`
	Standing   history.Standing `json:"standing"`
	// Equal is true if the cluster was last seen to equal Definition.
	Equal   bool          `json:"equal,omitempty"`
	Retried time.Time     `json:"retried,omitzero"`
	Idle    int           `json:"idle,omitempty"`
	Told    told          `json:"told,omitzero"`
	Story   story         `json:"story,omitzero"`
	Asides  asides        `json:"asides,omitzero"`
	Digest  []slack.Entry `json:"digest,omitempty"`
}

// recall makes a cluster, from what an earlier process knew of it if anything.
func (d *Daemon) recall(name, share string) *cluster {
	found, known := d.findStored(name, share)
	c := &cluster{
		name: name, definition: known.Definition, lastValid: known.LastValid, changedBy: known.ChangedBy,
		told: known.Told, story: known.Story, idle: known.Idle, recalled: found != "",
	}
	c.share, c.pause, c.retried, c.asides = share, d.orders.PauseOf(name), later(known.Retried, d.orders.Retries[name]), known.Asides
	// Its health may have changed while nobody looked.
	c.base, c.trial, c.trial.Soaked = known.Base, known.Trial, false
	was := known.Standing
	c.standing = history.Standing{State: was.State, Since: was.Since, Applied: was.Applied, ObserveOnly: was.ObserveOnly}
	return c
}

func (c *cluster) memory() clusterMemory {
	return clusterMemory{
		Definition: c.definition, LastValid: c.lastValid, ChangedBy: c.changedBy, Standing: c.standingNow().Bounded(), Equal: c.equal,
		Base: c.base, Trial: c.trial, Retried: c.retried, Idle: c.idle, Told: c.told, Story: c.story, Asides: c.asides, Digest: c.digestEntries(),
	}
}

// shareMemories gives those of the shares that this daemon holds.
func (d *Daemon) shareMemories() map[string]shareMemory {
	memories := map[string]shareMemory{}
	begin := func(share string) shareMemory {
		if _, begun := memories[share]; !begun {
			memories[share] = shareMemory{Clusters: map[string]clusterMemory{}}
		}
		return memories[share]
	}
	for share := range d.tenures {
		memories[share] = shareMemory{GitOutage: d.gitOutage, Unevaluated: d.unevaluated(), Clusters: map[string]clusterMemory{}}
	}
	for share, dormant := range d.stored {
		if d.holds(share) {
			maps.Copy(begin(share).Clusters, dormant.Clusters)
		}
	}
	for name, c := range d.clusters {
		if d.holds(c.share) {
			begin(c.share).Clusters[name] = c.memory()
		}
	}
	return memories
}

// snapshot shares nothing that the loop changes in place.
func (d *Daemon) snapshot() snapshot {
	now := snapshot{shares: d.shareMemories(), tenures: maps.Clone(d.tenures), lead: d.lead}
	if d.lead == nil {
		return now
	}
	known := d.announced
	known.Orphans = slices.Clone(known.Orphans)
	now.memory = &known
	// Before git has answered or failed, the stored fleet says more.
	if d.commit.Hash != "" || known.RepositoryProblem != "" || known.GitOutage != "" {
		now.fleet = new(d.fleet())
	}
	return now
}

func (d *Daemon) look() (snapshot, bool) { return query(d, d.snapshot) }

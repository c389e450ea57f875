// Package history remembers what was done to each cluster, and by whom, and how the fleet stands.
package history

import (
	"time"

	"keelson/clouds"
	"keelson/reconcile"
	"keelson/schema"
)

// Commit is what a person needs to recognise one. It is empty for an apply from a folder.
type Commit struct {
	Hash    string `json:"hash"`
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	Pull    *Pull  `json:"pull,omitempty"`
}

// Pull is the pull request whose merge made a commit.
type Pull struct {
	Number   int    `json:"number"`
	URL      string `json:"url"`
	Title    string `json:"title"`
	Author   string `json:"author"`
	MergedBy string `json:"mergedBy,omitempty"`
}

// Span is the time that a run spent on one stage: "plan", a [clouds.Phase], or "roll".
type Span struct {
	Stage   string    `json:"stage"`
	Started time.Time `json:"started"`
	// Ended is zero while the stage is under way.
	Ended  time.Time        `json:"ended,omitzero"`
	Status reconcile.Status `json:"status"`
}

// Run is one plan and apply of one cluster that changed something, or had news.
type Run struct {
	// ID sorts by time.
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	// Trigger is why it ran. By is who ran it, if the daemon did not.
	Trigger string    `json:"trigger"`
	By      string    `json:"by,omitempty"`
	Commit  Commit    `json:"commit,omitzero"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// State is how it left the cluster.
	State   State  `json:"state"`
	Verdict string `json:"verdict"`
	Summary string `json:"summary,omitempty"`
	// Cause is the error, if it failed.
	Cause    string              `json:"cause,omitempty"`
	Spans    []Span              `json:"spans"`
	Outcomes []reconcile.Outcome `json:"changes"`
	// Drift is true if the outcomes undo something done outside git. Drifted is what was left so.
	Drift      bool               `json:"drift"`
	Drifted    []reconcile.Change `json:"drifted,omitempty"`
	Findings   []schema.Finding   `json:"findings,omitempty"`
	Notes      []string           `json:"notes,omitempty"`
	HeldPlan   string             `json:"heldPlan,omitempty"`
	ApprovedBy []string           `json:"approvedBy,omitempty"`
	// ObserveOnly is true if the cluster is never written to.
	ObserveOnly bool `json:"observeOnly,omitempty"`
}

// Act is something that a person ordered.
type Act struct {
	At time.Time `json:"at"`
	// Cluster is empty in an order for the whole fleet.
	Cluster string    `json:"cluster,omitempty"`
	Verb    string    `json:"verb"`
	By      string    `json:"by"`
	Why     string    `json:"why,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	// Plan and Changes are what was approved.
	Plan    string             `json:"plan,omitempty"`
	Changes []reconcile.Change `json:"changes,omitempty"`
	// Omitted counts the changes that were too many to store.
	Omitted int `json:"omitted,omitempty"`
}

// State is a cluster's condition, in one word.
type State string

// Waiting is an unfinished roll or rotation, and Queued a commit that is not the cluster's to take yet.
// Drifted is drift that is only reported, or an observe-only cluster that differs.
const (
	Pending  State = "pending"
	Synced   State = "synced"
	Rolling  State = "rolling"
	Waiting  State = "waiting"
	Queued   State = "queued"
	Held     State = "held"
	Paused   State = "paused"
	Drifted  State = "drifted"
	Refused  State = "refused"
	Failed   State = "failed"
	Locked   State = "locked"
	Invalid  State = "invalid"
	Orphaned State = "orphaned"
	Ended    State = "ended"
)

// Standing is how a daemon last saw one cluster.
type Standing struct {
	Cluster string `json:"name"`
	State   State  `json:"state"`
	// Since is when it came to that state.
	Since time.Time `json:"since,omitzero"`
	// Wanted is the newest commit, and Applied the last that the cluster was seen to equal.
	Wanted  Commit `json:"wanted,omitzero"`
	Applied Commit `json:"applied,omitzero"`
	// Stage is the [Span] that is under way, or the one that failed or is held.
	Stage string `json:"stage,omitempty"`
	// Cause is the last run's error.
	Cause       string             `json:"cause,omitempty"`
	HeldPlan    string             `json:"heldPlan,omitempty"`
	Held        []reconcile.Change `json:"held,omitempty"`
	Drifted     []reconcile.Change `json:"drifted,omitempty"`
	ObserveOnly bool               `json:"observeOnly,omitempty"`
	Pause       *reconcile.Pause   `json:"pause,omitempty"`
	// Waits says why it is queued.
	Waits string `json:"waits,omitempty"`
	// Findings are the errors of an invalid or refused cluster.
	Findings []schema.Finding `json:"findings,omitempty"`
	Omitted  Omitted          `json:"omitted,omitzero"`
}

// Omitted counts what was cut from a standing's lists when it was stored.
type Omitted struct {
	Held     int `json:"held,omitempty"`
	Drifted  int `json:"drifted,omitempty"`
	Findings int `json:"findings,omitempty"`
}

// Fleet is how one daemon last saw all its clusters.
type Fleet struct {
	Daemon     string         `json:"daemon"`
	Repository string         `json:"repository"`
	Phases     []clouds.Phase `json:"phases,omitempty"`
	Commit     Commit         `json:"commit,omitzero"`
	// Problem is what keeps git from being read, or its newest commit from being applied.
	Problem string `json:"problem,omitempty"`
	// Findings are the errors that belong to no one cluster.
	Findings []schema.Finding `json:"findings,omitempty"`
	// Pause is the whole fleet's.
	Pause    *reconcile.Pause `json:"pause,omitempty"`
	Rollouts []Rollout        `json:"rollouts,omitempty"`
	Clusters []Standing       `json:"clusters,omitempty"`
}

// RolloutState is a rollout's condition, in one word.
type RolloutState string

// Counting finds out how much a commit destroys. Unhealthy is Stopped by the health gate.
const (
	RolloutCounting  RolloutState = "counting"
	RolloutHeld      RolloutState = "held"
	RolloutChanging  RolloutState = "changing"
	RolloutSoaking   RolloutState = "soaking"
	RolloutStopped   RolloutState = "stopped"
	RolloutUnhealthy RolloutState = "unhealthy"
)

// Rollout is how far a commit has come through the fleet.
type Rollout struct {
	// ID names the commit in this very state, for `keelson promote`.
	ID     string       `json:"id"`
	Commit Commit       `json:"commit"`
	State  RolloutState `json:"state"`
	Wave   string       `json:"wave,omitempty"`
	// Of the Clusters that the commit changes, Waiting have not been given their turn.
	Clusters int    `json:"clusters"`
	Waiting  int    `json:"waiting"`
	Summary  string `json:"summary"`
	// Details has a line for each of the clusters that it waits for, or that it destroys something in.
	Details    []string `json:"details,omitempty"`
	PromotedBy string   `json:"promotedBy,omitempty"`
}

// NeedsPerson is true if the rollout is stopped or held.
func (r Rollout) NeedsPerson() bool {
	return r.State == RolloutHeld || r.State == RolloutStopped || r.State == RolloutUnhealthy
}

// Package control carries out what on-call orders, from the command line or from Slack, and puts it on record.
package control

import "time"

// Verb is what is ordered.
type Verb string

// Resume lifts a pause, and ResumeRoll withdraws an abort.
const (
	Approve    Verb = "approve"
	Pause      Verb = "pause"
	Resume     Verb = "resume"
	ResumeRoll Verb = "resume-roll"
	Retry      Verb = "retry"
	Abort      Verb = "abort"
	Promote    Verb = "promote"
)

// Order is one person's word on one cluster.
type Order struct {
	Verb Verb
	// Cluster is empty to pause or resume the whole fleet, and to promote a commit.
	Cluster string
	By      string
	// Plan is the held plan that is approved, or the id of the rollout that is promoted.
	Plan string
	// Why and Until belong to a pause.
	Why   string
	Until time.Time
}

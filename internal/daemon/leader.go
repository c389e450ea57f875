package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"keelson/internal/history"
	"keelson/internal/slack"
	"keelson/reconcile"
)

// Lead has a replicated daemon speak for the whole fleet until ctx ends: of the
// repository, git, pauses and orphans, and in the digest.
func (d *Daemon) Lead(ctx context.Context) {
	known, mine := d.readFleetMemory(ctx), &tenure{ctx: ctx, since: time.Now()}
	d.tell(func() { d.takeLead(mine, known) })
	d.Pushed()
	d.serve(mine, func() { d.lead = nil })
}

// Ailing reports whether git can't be read, or its newest commit evaluated. A leader then gives no new commit its turn.
func (d *Daemon) Ailing() bool { return d.ailing.Load() }

func (d *Daemon) leads() bool { return d.lead != nil && d.lead.ctx.Err() == nil }

func (d *Daemon) takeLead(t *tenure, known fleetMemory) {
	d.lead, d.announced = t, known
	if !d.ordersRead {
		d.orders.Pauses = known.Pauses
	}
	d.announceProblem()
	d.announceGit()
	d.announcePauses()
	d.seekOrphans(d.running)
}

// noteProblem takes what is wrong with a commit and belongs to no one cluster. The zero report says that nothing is.
func (d *Daemon) noteProblem(commit history.Commit, key string, report slack.Report) {
	report.Key = string(report.Verdict) + key
	d.problem, d.judged = report, commit
	d.announceProblem()
}

// unevaluated is a replica's failure to evaluate a commit. The cause may be its machine's, and then the leader has none.
type unevaluated struct {
	Commit history.Commit `json:"commit"`
	Key    string         `json:"key"`
	Cause  string         `json:"cause"`
}

func (d *Daemon) unevaluated() unevaluated {
	if d.problem.Verdict != slack.Unevaluated {
		return unevaluated{}
	}
	return unevaluated{d.judged, d.problem.Key, d.problem.Cause}
}

// fleetsProblem is this replica's, or else another's. If both fail alike, the keys are equal, and it is told once.
func (d *Daemon) fleetsProblem() (history.Commit, slack.Report) {
	for _, name := range slices.Sorted(maps.Keys(d.stored)) {
		if failure := d.stored[name].Unevaluated; d.problem.Key == "" && failure.Key != "" && !d.holds(name) {
			return failure.Commit, d.suggestValidate(slack.Report{
				Verdict: slack.Unevaluated, Key: failure.Key, Cause: failure.Cause,
				Summary: "At least one replica can't evaluate the commit. Until it can, its accounts are neither changed nor checked for drift.",
			})
		}
	}
	return d.judged, d.problem
}

func (d *Daemon) announceProblem() {
	commit, problem := d.fleetsProblem()
	if !d.leads() || d.judged.Hash == "" || d.announced.RepositoryProblem == problem.Key {
		return
	}
	if d.announced.RepositoryProblem = problem.Key; problem.Key == "" {
		problem = slack.Report{Verdict: slack.Recovered, Well: true, Summary: "The repository's own errors are gone."}
	}
	d.post(commit, problem)
}

// fleetsGitOutage is this replica's, or else another's, whose accounts get no new commit.
func (d *Daemon) fleetsGitOutage() string {
	outage := d.gitOutage
	for _, name := range slices.Sorted(maps.Keys(d.stored)) {
		if !d.holds(name) {
			outage = cmp.Or(outage, d.stored[name].GitOutage)
		}
	}
	return outage
}

func (d *Daemon) announceGit() {
	switch outage := d.fleetsGitOutage(); {
	case !d.leads():
	case outage == "" && d.announced.GitOutage != "" && d.polled.Hash != "":
		d.announced.GitOutage = ""
		d.post(d.polled, slack.Report{Verdict: slack.Recovered, Ends: slack.GitFailed, Summary: "Git can be read again."})
	case outage != "" && d.announced.GitOutage == "":
		d.announced.GitOutage = outage
		summary := "New commits are not being seen. Keelson keeps trying."
		if d.gitOutage == "" {
			summary = "One of the replicas sees no new commits for its accounts. It keeps trying."
		}
		if d.repository != nil {
			summary += " Drift is still checked against this commit, the last that was read."
		}
		d.post(d.commit, slack.Report{Verdict: slack.GitFailed, Summary: summary, Cause: outage})
	}
}

func (d *Daemon) announcePauses() {
	if !d.leads() || !d.ordersRead {
		return
	}
	before := d.announced.Pauses
	d.announced.Pauses = d.orders.Pauses
	for _, pause := range d.orders.Pauses {
		if !slices.ContainsFunc(before, func(p reconcile.Pause) bool { return p.Cluster == pause.Cluster && p.Since.Equal(pause.Since) }) {
			d.post(d.commit, d.describePause(pause))
		}
	}
	for _, pause := range before {
		if !slices.ContainsFunc(d.orders.Pauses, func(p reconcile.Pause) bool { return p.Cluster == pause.Cluster }) {
			d.post(d.commit, describeResumption(pause, d.orders))
		}
	}
}

package daemon

import (
	"maps"
	"slices"
	"strings"

	"keelson/internal/history"
	"keelson/internal/slack"
	"keelson/internal/waves"
)

// toldRollout is a stop or a hold that on-call has heard of.
type toldRollout struct {
	ID     string         `json:"id"`
	Commit history.Commit `json:"commit"`
}

// isNews is false for a stop that stops nobody, whose failures have their own reports.
func isNews(r history.Rollout) bool {
	return r.NeedsPerson() && (r.Waiting > 0 || r.State != history.RolloutStopped)
}

// announceRollouts tells of each rollout that has come to need a person, and of the end of that.
func (d *Daemon) announceRollouts() {
	if !d.leads() {
		return
	}
	before := d.announced.Rollouts
	d.announced.Rollouts = nil
	standing := map[string]history.Rollout{}
	for _, r := range d.rollouts {
		standing[r.Commit.Hash] = r
		if !isNews(r) {
			continue
		}
		d.announced.Rollouts = append(d.announced.Rollouts, toldRollout{r.ID, r.Commit})
		if !slices.ContainsFunc(before, func(told toldRollout) bool { return told.ID == r.ID }) {
			d.post(r.Commit, d.describeRollout(r))
		}
	}
	for _, told := range before {
		report := slack.Report{Verdict: slack.Recovered, Ends: slack.RolloutStopped, Summary: "No cluster waits for this commit any more."}
		switch r, goesOn := standing[told.Commit.Hash]; {
		case goesOn && isNews(r):
			continue
		case goesOn && r.PromotedBy != "":
			report.Summary = "The commit goes on; " + r.PromotedBy + " last promoted it. " + r.Summary
		case goesOn:
			report.Summary = "The commit goes on. " + r.Summary
		}
		d.post(told.Commit, report)
	}
	d.logRollouts(standing)
}

func (d *Daemon) describeRollout(r history.Rollout) slack.Report {
	report := slack.Report{
		Verdict: slack.RolloutStopped, Key: r.ID, HeldPlan: r.ID, Summary: r.Summary, Cause: strings.Join(r.Details, "\n"),
		Next:    "It goes on by itself when these recover. Otherwise fix or revert the commit, or go on without them by running this.",
		Command: []string{"keelson", "promote", r.ID, "--state", d.stateURL()},
	}
	if r.State == history.RolloutHeld {
		report.Verdict, report.Cause, report.Notes = slack.RolloutHeld, "", r.Details
		report.Next = "If this is a mistake, revert the commit. If not, run this. Each cluster's destructive changes still need their own approval."
	}
	return report
}

// logRollouts has a line for each wave that begins, or begins to soak.
func (d *Daemon) logRollouts(standing map[string]history.Rollout) {
	maps.DeleteFunc(d.logged, func(commit, _ string) bool {
		_, goesOn := standing[commit]
		if !goesOn {
			d.log.Info().Str("commit", commit).Msg("no cluster waits for the commit any more")
		}
		return !goesOn
	})
	for commit, r := range standing {
		if d.logged[commit] != r.ID && !isNews(r) {
			d.log.Info().Str("commit", commit).Str("wave", r.Wave).Str("summary", r.Summary).Msg("rollout " + string(r.State))
		}
		d.logged[commit] = r.ID
	}
}

func (d *Daemon) warnOfEmptyWaves() {
	if empty := waves.Empty(d.repository); !slices.Equal(empty, d.emptyWaves) {
		if d.emptyWaves = empty; len(empty) > 0 {
			d.log.Warn().Strs("waves", empty).Msg("these waves select no cluster; check their clusters and labels in keelson.yaml")
		}
	}
}

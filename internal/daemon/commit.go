package daemon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"keelson/internal/history"
	"keelson/internal/slack"
	"keelson/schema"
)

// adopt makes an evaluated commit the one that clusters are held to.
func (d *Daemon) adopt(ctx context.Context, commit history.Commit, repository *schema.Repository, evaluation Evaluation, definitions map[string]definition) {
	if d.repository != nil {
		d.earlier = append(d.earlier, d.newest())
	}
	d.commit, d.repository, d.evaluation = commit, repository, evaluation
	d.ready.Store(true)
	for name, defined := range definitions {
		// One that is invalid stays with whoever has it.
		if defined.share == "" {
			definitions[name] = definition{share: d.shareOf(name)}
		}
	}
	d.definitions = definitions
	d.gather()
	for _, c := range d.clusters {
		d.redefine(c)
	}
	d.heedLedger()
	d.warnOfMissing(definitions)
	d.warnOfEmptyWaves()
	d.reportFindings(slices.Collect(maps.Keys(d.clusters)))
	d.judgeRepository()
	d.offer()
	d.seekOrphans(ctx)
}

func (d *Daemon) newest() *basis { return &basis{d.commit, d.repository, d.evaluation, d.definitions} }

// redefine gives a cluster its definition in the newest commit.
func (d *Daemon) redefine(c *cluster) {
	defined, named := d.definitions[c.name]
	// Commands that see no definition go by this, so it must not wait for a run.
	if defined.fingerprint != "" {
		c.standing.ObserveOnly = defined.observeOnly
	}
	c.define(defined, d.commit)
	c.share, c.removed = cmp.Or(defined.share, c.share), !named && d.repository.Complete
	d.tidy(c)
}

func (d *Daemon) warnOfMissing(definitions map[string]definition) {
	if len(definitions) == 0 {
		d.log.Warn().Str("commit", d.commit.Hash).Msg("the commit defines no cluster; is --path right?")
	}
	for _, name := range d.options.Clusters {
		if _, named := definitions[name]; !named {
			d.log.Warn().Str("cluster", name).Msg("--cluster names a cluster that the commit does not define")
		}
	}
}

// reject stops new runs: the commit may change any cluster, so holding one to
// an older commit could undo what its authors now want. Runs under way finish.
func (d *Daemon) reject(commit history.Commit, err error) {
	d.commit, d.repository = commit, nil
	d.noteProblem(commit, signature(err.Error()), d.suggestValidate(slack.Report{
		Verdict: slack.Unevaluated,
		Summary: "No cluster is changed or checked for drift until a commit can be evaluated.",
		Cause:   err.Error(),
	}))
}

// distrust keeps to the last signed commit, or else whoever can push could stop the repair of drift.
func (d *Daemon) distrust(commit history.Commit, err error) {
	if commit.Hash == d.commit.Hash {
		d.repository = nil // Its key has been taken off the list.
	}
	summary := "No cluster is changed or checked for drift until a signed commit comes."
	if d.repository != nil {
		summary = fmt.Sprintf("Clusters are still held to commit %.12s, the last that was signed.", d.commit.Hash)
	}
	d.noteProblem(commit, commit.Hash, slack.Report{
		Verdict: slack.Unsigned, Summary: summary, Cause: err.Error(),
		Next: "Find out who pushed it. A signed commit on top of it applies its changes too, so revert it first if they are not wanted.",
	})
}

// errorsByCluster has those that name no cluster under the empty name.
func errorsByCluster(repository *schema.Repository) (all []schema.Finding, byCluster map[string][]schema.Finding) {
	byCluster = map[string][]schema.Finding{}
	for _, finding := range repository.Findings {
		if finding.Severity == schema.SeverityError {
			all = append(all, finding)
			byCluster[finding.Cluster] = append(byCluster[finding.Cluster], finding)
		}
	}
	return all, byCluster
}

// reportFindings gives each invalid one of the named clusters a report of its own errors.
func (d *Daemon) reportFindings(names []string) {
	all, byCluster := errorsByCluster(d.repository)
	for _, name := range d.repository.Invalid {
		switch c, own, shared := d.clusters[name], byCluster[name], byCluster[""]; {
		case c == nil || !slices.Contains(names, name):
		case len(own) > 0:
			d.reportInvalid(c, own)
		case len(shared) > 0:
			c.standing.Findings = nil
			d.tellPulls(d.invalidRun(c, shared))
		default:
			d.reportInvalid(c, all)
		}
	}
}

// judgeRepository has the errors that name no cluster share one report, however many clusters they stop.
func (d *Daemon) judgeRepository() {
	_, byCluster := errorsByCluster(d.repository)
	shared := byCluster[""]
	if len(shared) == 0 {
		d.noteProblem(d.commit, "", slack.Report{})
		return
	}
	stopped := slices.DeleteFunc(slices.Clone(d.repository.Invalid), func(name string) bool { return !d.manages(name) || len(byCluster[name]) > 0 })
	summary := "These errors belong to no one cluster. Any cluster that they may concern is left untouched."
	if len(stopped) > 0 {
		summary += fmt.Sprintf(" Stopped (%d): %s.", len(stopped), strings.Join(stopped, ", "))
	}
	d.noteProblem(d.commit, findingsKey(shared), d.suggestValidate(slack.Report{Verdict: slack.Invalid, Summary: summary, Findings: shared}))
}

func (d *Daemon) reportInvalid(c *cluster, findings []schema.Finding) {
	key, run := findingsKey(findings), d.invalidRun(c, findings)
	c.standing.Findings = findings
	d.tellPulls(run)
	if c.told.Invalid == key {
		return
	}
	c.told = told{Invalid: key, Trouble: true, Failing: true}
	report := slack.Report{
		Verdict:  slack.Invalid,
		Cluster:  c.name,
		Summary:  "The cluster is left untouched, and is not checked for drift, until a commit fixes its definition.",
		Findings: findings,
		Key:      rulesKey(findings),
	}
	run.Summary = report.Summary
	d.scribe.keep(run)
	d.post(d.commit, d.suggestValidate(report))
}

// invalidRun stands in the history for the run that a commit did not get.
func (d *Daemon) invalidRun(c *cluster, findings []schema.Finding) history.Run {
	run := d.nonRun(c.name, history.Invalid, slack.Invalid)
	run.Findings = findings
	return run
}

func (d *Daemon) nonRun(cluster string, state history.State, verdict slack.Verdict) history.Run {
	run := history.Begin(cluster, string(byCommit), d.commit, time.Now).Run()
	run.Ended, run.State, run.Verdict, run.Spans = run.Started, state, string(verdict), []history.Span{}
	return run
}

// findingsKey leaves out the lines, which move with unrelated edits.
func findingsKey(findings []schema.Finding) string {
	keys := make([]string, len(findings))
	for i, finding := range findings {
		keys[i] = fmt.Sprintf("%q %q %q %q", finding.File, finding.Rule, finding.Path, finding.Message)
	}
	return digest(keys)
}

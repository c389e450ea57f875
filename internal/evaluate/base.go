package evaluate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson/policy"
	"keelson/schema"
)

func (e *Evaluation) askBase(ctx context.Context) (err error) {
	if e.underBase, err = e.base.ask(ctx, question{Target: policy.TargetFleet, Fleet: e.fleetUnderBase()}); err != nil {
		return err
	}
	// Either evaluation may have put the same policy to the same cluster already.
	own, inBase, found := e.byCluster(), e.base.byCluster(), map[string][]policy.Violation{}
	var questions []question
	for _, cluster := range e.result.Repository.Clusters {
		switch {
		case e.policyDigest == e.base.policyDigest:
			found[cluster.Name] = own[cluster.Name]
		case e.isAsInBase(cluster):
			found[cluster.Name] = inBase[cluster.Name]
		default:
			questions = append(questions, question{Target: policy.TargetCluster, Cluster: cluster})
		}
	}
	asked, err := e.base.ask(ctx, questions...)
	for _, v := range asked {
		found[v.Cluster] = append(found[v.Cluster], v)
	}
	for _, cluster := range e.result.Repository.Clusters {
		e.underBase = append(e.underBase, found[cluster.Name]...)
	}
	if e.hasLeftBase() {
		e.underBase = slices.DeleteFunc(e.underBase, func(v policy.Violation) bool { return v.Cluster != "" && !slices.Contains(e.names(), v.Cluster) })
	}
	return err
}

// byCluster leaves out the violations of the rules on the fleet.
func (e *Evaluation) byCluster() map[string][]policy.Violation {
	found := map[string][]policy.Violation{}
	for _, v := range e.result.Violations[:len(e.result.Violations)-e.result.OfFleet] {
		found[v.Cluster] = append(found[v.Cluster], v)
	}
	return found
}

func (e *Evaluation) isAsInBase(cluster *schema.Cluster) bool {
	return e.result.Digests[cluster.Name] == e.base.result.Digests[cluster.Name]
}

// hasLeftBase is true if these definitions are no longer in the config repository whose policy governed them.
func (e *Evaluation) hasLeftBase() bool {
	return (e.options.Alone || e.options.Root != e.base.options.Root) && len(e.base.result.PolicyFiles) > 0
}

// fleetUnderBase keeps the neighbours that a cluster would lose by leaving the base's repository.
func (e *Evaluation) fleetUnderBase() []*schema.Cluster {
	if !e.hasLeftBase() {
		return e.result.Fleet
	}
	fleet := slices.Concat(e.result.Fleet, e.base.result.Fleet)
	slices.SortStableFunc(fleet, func(a, b *schema.Cluster) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(fleet, func(a, b *schema.Cluster) bool { return a.Name == b.Name })
}

func (e *Evaluation) departures() (findings []schema.Finding) {
	for _, cluster := range e.result.Repository.Clusters {
		at := cluster.Source.Position("")
		findings = append(findings, schema.Finding{
			Cluster: cluster.Name, Rule: "policy-moved", Severity: schema.SeverityWarning, File: at.File, Line: at.Line,
			Message: fmt.Sprintf("%s is outside the config repository %q, whose policy applies in the base", cluster.Name, e.base.options.Root),
			Fix:     "have the policy's owner review it; the base's policy judges this change all the same",
		})
	}
	return findings
}

// Rules lists the repository's rules, and then the base's.
func (e *Evaluation) Rules() []policy.Rule {
	if e.base == nil {
		return e.Policy.Rules
	}
	return slices.Concat(e.Policy.Rules, e.base.Policy.Rules)
}

func (e *Evaluation) stepsFromBase() (steps []question) {
	for _, cluster := range e.result.Repository.Clusters {
		if previous := e.base.cluster(cluster.Name); previous != nil && !e.isAsInBase(cluster) && meaning(previous) != meaning(cluster) {
			steps = append(steps, question{Target: policy.TargetTransition, Previous: previous, Cluster: cluster})
		}
	}
	return steps
}

// meaning is all of a cluster that a rule on a transition sees.
func meaning(cluster *schema.Cluster) string {
	parts := []any{cluster.Labels, cluster.Spec}
	for _, group := range cluster.InstanceGroups {
		parts = append(parts, group.Name, group.Labels, group.Spec)
	}
	text, _ := json.Marshal(parts) // It was decoded from JSON.
	return string(text)
}

// baseFindings holds a change to the base's policy. What the base's definitions broke
// too is standing, or else no change could add a waiver or retire a rule.
func (e *Evaluation) baseFindings(now time.Time) []schema.Finding {
	var findings []schema.Finding
	// A file that is read alone has no policy to compare.
	if !e.isBroken() && !e.options.Alone {
		findings = e.Policy.Loosened(e.base.Policy)
	}
	if e.hasLeftBase() {
		findings = append(findings, e.departures()...)
	}
	for _, problem := range e.base.Policy.Problems {
		if problem.Severity == schema.SeverityError {
			problem.Severity, problem.Message = schema.SeverityWarning, "the base's policy is applied only in part: "+problem.Message
			findings = append(findings, problem)
		}
	}
	standing := e.base.result.Violations
	underBase := slices.DeleteFunc(slices.Clone(e.underBase), func(v policy.Violation) bool {
		return v.Undecided() && slices.ContainsFunc(standing, func(s policy.Violation) bool { return s.Key == v.Key })
	})
	return append(findings, e.beyondOwn(underBase, e.result.Violations, standing, now)...)
}

// beyondOwn settles the base's violations, and keeps what the repository's own policy doesn't say as strongly.
func (e *Evaluation) beyondOwn(underBase, own, standing []policy.Violation, now time.Time) (findings []schema.Finding) {
	said := map[fault]schema.Severity{}
	for _, f := range e.Policy.Settle(own, nil, now) {
		said[faultOf(f)] = f.Severity
	}
	for _, f := range e.base.Policy.Settle(underBase, standing, now) {
		if severity, known := said[faultOf(f)]; !known || severity != schema.SeverityError && f.Severity == schema.SeverityError {
			f.Message += "; by the base's policy"
			if f.Severity == schema.SeverityError {
				f.Fix += "; to loosen the policy, merge that alone first"
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// fault is a finding, less its words.
type fault struct {
	cluster, rule, file, path string
	line                      int
}

func faultOf(f schema.Finding) fault { return fault{f.Cluster, f.Rule, f.File, f.Path, f.Line} }

// Against is what [Base] gave, or nil.
func (e *Evaluation) Against() *Evaluation { return e.base }

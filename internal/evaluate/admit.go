package evaluate

import (
	"context"
	"slices"
	"time"

	"keelson/internal/addons"
	"keelson/policy"
	"keelson/schema"
)

// Admit judges a cluster's definition against its history. An error among the findings refuses it.
func (e *Evaluation) Admit(ctx context.Context, c policy.Case) ([]schema.Finding, error) {
	open := e.open[c.Cluster.Name]
	findings := e.Policy.Settle(open, nil, c.Now)
	if !addons.HasError(findings) && !e.judges(policy.TargetTransition) {
		return findings, nil
	}
	history, err := c.History()
	if err != nil {
		return nil, err
	}
	if addons.HasError(findings) {
		standing, err := e.standing(ctx, history, slices.ContainsFunc(open, e.isOfFleet))
		if err != nil {
			return nil, err
		}
		findings = e.Policy.Settle(open, standing, c.Now)
	}
	var steps []question
	for _, previous := range history.Steps {
		steps = append(steps, question{Target: policy.TargetTransition, Previous: previous, Cluster: c.Cluster})
	}
	more, err := e.judgeSteps(ctx, steps, c.Now)
	return append(findings, more...), err
}

// standing gives the violations of the definition that was last admitted.
func (e *Evaluation) standing(ctx context.Context, history policy.History, inFleet bool) ([]policy.Violation, error) {
	admitted, err := admittedOf(history)
	if admitted == nil || err != nil {
		return nil, err
	}
	questions := []question{{Target: policy.TargetCluster, Cluster: admitted}}
	if inFleet {
		// In the fleet only this cluster is put back, so that a newcomer's fault doesn't stop its neighbour.
		fleet := slices.Clone(e.result.Fleet)
		if i := slices.IndexFunc(fleet, func(member *schema.Cluster) bool { return member.Name == admitted.Name }); i >= 0 {
			fleet[i] = admitted
		}
		questions = append(questions, question{Target: policy.TargetFleet, Fleet: fleet})
	}
	return e.ask(ctx, questions...)
}

func admittedOf(history policy.History) (*schema.Cluster, error) {
	if history.Admitted == nil {
		return nil, nil
	}
	return history.Admitted()
}

// AdmitPlan judges what an apply would do. An error among the findings refuses it.
func (e *Evaluation) AdmitPlan(ctx context.Context, c policy.Case, changes []policy.Change) ([]schema.Finding, error) {
	if len(changes) == 0 || !e.judges(policy.TargetPlan) {
		return nil, nil
	}
	history, err := c.History()
	if err != nil {
		return nil, err
	}
	var previous *schema.Cluster
	if len(history.Steps) > 0 {
		previous = history.Steps[len(history.Steps)-1]
	} else if previous, err = admittedOf(history); err != nil {
		return nil, err
	}
	return e.judgeSteps(ctx, []question{{Target: policy.TargetPlan, Previous: previous, Cluster: c.Cluster, Changes: changes}}, c.Now)
}

func (e *Evaluation) judges(target policy.Target) bool {
	return e.Policy.Judges(target) || e.base != nil && e.base.Policy.Judges(target)
}

func (e *Evaluation) isOfFleet(v policy.Violation) bool {
	return slices.ContainsFunc(e.Policy.Rules, func(r policy.Rule) bool { return r.ID == v.Rule && r.Target == policy.TargetFleet })
}

// judgeSteps is for transitions and plans, whose violations are always new.
func (e *Evaluation) judgeSteps(ctx context.Context, questions []question, now time.Time) ([]schema.Finding, error) {
	violations, err := e.ask(ctx, questions...)
	if err != nil {
		return nil, err
	}
	violations = distinct(violations)
	findings := e.Policy.Settle(violations, nil, now)
	if e.base == nil {
		return findings, nil
	}
	underBase, err := e.base.ask(ctx, questions...)
	return append(findings, e.beyondOwn(distinct(underBase), violations, nil, now)...), err
}

func distinct(violations []policy.Violation) (kept []policy.Violation) {
	for _, v := range violations {
		if !slices.Contains(kept, v) {
			kept = append(kept, v)
		}
	}
	return kept
}

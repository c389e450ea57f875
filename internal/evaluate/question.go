package evaluate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"testing/fstest"

	"keelson/internal/memo"
	"keelson/policy"
	"keelson/schema"
)

// question asks a policy for one target's violations. That of a cluster covers its groups and objects too.
type question struct {
	Target            policy.Target
	Cluster, Previous *schema.Cluster
	Changes           []policy.Change
	Fleet             []*schema.Cluster
}

func (p pipeline) answerQuestions() (violations []policy.Violation, err error) {
	var questions []question
	if err := json.Unmarshal(p.Questions, &questions); err != nil {
		return nil, fmt.Errorf("reading the questions: %w", err)
	}
	set, err := p.loadPolicy(p.fsys)
	if err != nil {
		return nil, err
	}
	// A rule that loaded before and not now, perhaps for lack of time, must not pass.
	if want := p.Rules; len(set.Rules) != want {
		return nil, fmt.Errorf("the policy has %d rules, and had %d: %v", len(set.Rules), want, set.Problems)
	}
	return answer(set, questions), nil
}

func answer(set *policy.Set, questions []question) (violations []policy.Violation) {
	for _, q := range questions {
		switch q.Target {
		case policy.TargetTransition:
			violations = append(violations, set.Transition(q.Previous, q.Cluster)...)
		case policy.TargetPlan:
			violations = append(violations, set.Plan(q.Previous, q.Cluster, q.Changes)...)
		case policy.TargetObject:
			violations = append(violations, set.Objects(q.Cluster)...)
		case policy.TargetFleet:
			violations = append(violations, set.Fleet(q.Fleet)...)
		default:
			violations = append(violations, set.Cluster(q.Cluster)...)
		}
	}
	return violations
}

// ask puts questions to this evaluation's policy. It starts a child only for what it has not been asked lately.
func (e *Evaluation) ask(ctx context.Context, questions ...question) ([]policy.Violation, error) {
	questions = slices.DeleteFunc(slices.Clone(questions), func(q question) bool { return !e.Policy.Judges(q.Target) })
	if len(questions) == 0 {
		return nil, nil
	}
	if len(e.result.PolicyFiles) == 0 && !slices.ContainsFunc(questions, func(q question) bool { return q.Target != policy.TargetTransition }) {
		return e.memory.askBuiltIn(questions)
	}
	text, err := json.Marshal(questions)
	if err != nil {
		return nil, fmt.Errorf("writing the questions: %w", err)
	}
	key := memo.KeyOf(e.policyDigest[:], sha256.Sum256(text))
	violations, known := e.memory.answers.Get(key)
	if known {
		return slices.Clone(violations), nil
	}
	files := fstest.MapFS{}
	for name, data := range e.result.PolicyFiles {
		files[name] = &fstest.MapFile{Data: data}
	}
	o := e.options
	o.Task, o.Questions, o.Rules = taskQuestions, text, len(e.Policy.Rules)
	if err := e.memory.turns.take(ctx, func() error { return compute(ctx, files, o, &violations) }); err != nil {
		return nil, fmt.Errorf("evaluating the policy: %w", err)
	}
	// A limit may have been the machine's fault, and is worth another try.
	if !slices.ContainsFunc(violations, policy.Violation.Undecided) {
		const entry, violation = 200, 1000
		e.memory.answers.Put(key, slices.Clone(violations), entry+violation*len(violations))
	}
	return violations, nil
}

// askBuiltIn needs no child, since Keelson's own rules on a transition compare a few checked fields.
func (m *memory) askBuiltIn(questions []question) ([]policy.Violation, error) {
	set, err := m.builtIn()
	if err != nil {
		return nil, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return answer(set, questions), nil
}

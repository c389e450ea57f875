package policy

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"keelson/schema"
)

// mostPassed bounds what a FactChecker remembers, to a few megabytes.
const mostPassed = 50_000

// FactChecker runs the rules that say whether a group can work again, with what the
// cloud says of its images and machine types. Its zero value is ready, and is safe for concurrent use.
type FactChecker struct {
	// sets spares compiling the rules each time.
	sets sync.Pool

	mutex sync.Mutex
	// passed has the digests of the inputs that broke no rule. A drift check meets the same ones again.
	passed map[string]bool
}

// Check gives the findings for one cluster.
func (c *FactChecker) Check(cluster *schema.Cluster, facts schema.Facts) ([]schema.Finding, error) {
	set, err := c.take()
	if err != nil {
		return nil, err
	}
	defer c.sets.Put(set)
	var violations []Violation
	for _, group := range set.groupSubjects(clusterSubject(cluster), &facts) {
		digest := set.digestOfInputs(group)
		if c.hasPassed(digest) {
			continue
		}
		found := set.judgeAll(TargetGroup, inputGroup, group)
		// On a draft, a rule that can't decide is silent.
		if violations = append(violations, found...); len(found) == 0 && !cluster.IsDraft() {
			c.notePassed(digest)
		}
	}
	return set.Settle(violations, nil, time.Time{}), nil
}

func (c *FactChecker) take() (*Set, error) {
	if set, ok := c.sets.Get().(*Set); ok {
		return set, nil
	}
	set, err := Load(nil, Options{})
	if err != nil {
		return nil, err
	}
	set.rules = slices.DeleteFunc(set.rules, func(r *rule) bool {
		return r.Advisory || r.Target != TargetGroup || !slices.Contains(r.inputs, inputFacts)
	})
	return set, nil
}

// digestOfInputs covers all that the set's rules can see of a subject.
func (s *Set) digestOfInputs(sub subject) string {
	seen := map[string]any{}
	for _, r := range s.rules {
		for _, name := range r.inputs {
			seen[name] = sub.inputs[name].data
		}
		if r.match.value.Exists() {
			seen[inputCluster] = sub.inputs[inputCluster].data
		}
	}
	text, _ := json.Marshal(seen) // It was decoded from JSON.
	return key(string(text))
}

func (c *FactChecker) hasPassed(digest string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.passed[digest]
}

func (c *FactChecker) notePassed(digest string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.passed == nil || len(c.passed) >= mostPassed {
		c.passed = map[string]bool{}
	}
	c.passed[digest] = true
}

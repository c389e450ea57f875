package policy

import (
	"slices"
	"sync"
	"time"

	"keelson/schema"
)

// FactChecker runs the rules that say whether a group can work again, with what the
// cloud says of its images and machine types. Its zero value is ready, and is safe for concurrent use.
type FactChecker struct {
	// One set serves all plans in turn: compiling another takes far longer than judging what it has met before.
	mutex sync.Mutex
	set   *Set
}

// Check gives the findings for one cluster.
func (c *FactChecker) Check(cluster *schema.Cluster, facts schema.Facts) ([]schema.Finding, error) {
	whole := clusterSubject(cluster)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := c.load(); err != nil {
		return nil, err
	}
	var violations []Violation
	for _, group := range c.set.groupSubjects(whole, &facts) {
		violations = append(violations, c.set.judgeAll(TargetGroup, inputGroup, group)...)
	}
	return c.set.Settle(violations, nil, time.Time{}), nil
}

func (c *FactChecker) load() error {
	if c.set != nil {
		return nil
	}
	set, err := Load(nil, Options{})
	if err != nil {
		return err
	}
	set.rules = slices.DeleteFunc(set.rules, func(r *rule) bool {
		return r.Advisory || r.Target != TargetGroup || !slices.Contains(r.inputs, inputFacts)
	})
	c.set = set
	return nil
}

package reconcile

import (
	"context"
	"slices"

	"keelson/clouds"
)

// Problems gives those of [Engine.Health] that can be seen without going beyond the phases, which
// default to all. Without addons it only counts machines, and without compute too it sees nothing.
func (e *Engine) Problems(ctx context.Context, cluster string, phases []clouds.Phase) []string {
	scope := target{phases: phases}
	switch {
	case scope.covers(clouds.Addons):
		return e.Health(ctx, cluster).Problems
	case !scope.covers(clouds.Compute):
		return nil
	}
	k, err := e.know(ctx, cluster)
	if err != nil {
		return []string{err.Error()}
	}
	groups, err := e.groups(ctx, k)
	if err != nil {
		return []string{err.Error()}
	}
	var health Health
	for _, defined := range k.definition.InstanceGroups {
		health.judge(defined, groups, nil)
	}
	return health.Problems
}

// Departs reports whether applying a plan would take its cluster to another definition than the one that it was last made equal to.
func (e *Engine) Departs(plan *Plan) bool {
	if !plan.sound {
		return false
	}
	if plan.tearsDown() {
		return true
	}
	_, digest := plan.fingerprint()
	return slices.ContainsFunc(clouds.Phases(), func(phase clouds.Phase) bool {
		return plan.covers(phase) && plan.record.Applied[phase] != plan.phaseDigest(digest, phase)
	})
}

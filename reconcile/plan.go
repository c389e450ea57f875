package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson/clouds"
	"keelson/internal/kube"
	"keelson/internal/pki"
	"keelson/internal/state"
	"keelson/policy"
	"keelson/schema"
)

const (
	// readTimeout bounds each part of a plan, so that a hung service can't stall the daemon.
	readTimeout = 10 * time.Minute
	// clustersAtOnce bounds the per-cluster work of one Plan call.
	clustersAtOnce = 16
)

// Request says what to plan.
type Request struct {
	Repository *schema.Repository
	// Judge may be nil, if the repository's policy has been applied already.
	Judge Judge
	// Supplier may be nil, if no add-on has a chart, a remote channel or an encrypted file.
	Supplier Supplier
	// Commit is recorded with what is applied. It may be empty.
	Commit string
	// Clusters defaults to every valid one.
	Clusters []string
	// Phases defaults to all.
	Phases []clouds.Phase
	// Quick lets a plan that finds nothing to do rest on what this engine has read
	// before, of the things that the cloud only offers one by one.
	Quick bool
}

// Plan is what an apply would do to one cluster.
type Plan struct {
	Cluster string `json:"name"`
	// Changes are in the order of their execution.
	Changes []Change `json:"changes"`
	// Drifted is the drift that an apply leaves alone, because the cluster's is only reported.
	Drifted []Change `json:"drifted,omitempty"`
	// ObserveOnly is true if no apply will make the changes.
	ObserveOnly bool `json:"observeOnly,omitempty"`
	// Findings come from checking the definition against its history and the real cloud, and from judging the plan.
	Findings []schema.Finding `json:"findings,omitempty"`
	// Notes say what is worth knowing and is not a change.
	Notes []string `json:"notes,omitempty"`
	// Expiries are those of the cluster's certificates, with the earliest first.
	Expiries []Expiry `json:"expiries,omitempty"`
	// Backups says how the snapshots of etcd are going.
	Backups Backups `json:"backups,omitzero"`
	// Kept is what a deletion of the cluster leaves in place.
	Kept []Kept `json:"kept,omitempty"`
	// Err says why the plan is missing, or lacks the addons phase.
	Err error `json:"-"`

	target
	// sound is true once the cloud phases are planned in full, and the policy allows the plan.
	sound    bool
	location clouds.Location
	record   state.Record
	version  state.Version
	keys     *clusterKeys
	secrets  state.Secrets
	// backupKey opens the snapshots of etcd.
	backupKey backupKey
	pins      clouds.Pins
	agents    map[string]clouds.Agent
	design    clouds.Design
	delta     delta
	steps     []*step
	// supplied is the add-ons as they are applied, or nil if the phase is left out.
	supplied []schema.Addon
	// addons is nil if the phase is left out or the API did not answer.
	addons *kube.Plan
	// groups are the machines that exist.
	groups   []clouds.Group
	roll     rollPlan
	upgrade  upgradePlan
	teardown *teardownPlan
	drift    driftPlan
}

// target is one cluster's share of a request.
type target struct {
	definition *schema.Cluster
	judge      Judge
	supplier   Supplier
	facts      *policy.FactChecker
	owner      string
	commit     string
	phases     []clouds.Phase
}

func (t target) covers(phase clouds.Phase) bool {
	return len(t.phases) == 0 || slices.Contains(t.phases, phase)
}

// Plan returns a plan for each cluster, and writes nothing anywhere. Clusters
// in one account and region share one observation of it.
func (e *Engine) Plan(ctx context.Context, request Request) []*Plan {
	names := request.Clusters
	if len(names) == 0 {
		for _, cluster := range request.Repository.Clusters {
			names = append(names, cluster.Name)
		}
	}
	plans := make([]*Plan, len(names))
	for i, name := range names {
		plans[i] = &Plan{Cluster: name, Changes: []Change{}, target: target{
			definition: findCluster(request.Repository, name),
			facts:      &e.facts, supplier: request.Supplier,
			owner: request.Repository.Settings.Owner, judge: request.Judge, commit: request.Commit, phases: request.Phases,
		}}
	}
	// Records are read first: one newer than the observation would make a new resource look lost.
	forEachPlan(ctx, plans, e.recall)
	forEachPlan(ctx, plans, e.admit)
	observations := observeTogether(ctx, plans)
	forEachPlan(ctx, plans, func(ctx context.Context, plan *Plan) error {
		return e.complete(ctx, plan, observations[plan.location])
	})
	for _, plan := range plans {
		plan.excuseForgotten()
		plan.ObserveOnly = plan.definition != nil && plan.definition.Spec.Reconcile.ObserveOnly
	}
	return plans
}

// PlanEach is [Engine.Plan], but gives each plan to deliver as soon as it is made, perhaps several at once.
// While deliver blocks, few further plans are made. It returns when all have been delivered.
func (e *Engine) PlanEach(ctx context.Context, request Request, deliver func(*Plan)) {
	for _, plan := range e.Plan(ctx, request) {
		deliver(plan)
	}
}

// forEachPlan runs work on the plans that have not failed, and keeps each failure to its own plan.
func forEachPlan(ctx context.Context, plans []*Plan, work func(context.Context, *Plan) error) {
	var group errgroup.Group
	group.SetLimit(clustersAtOnce)
	for _, plan := range plans {
		if plan.Err != nil {
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			plan.Err = contain(func() error { return work(ctx, plan) })
			return nil
		})
	}
	_ = group.Wait() // No function returns an error.
}

func (e *Engine) complete(ctx context.Context, plan *Plan, observe observations) error {
	if plan.tearsDown() {
		observation, err := observe.of(plan.Cluster)
		if err != nil {
			return err
		}
		return e.planTeardown(ctx, plan, observation)
	}
	inspection, err := plan.inspect(ctx)
	if err != nil {
		return err
	}
	observation, err := observe.of(plan.Cluster)
	if err != nil {
		return err
	}
	plan.groups = observation.Groups
	if err := plan.planVersions(); err != nil {
		return err
	}
	if err := plan.checkKarpenterMayGo(ctx); err != nil {
		return err
	}
	if err := plan.keys.checkNotLost(plan.record, observation.Resources); err != nil {
		return err
	}
	blueprint := clouds.Blueprint{Cluster: plan.definition, Inspection: inspection, Outputs: knownOutputs(plan.record), Observed: observation.Resources}
	blueprint.Groups, blueprint.Unused = plan.groups, !plan.record.HasAddons
	if blueprint.Boots, err = e.boots(plan, inspection); err != nil {
		return err
	}
	if blueprint.Files, err = plan.files(); err != nil {
		return err
	}
	if err := plan.planCloud(blueprint, observation.Resources); err != nil {
		return err
	}
	if err := e.lookAhead(plan, blueprint); err != nil {
		return err
	}
	e.paceKarpenter(ctx, plan)
	if err := plan.checkCreates(ctx); err != nil {
		return err
	}
	if err := e.supply(ctx, plan); err != nil {
		return err
	}
	addonChanges, err := e.planAddons(ctx, plan)
	plan.list(addonChanges)
	if err := plan.checkIgnored(); err != nil {
		return err
	}
	if err := e.planUpgrade(ctx, plan); err != nil {
		return err
	}
	err = errors.Join(err, e.warnOfFinalizers(ctx, plan))
	e.watchCertificates(ctx, plan)
	e.watchBackups(ctx, plan)
	listed, judged := e.planRoll(ctx, plan)
	plan.listSpared()
	findings, refused := e.admitChanges(ctx, plan, slices.Concat(plan.Changes, judged))
	plan.Changes = append(plan.Changes, listed...)
	plan.Findings, plan.sound = append(plan.Findings, findings...), refused == nil
	return errors.Join(refused, err)
}

// replan reads a cluster again, for an apply that holds its lock. Unlike a
// plan that is only shown, it carries the keys of a new cluster.
func (e *Engine) replan(ctx context.Context, earlier *Plan) *Plan {
	plan := &Plan{Cluster: earlier.Cluster, Changes: []Change{}, target: earlier.target}
	forEachPlan(ctx, []*Plan{plan}, func(ctx context.Context, plan *Plan) (err error) {
		if err := e.recall(ctx, plan); err != nil {
			return err
		}
		if err := e.admit(ctx, plan); err != nil {
			return err
		}
		observations := observeTogether(ctx, []*Plan{plan})
		if err := plan.generateBackupKey(); err != nil {
			return err
		}
		if !plan.keys.stored && plan.covers(clouds.Security) {
			if plan.keys.keys, err = pki.Generate(e.options.Now()); err != nil {
				return err
			}
		}
		return e.complete(ctx, plan, observations[plan.location])
	})
	return plan
}

// contain turns a panic into an error, so that one cluster's fault stays its own.
func contain(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("a fault in Keelson: %v", value)
		}
	}()
	return work()
}

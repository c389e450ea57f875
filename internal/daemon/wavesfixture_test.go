package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"keelson/clouds"
	"keelson/internal/history"
	"keelson/internal/waves"
	"keelson/reconcile"
	"keelson/schema"
)

const (
	applyTime = 2 * time.Minute
	soakTime  = 20 * time.Minute
)

// estate is a world whose clusters each run a version. The version "bad" fails, and "cut3" destroys three things.
type estate struct {
	*world
	settings schema.Settings
	runs     map[string]string
	drifted  map[string]bool
	// slow names a cluster whose plans take longer than an apply.
	slow string
	// began has the start of each cluster's last change of version, and most the most that changed at once.
	began          map[string]time.Time
	changing, most int
}

func threeWaves() []schema.Wave {
	return []schema.Wave{
		{Name: "dev", Clusters: []string{"d*"}, AtOnce: 2, Soak: soakTime.String(), HealthTimeout: "5m"},
		{Name: "staging", Clusters: []string{"s*"}, AtOnce: 2, Soak: soakTime.String(), HealthTimeout: "5m"},
		{Name: "prod", AtOnce: 2, HealthTimeout: "5m"},
	}
}

func estateNames() []string { return []string{"d1", "d2", "d3", "s1", "p1", "p2", "p3"} }

// inWaves runs test with every cluster at version 1, and a daemon that knows so.
func inWaves(t *testing.T, order []schema.Wave, test func(e *estate), configure ...func(*Options)) {
	t.Helper()
	e := &estate{
		settings: schema.Settings{Waves: order, DestroyLimit: 5},
		runs:     map[string]string{}, drifted: map[string]bool{}, began: map[string]time.Time{},
	}
	for _, name := range estateNames() {
		e.runs[name] = "1"
	}
	simulate(t, func(w *world) {
		e.world, w.problems, w.policy = w, map[string][]string{}, "constant"
		e.commit("1")
		e.pass(time.Minute)
		test(e)
	}, append(configure, func(o *Options) { o.Engine, o.EvaluateEarlier, o.Concurrency = e, e.evaluateEarlier, 16 })...)
}

// commit gives every cluster a version, but for exceptions such as "d1@2". Each is in the account that its last letter names.
func (e *estate) commit(version string, exceptions ...string) {
	repository := &schema.Repository{Complete: true, Settings: e.settings}
	for _, name := range estateNames() {
		spec := schema.ClusterSpec{KubernetesVersion: version}
		spec.Reconcile.AccountID = name[1:]
		for _, exception := range exceptions {
			if own, is := strings.CutPrefix(exception, name+"@"); is {
				spec.KubernetesVersion = own
			}
		}
		if spec.KubernetesVersion == "invalid" {
			repository.Invalid = append(repository.Invalid, name)
		} else {
			repository.Clusters = append(repository.Clusters, &schema.Cluster{Name: name, Spec: spec})
		}
	}
	e.pushRepository(repository)
}

func (e *estate) evaluateEarlier(ctx context.Context, hash string) (*schema.Repository, Evaluation, error) {
	return e.evaluate(ctx, fstest.MapFS{"hash": {Data: []byte(hash)}})
}

// PlanEach puts the wanted version in the plan's notes.
func (e *estate) PlanEach(ctx context.Context, request reconcile.Request, deliver func(*reconcile.Plan)) {
	var delivering sync.WaitGroup
	defer delivering.Wait()
	for _, cluster := range request.Repository.Clusters {
		if !slices.Contains(request.Clusters, cluster.Name) {
			continue
		}
		version := cluster.Spec.KubernetesVersion
		plan := &reconcile.Plan{Cluster: cluster.Name, Notes: []string{version}}
		e.locked(func() {
			if e.runs[cluster.Name] == version && !e.drifted[cluster.Name] {
				return
			}
			plan.Changes = []reconcile.Change{{Phase: clouds.Compute, Op: reconcile.Update, Kind: "Group", Name: version}}
			if count, cuts := strings.CutPrefix(version, "cut"); cuts && e.runs[cluster.Name] != version {
				destroys, _ := strconv.Atoi(count)
				plan.Changes = append(plan.Changes, slices.Repeat([]reconcile.Change{{Phase: clouds.Compute, Destructive: true}}, destroys)...)
			}
		})
		delay := time.Duration(0)
		e.locked(func() {
			if cluster.Name == e.slow {
				delay = 2 * applyTime
			}
		})
		delivering.Go(func() {
			select {
			case <-time.After(delay):
				deliver(plan)
			case <-ctx.Done():
			}
		})
	}
}

func (e *estate) Departs(plan *reconcile.Plan) (departs bool) {
	e.locked(func() { departs = e.runs[plan.Cluster] != plan.Notes[0] })
	return departs
}

func (e *estate) Apply(ctx context.Context, plan *reconcile.Plan, options reconcile.ApplyOptions) *reconcile.Result {
	name, version := plan.Cluster, plan.Notes[0]
	result := &reconcile.Result{Cluster: name, Drift: !e.Departs(plan)}
	e.locked(func() { result.Paused = e.orders.PauseOf(name) })
	if len(plan.Changes) == 0 {
		return &reconcile.Result{Cluster: name}
	}
	if result.Paused != nil {
		return result
	}
	if !options.Confirm(plan) {
		return &reconcile.Result{Cluster: name, Err: reconcile.ErrDeclined}
	}
	outcome := reconcile.Outcome{Change: plan.Changes[0], Status: reconcile.Running}
	options.Progress(outcome)
	e.locked(func() {
		if delete(e.drifted, name); !result.Drift {
			e.runs[name], e.began[name], e.changing = "towards "+version, time.Now(), e.changing+1
			e.most = max(e.most, e.changing)
		}
	})
	takes := applyTime
	if version == "bad" {
		takes /= 2 // It fails before its neighbour makes room for the next.
	}
	select {
	case <-time.After(takes):
	case <-ctx.Done():
	}
	if outcome.Status, result.Err = reconcile.Done, ctx.Err(); version == "bad" {
		outcome.Status, result.Err = reconcile.Failed, errors.New("no such image")
	}
	e.locked(func() {
		if !result.Drift {
			e.changing--
		}
		if result.Err == nil {
			e.runs[name] = version
		}
	})
	result.Outcomes = []reconcile.Outcome{outcome}
	return result
}

// wantChanged names the clusters that are not at version 1, each as "name@version".
func (e *estate) wantChanged(want ...string) {
	e.t.Helper()
	var got []string
	e.locked(func() {
		for _, name := range slices.Sorted(maps.Keys(e.runs)) {
			if e.runs[name] != "1" {
				got = append(got, name+"@"+e.runs[name])
			}
		}
	})
	if slices.Sort(want); !slices.Equal(got, want) {
		e.t.Fatalf("the changed clusters are %q, want %q; the rollouts are %+v", got, want, e.rollouts())
	}
}

func (e *estate) wantAll(version string) {
	e.t.Helper()
	var want []string
	for _, name := range estateNames() {
		want = append(want, name+"@"+version)
	}
	e.wantChanged(want...)
}

func (e *estate) office() waves.Office { return waves.Office{Store: e.daemon.options.Store} }

func (e *estate) rollouts() []history.Rollout {
	rollouts, err := e.office().Rollouts(e.t.Context())
	if err != nil {
		e.t.Fatal(err)
	}
	return rollouts
}

func (e *estate) wantRollouts(want ...history.RolloutState) []history.Rollout {
	e.t.Helper()
	rollouts := e.rollouts()
	if !slices.EqualFunc(rollouts, want, func(r history.Rollout, state history.RolloutState) bool { return r.State == state }) {
		e.t.Fatalf("the rollouts are %+v, want %q", rollouts, want)
	}
	return rollouts
}

func (e *estate) promote(id string) {
	e.t.Helper()
	if _, err := e.office().Promote(e.t.Context(), id, "on-call"); err != nil {
		e.t.Fatal(err)
	}
}

// ofTheFleet is wantReports for those that name no cluster.
func (e *estate) ofTheFleet(want ...string) (summaries []string) {
	e.t.Helper()
	var got []string
	e.locked(func() {
		for _, report := range e.reports {
			if report.Cluster == "" {
				got, summaries = append(got, string(report.Verdict)), append(summaries, report.Summary+" "+report.Cause)
			}
		}
		e.reports = nil
	})
	if !slices.Equal(got, want) {
		e.t.Fatalf("the fleet's reports are %q (%q), want %q", got, summaries, want)
	}
	return summaries
}

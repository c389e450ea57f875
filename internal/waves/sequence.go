package waves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson/internal/history"
	"keelson/internal/phrase"
	"keelson/reconcile"
)

// checkInterval is the time between a command's looks at a cluster that is not healthy yet.
const checkInterval = 10 * time.Second

// Sequence takes plans through the waves once, for a command. It stores nothing, and waits for no approval.
type Sequence struct {
	Rules Rules
	// WaveOf names each cluster's wave.
	WaveOf map[string]string
	// Invalid is true if a cluster has no plan for that reason, and no known wave. Only the first wave is then applied.
	Invalid bool
	// Most bounds the applies at once, whatever a wave allows.
	Most     int
	Apply    func(*reconcile.Plan) *reconcile.Result
	Problems func(ctx context.Context, cluster string) []string
	// Say is told what the sequence waits for.
	Say func(text string)
}

// job is one plan's way through a sequence.
type job struct {
	plan   *reconcile.Plan
	result *reconcile.Result
	trial  Trial
	place  int
	idle   bool
}

// Run gives a result for each plan. Those that an earlier wave has stopped have all their changes held.
func (s Sequence) Run(ctx context.Context, plans []*reconcile.Plan) []*reconcile.Result {
	all, last := make([]*job, len(plans)), -1
	for i, plan := range plans {
		all[i] = &job{plan: plan, place: s.Rules.place(s.WaveOf[plan.Cluster]), idle: len(plan.Changes) == 0 && plan.Err == nil}
		if !all[i].idle && !plan.ObserveOnly && (len(plans) > 1 || s.Invalid) {
			last = max(last, all[i].place)
		}
	}
	// An earlier wave's cluster must be healthy even if it has nothing to change, since the last apply may have changed it.
	byPlace, free := make([][]*job, len(s.Rules.Waves)), []*job{}
	for _, j := range all {
		if !s.Rules.ordered() || j.plan.ObserveOnly || j.place > last || j.idle && j.place == last {
			free = append(free, j)
		} else {
			byPlace[j.place] = append(byPlace[j.place], j)
		}
	}
	each(free, s.Most, func(j *job) { j.result = s.Apply(j.plan) })
	stop := ""
	for place, jobs := range byPlace {
		if stop == "" && len(jobs) > 0 {
			stop = s.runWave(ctx, s.Rules.Waves[place], jobs, place < last)
		}
		for _, j := range jobs {
			j.holdUnlessRun(stop)
		}
		stop = cmp.Or(stop, when(s.Invalid, "an invalid cluster may be in an earlier wave"))
	}
	results := make([]*reconcile.Result, len(all))
	for i, j := range all {
		results[i] = j.result
	}
	return results
}

// runWave says why no later wave may follow, if none may.
func (s Sequence) runWave(ctx context.Context, wave Wave, jobs []*job, followed bool) (stop string) {
	changing := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.idle })
	s.Say(fmt.Sprintf("wave %s: %s to change", wave.Name, phrase.Count(len(changing), "cluster")))
	var guard sync.Mutex
	failures := 0
	// stopped counts a job that has just ended, if one is given.
	stopped := func(ended *job) bool {
		guard.Lock()
		defer guard.Unlock()
		if ended != nil && ended.result.Err != nil {
			failures++
		}
		return failures > wave.Tolerate
	}
	each(jobs, min(s.Most, wave.AtOnce), func(j *job) {
		if !stopped(nil) {
			j.result = s.Apply(j.plan)
			s.watch(ctx, j, wave, func() bool { return !j.trial.WellSince.IsZero() })
			stopped(j)
		}
	})
	if !stopped(nil) && slices.ContainsFunc(jobs, func(j *job) bool { return j.result.Err == nil && j.result.IsHeld() }) {
		return "wave " + wave.Name + " has changes that are held"
	}
	if followed && wave.Soak > 0 && len(changing) > 0 && !stopped(nil) {
		s.Say(fmt.Sprintf("wave %s: soaking for %s; --ignore-waves skips this", wave.Name, history.Length(wave.Soak)))
		well := slices.DeleteFunc(changing, func(j *job) bool { return j.result.Err != nil })
		each(well, len(jobs), func(j *job) {
			s.watch(ctx, j, wave, func() bool { return j.trial.Soaked && j.trial.SickSince.IsZero() || stopped(nil) })
			stopped(j)
		})
	}
	return when(stopped(nil), "wave "+wave.Name+" has failed")
}

// watch looks at a cluster that has been changed until enough is true. It fails the job if that stays unhealthy.
func (s Sequence) watch(ctx context.Context, j *job, wave Wave, enough func() bool) {
	result := j.result
	if result.Err != nil || result.IsHeld() || result.Deleted || result.Forgotten {
		return
	}
	for !enough() {
		began := time.Now()
		problems := s.Problems(ctx, j.plan.Cluster)
		if len(problems) > 0 && j.trial.SickSince.IsZero() {
			s.Say(j.plan.Cluster + ": waiting for it to be healthy: " + problems[0])
		}
		if j.trial.Checked(problems, began, wave); j.trial.Sickness != "" {
			result.Err = errors.New(j.trial.Sickness)
			return
		}
		if enough() {
			return
		}
		select {
		case <-time.After(time.Until(j.trial.NextCheck(time.Now(), checkInterval, wave))):
		case <-ctx.Done():
			result.Err = fmt.Errorf("watching its health was stopped: %w", context.Cause(ctx))
			return
		}
	}
}

func (j *job) holdUnlessRun(reason string) {
	if j.result != nil {
		return
	}
	j.result = &reconcile.Result{Cluster: j.plan.Cluster, Outcomes: []reconcile.Outcome{}, Drifted: j.plan.Drifted, Err: j.plan.Err}
	for _, change := range j.plan.Changes {
		j.result.Outcomes = append(j.result.Outcomes, reconcile.Outcome{Change: change, Status: reconcile.Held, Reason: reason})
	}
}

func each(jobs []*job, atOnce int, work func(*job)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, j := range jobs {
		group.Go(func() error {
			work(j)
			return nil
		})
	}
	_ = group.Wait() // No function returns an error.
}

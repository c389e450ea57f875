package daemon

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"keelson/gitsrc"
	"keelson/internal/history"
	"keelson/reconcile"
)

type metrics struct {
	registry *prometheus.Registry

	heartbeat, gitSuccess, evaluated, running, orphans prometheus.Gauge
	commit, rollouts                                   *prometheus.GaugeVec
	gitPolls, runs, changes                            *prometheus.CounterVec
	drift, panics                                      prometheus.Counter
	duration                                           prometheus.Histogram

	clusters *clusterMetrics
}

func newMetrics(options Options) *metrics {
	registry := prometheus.NewRegistry()
	prefixed := prometheus.WrapRegistererWithPrefix("keelson_", registry)
	clusters := newClusterMetrics()
	prefixed.MustRegister(clusters, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prefixed.MustRegister(options.Collectors...)
	factory := promauto.With(prefixed)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	if options.Reporter != nil {
		observeBacklog(factory, options.Reporter)
	}
	if options.Pulls != nil {
		observePulls(factory, options.Pulls)
	}
	return &metrics{
		registry:   registry,
		clusters:   clusters,
		heartbeat:  gauge("heartbeat_timestamp_seconds", "When the scheduler last ran.").WithLabelValues(),
		gitSuccess: gauge("git_last_success_timestamp_seconds", "When git was last read.").WithLabelValues(),
		evaluated:  gauge("commit_evaluated", "1 if the newest commit could be evaluated.").WithLabelValues(),
		running:    gauge("runs_in_progress", "Clusters being planned or applied.").WithLabelValues(),
		orphans:    gauge("orphaned_clusters", "Clusters in the state store that git no longer defines.").WithLabelValues(),
		commit:     gauge("commit_timestamp_seconds", "When the newest commit was made.", "commit"),
		rollouts:   gauge("rollouts", "Commits on their way through the fleet, in each state.", "state"),
		gitPolls:   counter("git_polls_total", "Polls of git.", "result"),
		runs:       counter("runs_total", "Finished runs of one cluster.", "result"),
		changes:    counter("changes_total", "Changes in finished runs.", "phase", "status"),
		drift:      counter("drift_total", "Runs that found drift.").WithLabelValues(),
		panics:     counter("panics_total", "Bugs that the daemon recovered from.").WithLabelValues(),
		duration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "run_duration_seconds", Help: "Time to plan and apply one cluster.",
			Buckets: prometheus.ExponentialBuckets(0.5, 3, 9),
		}),
	}
}

func observeBacklog(factory promauto.Factory, reporter Reporter) {
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "slack_queued_reports", Help: "Reports waiting for Slack."}, func() float64 {
		waiting, _ := reporter.Backlog()
		return float64(waiting)
	})
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "slack_lost_reports_total", Help: "Reports that never reached Slack."}, func() float64 {
		_, lost := reporter.Backlog()
		return float64(lost)
	})
}

func observePulls(factory promauto.Factory, service Pulls) {
	gauge := func(name, help string, read func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("pull_requests_open", "Open pull requests into the branch.", func() int { return service.Counts().Open })
	gauge("pull_requests_waiting", "Pull requests whose preview is due or under way.", func() int { return service.Counts().Waiting })
	gauge("forge_queued_writes", "Comments and statuses waiting for the forge.", func() int { return service.Counts().Unsent })
	for part, read := range map[string]func() uint64{
		"preview": func() uint64 { return service.Counts().PreviewFailures },
		"forge":   func() uint64 { return service.Counts().ForgeFailures },
		"store":   func() uint64 { return service.Counts().StoreFailures },
	} {
		factory.NewCounterFunc(prometheus.CounterOpts{
			Name: "pull_request_failures_total", Help: "Failures in looking after pull requests.", ConstLabels: prometheus.Labels{"part": part},
		}, func() float64 { return float64(read()) })
	}
}

func (m *metrics) setCommit(commit gitsrc.Commit, evaluated bool) {
	m.commit.Reset()
	m.commit.WithLabelValues(commit.Hash).Set(float64(commit.Time.Unix()))
	if evaluated {
		m.evaluated.Set(1)
	} else {
		m.evaluated.Set(0)
	}
}

func (m *metrics) observeRollouts(rollouts []history.Rollout) {
	m.rollouts.Reset()
	for _, r := range rollouts {
		m.rollouts.WithLabelValues(string(r.State)).Inc()
	}
}

// observe brings the gauges up to date with the loop's state.
func (m *metrics) observe(clusters map[string]*cluster, orphans int, rolls bool) {
	m.clusters.observe(clusters, rolls)
	running := 0
	for _, c := range clusters {
		if c.run != nil {
			running++
		}
	}
	m.running.Set(float64(running))
	m.orphans.Set(float64(orphans))
	m.heartbeat.SetToCurrentTime()
}

func (m *metrics) observeRun(result *reconcile.Result, interrupted bool, took time.Duration) {
	label := "unchanged"
	switch {
	case interrupted:
		label = "interrupted"
	case errors.Is(result.Err, reconcile.ErrLocked):
		label = "locked"
	case refusal(result) != nil:
		label = "refused"
	case result.Err != nil:
		label = "failed"
	case result.Paused != nil:
		label = "paused"
	case result.IsHeld():
		label = "held"
	case changed(result):
		label = "applied"
	}
	m.runs.WithLabelValues(label).Inc()
	m.duration.Observe(took.Seconds())
	for _, outcome := range result.Outcomes {
		m.changes.WithLabelValues(string(outcome.Phase), string(outcome.Status)).Inc()
	}
	if result.Drift && len(result.Outcomes) > 0 || len(result.Drifted) > 0 {
		m.drift.Inc()
	}
}

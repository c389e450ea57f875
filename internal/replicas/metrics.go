package replicas

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	leader, members, held, unheld prometheus.Gauge
	lost                          prometheus.Counter
}

func newMetrics() *metrics {
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &metrics{
		leader:  gauge("replica_leader", "1 if this replica is the leader."),
		members: gauge("replica_members", "Live replicas that take accounts."),
		held:    gauge("replica_accounts", "Accounts that this replica holds."),
		unheld:  gauge("replica_unheld_accounts", "Accounts that no replica holds."),
		lost:    prometheus.NewCounter(prometheus.CounterOpts{Name: "replica_lost_leases_total", Help: "Leases that this replica could not renew."}),
	}
}

// Collectors gives the metrics, whose names have no prefix yet.
func (r *Replica) Collectors() []prometheus.Collector {
	m := r.metrics
	return []prometheus.Collector{m.leader, m.members, m.held, m.unheld, m.lost}
}

func (r *Replica) observe(members int, offered []string, holders map[string]string) {
	held := 0
	for _, s := range r.shares {
		held += int(min(1, s.heldFor()))
	}
	r.metrics.leader.Set(float64(min(1, r.leader.heldFor())))
	r.metrics.members.Set(float64(members))
	r.metrics.held.Set(float64(held))
	r.metrics.unheld.Set(float64(len(offered) - len(holders)))

	if len(holders) == len(offered) || r.leader.heldFor() == 0 {
		r.unheldSince = time.Now()
	} else if time.Since(r.unheldSince) > max(time.Minute, 2*shareDuration(r.options.LeaseDuration, len(offered))) {
		r.unheldSince = time.Now()
		unheld := slices.DeleteFunc(slices.Clone(offered), func(share string) bool { return holders[share] != "" })
		r.options.Log.Warn().Strs("accounts", unheld).Msg("no replica holds some accounts; check that all replicas read git, and have the same flags")
	}
}

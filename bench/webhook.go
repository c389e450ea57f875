package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"time"

	"keelson/internal/sandbox/awsemu"
	"keelson/internal/sandbox/fleet"
)

// wholeFleet has the daemon check for drift more often than by default, so that there is
// a check to measure beside, and still seldom enough for it to be idle in between.
func (b *bench) wholeFleet(ctx context.Context) error {
	return b.inWorld(ctx, func(w *world) error {
		clusters := fleet.Spread(b.fleet)
		if err := w.useSmallAgent(); err != nil {
			return err
		}
		if _, err := w.seed(ctx, clusters); err != nil {
			return err
		}
		if err := w.publish(ctx, clusters); err != nil {
			return err
		}
		smaller, soon := b.fleet != fullFleet, []target{timeAtMost(3 * time.Second)}
		start := row{work: "The daemon's start, until " + clustersOf(b.fleet) + " are found in sync", clusters: b.fleet}
		idle := row{work: "Push webhook to first write, one changed cluster among " + fmt.Sprint(b.fleet), smaller: smaller, targets: soon}
		busy := row{work: "The same, during a drift check", smaller: smaller, targets: soon}
		var memory row
		flags := []string{every(20*time.Second + time.Duration(b.fleet)*80*time.Millisecond)}
		for _, limits := range b.rates {
			if limits != raised && !b.wants("webhook") {
				break
			}
			err := w.withDaemon(ctx, clusters, limits, flags, func(d *daemon, s sample) (err error) {
				start.runs[limits] = samples{s}
				if b.wants("webhook") {
					idle.runs[limits], busy.runs[limits], err = d.webhooks(ctx, limits)
				}
				if err == nil && b.wants("memory") && limits == raised {
					memory, err = d.watchMemory(ctx)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		b.table = append(b.table, start)
		if b.wants("webhook") {
			b.table = append(b.table, idle, busy)
		}
		if b.wants("memory") {
			b.table = append(b.table, memory)
		}
		return nil
	})
}

// webhooks times changes while the daemon is idle, and others while it checks for drift.
// One of the first kind is dropped if a check began meanwhile, and one of the second if the check had ended.
func (d *daemon) webhooks(ctx context.Context, limits rates) (idle, busy samples, err error) {
	for tries := 0; len(idle) < d.runs || len(busy) < min(d.runs, 3); tries++ {
		if tries > 10*d.runs {
			return nil, nil, fmt.Errorf("of %d changes, only %d met an idle daemon and %d a drift check", tries, len(idle), len(busy))
		}
		_, err := d.await(ctx, "the daemon is idle, or checks for drift", func(now standing) bool {
			return now.running == 0 && len(idle) < d.runs || d.isChecking(now) && len(busy) < d.runs
		})
		if err != nil {
			return nil, nil, err
		}
		s, before, err := d.timeChange(ctx)
		if err != nil {
			return nil, nil, err
		}
		after, err := d.await(ctx, "the change is applied", func(now standing) bool { return now.applied > before.applied })
		switch {
		case err != nil:
			return nil, nil, err
		case d.isChecking(before):
			busy = append(busy, s)
			d.note("webhook during a check, "+limits.String(), s)
		case before.running == 0 && after.running == 0 && after.unchanged == before.unchanged:
			idle = append(idle, s)
			d.note("webhook, "+limits.String(), s)
		}
	}
	return idle, busy, nil
}

// isChecking is true while at least a tenth of the fleet is still to be checked.
func (d *daemon) isChecking(now standing) bool { return now.running >= max(2, len(d.clusters)/10) }

// timeChange commits a change, and measures from the webhook's arrival until AWS has made
// the write. It also returns how the daemon stood just before the webhook.
func (d *daemon) timeChange(ctx context.Context) (s sample, before standing, err error) {
	target, err := url.Parse(d.url)
	if err != nil {
		return s, before, err
	}
	cluster := d.changeOne()
	written, stop := d.expectWrite(cluster)
	defer stop()

	// The forge's own work comes before the webhook, so the clock starts in a relay.
	measured := make(chan error, 1)
	relay := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		var err error
		if before, err = d.standing(ctx); err == nil {
			s, err = d.metered(ctx, func() (sample, error) {
				return d.timed(func() error {
					httputil.NewSingleHostReverseProxy(target).ServeHTTP(reply, request)
					return written(ctx)
				})
			})
		}
		measured <- err
	}))
	defer relay.Close()
	if err := d.push(ctx, relay.URL, cluster); err != nil {
		return sample{}, standing{}, err
	}
	select {
	case err = <-measured:
		return s, before, err
	case <-time.After(patience):
		return sample{}, standing{}, errors.New("the forge sent no webhook")
	}
}

// changeOne takes the clusters in an order that leaps between accounts.
func (d *daemon) changeOne() fleet.Cluster {
	const stride = 379
	d.changes++
	cluster := &d.clusters[d.changes*stride%len(d.clusters)]
	cluster.Headroom++
	return *cluster
}

func (d *daemon) push(ctx context.Context, hookAt string, cluster fleet.Cluster) error {
	if err := d.box.Forge.SetWebhook(hookAt+"/hooks/forge", hookSecret); err != nil {
		return err
	}
	return d.commit(ctx, "Give "+cluster.Name+" more room", fleet.Fleet{cluster})
}

// expectWrite gives a function that waits for the next write to a cloud resource, which must be the cluster's
// change. The lock and the records, which are in S3, don't count.
func (d *daemon) expectWrite(cluster fleet.Cluster) (await func(context.Context) error, stop func()) {
	first := make(chan awsemu.Call, 1)
	toCloud := awsemu.Writes().And(func(call awsemu.Call) bool { return call.Service != awsemu.S3 })
	stop = d.box.AWS.Inject(awsemu.After(toCloud.Times(1), func(call awsemu.Call) { first <- call }))
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		select {
		case call := <-first:
			if !awsemu.On(awsemu.AutoScaling, "UpdateAutoScalingGroup").Mentioning(fleet.Group + "." + cluster.Name)(call) {
				return fmt.Errorf("after a commit to %s, the first write was %s", cluster.Name, call)
			}
			return nil
		case <-d.process.Done():
			return errors.New("the daemon ended")
		case <-ctx.Done():
			return fmt.Errorf("waiting for the write to %s: %w", cluster.Name, ctx.Err())
		}
	}, stop
}

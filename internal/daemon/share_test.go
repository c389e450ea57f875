package daemon

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"keelson/gitsrc"
	"keelson/internal/history"
	"keelson/reconcile"
	"keelson/schema"
)

// replica is a further daemon of a world, whose own daemon is a replica that is given nothing.
type replica struct {
	*Daemon
	w       *world
	offered []string
	// cutOff is true while git does not answer it.
	cutOff bool
	// starved is true while it can evaluate no commit.
	starved bool
}

func replicated(o *Options) { o.Replicated = true }

// during runs work until the returned function is called, or the test ends.
func (w *world) during(work func(context.Context)) (end func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var group sync.WaitGroup
	group.Go(func() { work(ctx) })
	end = func() {
		cancel()
		group.Wait()
	}
	w.t.Cleanup(end)
	return end
}

func (w *world) addReplica() *replica {
	r, options := &replica{w: w}, w.daemon.options
	options.Source, options.Offer = r, func(shares []string) { w.locked(func() { r.offered = shares }) }
	options.Evaluate = func(ctx context.Context, files fs.FS) (*schema.Repository, Evaluation, error) {
		repository, evaluation, err := w.evaluate(ctx, files)
		w.locked(func() {
			if r.starved {
				err = errors.New("out of memory")
			}
		})
		return repository, evaluation, err
	}
	r.Daemon = New(options)
	w.during(func(ctx context.Context) { _ = r.Run(ctx) })
	return r
}

func (r *replica) String() string { return r.w.String() }

func (r *replica) Latest(ctx context.Context) (_ gitsrc.Commit, err error) {
	r.w.locked(func() {
		if r.cutOff {
			err = errors.New("no route to host")
		}
	})
	if err != nil {
		return gitsrc.Commit{}, err
	}
	return r.w.Latest(ctx)
}

func (r *replica) hold(share string) (end func()) {
	return r.w.during(func(ctx context.Context) { r.Hold(ctx, share) })
}

func (r *replica) wantOffered(want ...string) {
	r.w.t.Helper()
	r.w.locked(func() {
		if !slices.Equal(r.offered, want) {
			r.w.t.Errorf("the shares are %q, want %q", r.offered, want)
		}
	})
}

// pushSpread is push, with each cluster in the account that its first letter names.
func (w *world) pushSpread(clusters ...string) {
	w.push(clusters...)
	w.locked(func() {
		for _, cluster := range w.repositories[w.head].Clusters {
			cluster.Spec.Reconcile.Account = schema.Account{AccountID: cluster.Name[:1]}
		}
	})
}

func TestReplicaRunsOnlyItsSharesAndSeesThemAll(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("b1", always(reconcile.Result{HeldPlan: "p1", Outcomes: outcomes(reconcile.Held, "a")}))
		w.pushSpread("a1", "b1", "c1")
		one, two := w.addReplica(), w.addReplica()
		w.pass(time.Second)
		one.wantOffered("a", "b", "c")
		w.wantAttempts("a1", 0)

		w.during(one.Lead)
		one.hold("a")
		two.hold("b")
		w.pass(interval)
		w.wantAttempts("a1", 1)
		w.wantAttempts("c1", 0)
		w.wantReports("Held for approval: b1")
		w.wantStates("a1 synced", "b1 held", "c1 pending")
		stored, err := history.Open(w.daemon.options.Store).Fleet(w.t.Context(), "default")
		if held, _ := stored.Find("b1"); err != nil || held.HeldPlan != "p1" {
			t.Errorf("the leader has stored %+v, %v", stored, err)
		}

		w.pass(10 * time.Hour)
		if entries := w.wantReports("Digest: ")[0].Entries; len(entries) != 1 || entries[0].Cluster != "b1" {
			t.Errorf("the digest lists %+v", entries)
		}
	}, replicated, func(o *Options) { o.Digest, _ = ParseSchedule("0 9 * * *", "UTC", time.Now()) })
}

func TestNextHolderRepeatsNothingAndTellsOfRecoveries(t *testing.T) {
	simulate(t, func(w *world) {
		w.pushSpread("a1", "a2", "a3")
		one, two := w.addReplica(), w.addReplica()
		release := one.hold("a")
		two.hold(defaultShare)
		w.pass(time.Second)
		w.on("a1", always(reconcile.Result{Err: errors.New("no capacity")}))
		w.on("a3", stuck)
		w.pushSpread("a1@2", "a2@invalid", "a3@2")
		w.pass(interval)
		w.wantReports("Failed: a1", "Invalid, not applied: a2")

		release()
		w.wantRunning()
		if summary := w.wantReports("Interrupted: a3")[0].Summary; !strings.Contains(summary, "given up its account") {
			t.Errorf("the summary is %q", summary)
		}
		w.on("a3", nil)
		release = two.hold("a")
		w.pass(time.Minute)
		w.wantReports()
		w.wantAttempts("a3", 3)

		release()
		w.on("a1", nil)
		one.hold("a")
		w.pass(time.Minute)
		w.wantReports("Recovered: a1")
	}, replicated)
}

func TestShareOfARemovedAccountIsOfferedUntilItsMessagesEnd(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("a1", always(reconcile.Result{Err: errors.New("no capacity")}))
		w.pushSpread("a1", "b1")
		one := w.addReplica()
		release := one.hold("a")
		w.pass(time.Second)
		w.wantReports("Failed: a1")
		release()
		w.pushSpread("b1")
		w.pass(time.Minute)
		one.wantOffered("a", "b")

		one.hold("a")
		w.pass(time.Minute)
		w.wantReports("Removed from the repository: a1")
		one.wantOffered("b")
		w.wantStates("b1 pending")
	}, replicated)
}

func TestOnlyTheLeaderSpeaksOfTheFleetAndItsSuccessorGoesOn(t *testing.T) {
	simulate(t, func(w *world) {
		w.stored = []string{"gone"}
		w.orders.Pauses = []reconcile.Pause{{By: "on-call", Since: time.Now(), Until: time.Now().Add(time.Hour)}}
		w.pushSpread("a1")
		one, two := w.addReplica(), w.addReplica()
		w.pass(time.Second)
		w.wantReports()

		resign := w.during(one.Lead)
		w.pass(time.Second)
		w.wantReports("Paused: ", "Orphaned, left running: gone")
		resign()
		w.locked(func() { w.orders, w.evaluateErr = reconcile.Orders{}, errors.New("out of memory") })
		w.pushSpread("a1@2")
		w.pass(time.Minute)
		w.wantReports()

		w.during(two.Lead)
		w.pass(time.Minute)
		w.wantReports("Resumed: ", "Failed to evaluate, not applied: ")
	}, replicated)
}

func TestLeaderTellsOfAnotherReplicasGitOutage(t *testing.T) {
	simulate(t, func(w *world) {
		w.pushSpread("a1")
		one, two := w.addReplica(), w.addReplica()
		w.during(one.Lead)
		two.hold("a")
		w.pass(time.Second)
		w.locked(func() { two.cutOff = true })
		w.pass(time.Hour)
		if cause := w.wantReports("Failed to read git: ")[0].Cause; cause != "no route to host" {
			t.Errorf("the cause is %q", cause)
		}
		w.locked(func() { two.cutOff = false })
		w.pass(time.Hour)
		w.wantReports("Recovered: ")
	}, replicated)
}

func TestLeaderTellsOnceOfACommitThatOtherReplicasCannotEvaluate(t *testing.T) {
	simulate(t, func(w *world) {
		w.pushSpread("a1")
		one, two := w.addReplica(), w.addReplica()
		w.during(one.Lead)
		two.hold("a")
		w.pass(time.Second)
		for _, leaderToo := range []bool{false, true} {
			w.locked(func() { one.starved, two.starved = leaderToo, true })
			w.pushSpread("a1")
			w.pass(time.Hour)
			if report := w.wantReports("Failed to evaluate, not applied: ")[0]; report.Cause != "out of memory" || report.Commit != w.head {
				t.Errorf("the report is %+v", report)
			}
			w.locked(func() { one.starved, two.starved = false, false })
			w.pass(time.Hour)
			w.wantReports("Recovered: ")
		}
	}, replicated)
}

func TestClusterThatFirstNamesItsAccountKeepsItsMemory(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("a1", always(reconcile.Result{Err: errors.New("no capacity")}))
		w.push("a1")
		one, two := w.addReplica(), w.addReplica()
		one.hold(defaultShare)
		two.hold("a")
		w.pass(interval - time.Second)
		w.wantReports("Failed: a1")
		w.on("a1", nil)
		w.pushSpread("a1")
		w.pass(time.Minute)
		w.wantReports("Recovered: a1")
		w.wantStates("a1 synced")
	}, replicated)
}

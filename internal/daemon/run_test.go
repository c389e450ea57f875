package daemon

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"keelson/reconcile"
)

func TestStuckClustersHoldUpNoOther(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("a", stuck)
		w.on("b", stuck)
		w.push("a", "b")
		w.pass(time.Second)
		if got := len(w.attemptsOf("a")) + len(w.attemptsOf("b")); got != 1 {
			w.t.Errorf("%d applies started at once, want 1", got)
		}
		w.once("c", reconcile.Result{Outcomes: outcomes(reconcile.Done, "a")})
		w.push("a", "b", "c")
		w.pass(2 * slotTime)
		w.wantReports("Applied: c")

		w.pass(time.Hour)
		w.wantRunning("a", "b")
		w.wantAttempts("a", 1)
		w.wantAttempts("c", 1+6)
	}, func(o *Options) { o.Concurrency = 1 })
}

func TestSlowPlanDoesNotDelayACommitToAnotherCluster(t *testing.T) {
	simulate(t, func(w *world) {
		var abandoned atomic.Bool
		w.plan = func(ctx context.Context, request reconcile.Request) {
			if request.Commit == "commit1" && slices.Contains(request.Clusters, "slow") {
				<-ctx.Done()
				abandoned.Store(true)
			}
		}
		w.push("prod", "slow")
		w.pass(time.Second)
		w.push("prod@2", "slow")
		w.pass(interval)
		w.wantAttempts("prod", 1)

		w.push("prod@2", "slow@fixed")
		w.pass(interval)
		w.wantAttempts("slow", 1)
		if !abandoned.Load() {
			w.t.Error("a plan that nothing waits for was left running")
		}
	})
}

func TestChangedDefinitionOvertakesTheRunningApply(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("prod", stuck)
		w.push("prod")
		w.pass(time.Second)
		w.push("prod", "staging")
		w.pass(interval + 5*time.Second)
		w.wantReports()

		w.once("prod", reconcile.Result{Outcomes: outcomes(reconcile.Done, "b")})
		w.push("prod@fixed", "staging")
		w.pass(interval)
		reports := w.wantReports("Interrupted: prod", "Applied: prod")
		if reports[0].Commit != "commit1" || reports[0].Outcomes[1].Status != reconcile.Skipped || reports[1].Commit != "commit3" {
			w.t.Errorf("got %+v", reports)
		}
	})
}

func TestRunStopsWhenItsClusterTurnsInvalidOrIsRemoved(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("a", stuck)
		w.on("b", stuck)
		w.push("a", "b")
		w.pass(time.Second)
		w.push("a@invalid")
		w.pass(time.Hour)
		w.wantRunning()
		w.wantReports("Invalid, not applied: a", "Removed from the repository: b", "Interrupted: a", "Interrupted: b")
	})
}

func TestClusterThatComesBackWaitsForItsOldRun(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("prod", stuck)
		w.push("prod")
		w.pass(time.Second / 2)
		w.push()
		w.pass(time.Second)
		w.push("prod")
		w.pass(time.Second)
		w.wantAttempts("prod", 1)
		w.pass(3 * time.Second)
		w.wantAttempts("prod", 2)
	}, func(o *Options) { o.Interval = time.Second })
}

func TestStoppingWaitsForAppliesAndStartsNoMore(t *testing.T) {
	simulate(t, func(w *world) {
		w.on("a", stuck)
		w.push("a")
		w.pass(time.Second)
		w.on("queued", stuck)
		w.push("a", "queued")
		w.pass(interval)
		if err := w.stop(); err != nil {
			w.t.Error(err)
		}
		w.wantRunning()
		w.wantAttempts("queued", 0)
		w.wantReports("Interrupted: a")
	}, func(o *Options) { o.Concurrency = 1 })
}

func TestStoppingGivesUpOnAnApplyThatIgnoresIt(t *testing.T) {
	simulate(t, func(w *world) {
		release := make(chan struct{})
		defer close(release)
		w.on("deaf", func(context.Context, int) reconcile.Result {
			<-release
			return reconcile.Result{}
		})
		w.push("deaf")
		w.pass(time.Second)
		if err := w.stop(); err == nil || !strings.Contains(err.Error(), "deaf") {
			w.t.Errorf("got %v", err)
		}
	})
}

func TestEndpoints(t *testing.T) {
	simulate(t, func(w *world) {
		wantStatus := func(path string, want int) {
			w.t.Helper()
			if got := w.get(path).Code; got != want {
				w.t.Errorf("%s: got %d, want %d", path, got, want)
			}
		}
		wantStatus("/healthz", http.StatusServiceUnavailable)
		w.poll = func(context.Context) error { return context.DeadlineExceeded }
		w.pass(time.Second)
		wantStatus("/healthz", http.StatusOK)
		wantStatus("/readyz", http.StatusServiceUnavailable)

		w.locked(func() { w.poll = nil })
		w.on("held", always(reconcile.Result{HeldPlan: "p1", Outcomes: outcomes(reconcile.Held, "a")}))
		w.push("gone", "held", "prod", "test@invalid")
		w.pass(2 * interval)
		w.push("held", "prod", "test@invalid")
		w.pass(interval)
		wantStatus("/readyz", http.StatusOK)

		text := w.get("/metrics").Body.String()
		for line := range strings.Lines(text) {
			if !strings.HasPrefix(line, "keelson_") && !strings.HasPrefix(line, "#") {
				w.t.Errorf("no prefix: %s", line)
			}
		}
		for _, want := range []string{
			`keelson_cluster_state{cluster="held",state="held"} 1`,
			`keelson_cluster_state{cluster="prod",state="synced"} 1`,
			`keelson_cluster_state{cluster="test",state="invalid"} 1`,
			`keelson_changes_total{phase="network",status="held"} 2`,
			`keelson_commit_timestamp_seconds{commit="commit2"}`,
			`keelson_git_polls_total{result="error"} 1`,
			`keelson_slack_lost_reports_total 3`,
		} {
			if !strings.Contains(text, want) {
				w.t.Errorf("the metrics lack %s", want)
			}
		}
		for _, stale := range []string{`"gone"`, `"pending"`, `"commit1"`} {
			if strings.Contains(text, stale) {
				w.t.Errorf("the metrics still have %s", stale)
			}
		}
		_ = w.stop()
		wantStatus("/readyz", http.StatusServiceUnavailable)
	})
}

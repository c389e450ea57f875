package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"keelson/internal/history"
	"keelson/internal/pulls"
	"keelson/internal/slack"
	"keelson/reconcile"
	"keelson/schema"
)

func driftOf(path string, found any) reconcile.Change {
	return reconcile.Change{Op: reconcile.Update, Kind: "Group", Name: "workers", Fields: []reconcile.FieldChange{{Path: path, From: found, To: 1}}}
}

func TestDriftThatIsLeftIsToldOnceUntilMoreComesOrItGoes(t *testing.T) {
	simulate(t, func(w *world) {
		w.push("a")
		w.on("a", func(_ context.Context, attempt int) reconcile.Result {
			return reconcile.Result{Drifted: []reconcile.Change{driftOf("maxSize", attempt)}}
		})
		w.pass(3 * drift)
		w.wantStates("a drifted")
		if reports := w.wantReports("Drift found, not repaired: a"); len(reports[0].Left) != 1 {
			t.Errorf("the report lists %v", reports[0].Left)
		}

		w.on("a", always(reconcile.Result{Drifted: []reconcile.Change{driftOf("maxSize", 9), driftOf("minSize", 9)}}))
		w.pass(drift)
		w.wantReports("Drift found, not repaired: a")

		w.once("a", reconcile.Result{HeldPlan: "p1", Outcomes: outcomes(reconcile.Held, "x")})
		w.pass(drift)
		w.wantReports("Held for approval: a")

		w.pass(drift)
		if reports := w.wantReports("Recovered: a", "Recovered: a"); reports[1].Ends != slack.Drifted {
			t.Errorf("the recovery ends %q", reports[1].Ends)
		}
	})
}

func TestOneCauseHasOneKeyAcrossClustersAndCalls(t *testing.T) {
	simulate(t, func(w *world) {
		w.push("east.example.com", "west.example.com", "other.example.com")
		for name, text := range map[string]string{
			"east.example.com":  "listing VPCs of east.example.com: RequestID: 12ab, api error ExpiredToken: The token of east.example.com has expired",
			"west.example.com":  "listing subnets: RequestID: 34cd, api error ExpiredToken: The token of west.example.com has expired",
			"other.example.com": "listing VPCs of other.example.com: api error VpcLimitExceeded: The maximum number of VPCs has been reached",
		} {
			w.on(name, always(reconcile.Result{Err: errors.New(text)}))
		}
		w.pass(time.Second)
		keys := map[string]string{}
		for _, report := range w.wantReports("Failed: east.example.com", "Failed: west.example.com", "Failed: other.example.com") {
			keys[report.Cluster] = report.Key
		}
		if keys["east.example.com"] != keys["west.example.com"] || keys["east.example.com"] == keys["other.example.com"] {
			t.Errorf("the keys are %q", keys)
		}
	})
}

func TestDigestListsWhatWantsAPersonAndIsSilentOtherwise(t *testing.T) {
	simulate(t, func(w *world) {
		w.push("a", "b")
		w.pass(25 * time.Hour)
		w.wantReports()

		w.locked(func() { w.stored = []string{"gone"} })
		w.on("a", always(reconcile.Result{
			HeldPlan: "p1", Outcomes: outcomes(reconcile.Held, "x"), Drifted: []reconcile.Change{driftOf("maxSize", 2)},
			Findings: []schema.Finding{{Rule: waiverExpiring, Message: "the waiver ends soon"}},
			Expiries: []reconcile.Expiry{{Name: "ca", Expires: time.Now().Add(48 * time.Hour), Warning: "rotate it"}},
		}))
		w.order(reconcile.Orders{Pauses: []reconcile.Pause{pauseOf("b")}})
		w.pass(time.Hour)
		w.locked(func() { w.reports = nil })
		w.pass(24 * time.Hour)
		var got []string
		for _, entry := range w.wantReports("Digest: ")[0].Entries {
			got = append(got, entry.Topic+" "+entry.Cluster)
		}
		if want := []string{"Pauses b", "Holds a", "Drift a", "Certificates a", "Waivers a", "Orphans gone"}; !slices.Equal(got, want) {
			t.Errorf("the digest has %q, want %q", got, want)
		}
	}, func(o *Options) { o.Digest, _ = ParseSchedule("0 9 * * *", "UTC", time.Now()) })
}

func TestUnsignedCommitIsNotAppliedAndDriftIsStillRepaired(t *testing.T) {
	simulate(t, func(w *world) {
		w.push("a")
		w.pass(time.Second)
		w.locked(func() { w.unsigned = true })
		w.push("a@2")
		w.pass(2 * drift)
		w.wantReports("Not signed by a listed key, not applied: ")
		w.wantAttempts("a", 3)
		if commit := w.lastRequest().Commit; commit != "commit1" {
			t.Errorf("%s was applied", commit)
		}

		w.locked(func() { w.unsigned = false })
		w.daemon.Pushed()
		w.pass(time.Second)
		w.wantReports("Recovered: ")
		w.wantAttempts("a", 4)

		// The key of the very commit that is applied is withdrawn.
		w.locked(func() { w.unsigned = true })
		w.pass(2 * drift)
		w.wantReports("Not signed by a listed key, not applied: ")
		w.wantAttempts("a", 4)
	})
}

// merges stands for a forge on which every commit is a merged pull request.
type merges struct {
	guard    sync.Mutex
	consents []reconcile.Consent
	runs     []string
}

func (*merges) Poke() {}

func (*merges) Counts() pulls.Counts { return pulls.Counts{Open: 4} }

func (*merges) Origin(_ context.Context, commit string) *history.Pull {
	return &history.Pull{Title: "of " + commit}
}

func (m *merges) Consents(context.Context, string, string) []reconcile.Consent {
	m.guard.Lock()
	defer m.guard.Unlock()
	return m.consents
}

func (m *merges) Record(run history.Run) {
	m.guard.Lock()
	defer m.guard.Unlock()
	m.runs = append(m.runs, fmt.Sprint(run.Commit.Hash, " ", run.State))
}

func TestLateConsentEndsAHoldAndReportsNameThePullRequestThatAskedForIt(t *testing.T) {
	forge := &merges{}
	simulate(t, func(w *world) {
		deletion := reconcile.Change{Phase: "compute", Op: reconcile.Delete, Kind: "Group", Name: "workers", Destructive: true}
		w.on("a", func(ctx context.Context, _ int) reconcile.Result {
			options := ctx.Value(optionsKey{}).(reconcile.ApplyOptions)
			if len(options.Consents) == 0 {
				return reconcile.Result{HeldPlan: "p1", Outcomes: []reconcile.Outcome{{Change: deletion, Status: reconcile.Held}}}
			}
			options.Progress(reconcile.Outcome{Change: deletion, Status: reconcile.Running})
			return reconcile.Result{Outcomes: []reconcile.Outcome{{Change: deletion, Status: reconcile.Done}}}
		})
		w.push("a")
		w.pass(time.Second)
		w.push("a")
		w.pass(interval)
		w.wantReports("Held for approval: a")

		forge.guard.Lock()
		forge.consents = []reconcile.Consent{{By: "a merge"}}
		forge.guard.Unlock()
		w.daemon.Reconsider("a")
		w.pass(time.Second)
		applied := w.wantReports("Applied: a")[0]
		if applied.Pull.Title != "of commit1" || len(w.progress) != 1 || w.progress[0].Commit != "commit1" {
			t.Errorf("the report names %+v, and the progress is %+v", applied.Pull, w.progress)
		}
		if want := []string{"commit1 held", "commit2 held", "commit2 synced"}; !slices.Equal(forge.runs, want) {
			t.Errorf("the pull requests heard of %q, want %q", forge.runs, want)
		}
		if metrics := w.get("/metrics").Body.String(); !strings.Contains(metrics, "keelson_pull_requests_open 4") {
			t.Errorf("the metrics are %s", metrics)
		}
	}, func(o *Options) { o.Pulls = forge })
}

func TestObserveOnlyIsOnRecordBeforeAnyRunEndsAndWhileGitIsDown(t *testing.T) {
	simulate(t, func(w *world) {
		observed := &schema.Cluster{Name: "a"}
		observed.Spec.Reconcile.ObserveOnly = true
		w.pushRepository(&schema.Repository{Complete: true, Clusters: []*schema.Cluster{observed}})
		w.on("a", stuck)
		w.pass(time.Minute)

		w.restart()
		w.locked(func() { w.poll = func(context.Context) error { return errors.New("git is down") } })
		w.pass(drift)
		fleet, err := history.Open(w.daemon.options.Store).Fleet(w.t.Context(), "default")
		if err != nil || fleet.Problem == "" || !fleet.Clusters[0].ObserveOnly {
			t.Errorf("the stored fleet is %+v, %v", fleet, err)
		}
	})
}

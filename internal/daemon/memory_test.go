package daemon

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"keelson/internal/history"
	"keelson/internal/state"
	"keelson/reconcile"
)

func TestRestartRepeatsNothingAndStillTellsOfRecoveries(t *testing.T) {
	simulate(t, func(w *world) {
		w.stored = []string{"gone"}
		w.push("failing", "held", "typo@invalid")
		w.on("failing", always(reconcile.Result{Err: errors.New("no capacity")}))
		w.on("held", always(reconcile.Result{HeldPlan: "p1", Outcomes: outcomes(reconcile.Held, "a")}))
		w.pass(time.Second)
		w.wantReports("Failed: failing", "Held for approval: held", "Invalid, not applied: typo", "Orphaned, left running: gone")
		since := w.daemon.Fleet().Clusters[0].Since

		w.restart()
		w.pass(time.Minute)
		w.wantReports()
		w.wantStates("failing failed", "gone orphaned", "held held", "typo invalid")
		if now := w.daemon.Fleet().Clusters[0].Since; !now.Equal(since) {
			t.Errorf("the failure began at %s, and after the restart at %s", since, now)
		}

		w.restart()
		w.on("failing", nil)
		w.push("failing", "held", "typo")
		w.pass(time.Second)
		for _, report := range w.wantReports("Recovered: failing", "Recovered: typo") {
			if !report.Well {
				t.Errorf("%s is not said to be well", report.Cluster)
			}
		}
	})
}

func TestHistoryKeepsRunsThatHadNewsAndTheFleetsStanding(t *testing.T) {
	simulate(t, func(w *world) {
		w.push("a", "typo@invalid")
		w.once("a", reconcile.Result{Outcomes: outcomes(reconcile.Done, "x")})
		w.pass(3 * drift)
		reports := w.wantReports("Applied: a", "Invalid, not applied: typo")

		book := history.Open(w.daemon.options.Store)
		timeline, err := book.Timeline(w.t.Context(), "a")
		if err != nil || len(timeline.Runs) != 1 {
			t.Fatalf("the timeline is %+v, %v", timeline, err)
		}
		if want := "https://keelson.example.com/clusters/a/runs/" + timeline.Runs[0].ID; reports[1].Link != want {
			t.Errorf("the report links to %s, want %s", reports[1].Link, want)
		}
		fleet, err := book.Fleet(w.t.Context(), "default")
		if err != nil || len(fleet.Clusters) != 2 || fleet.Clusters[0].Applied.Hash != "commit1" || len(fleet.Clusters[1].Findings) != 1 {
			t.Errorf("the stored fleet is %+v, %v", fleet, err)
		}
	})
}

func TestDamagedTimelineHoldsUpNoOtherClustersHistory(t *testing.T) {
	folder := t.TempDir()
	store, err := state.Open(t.Context(), "file://"+folder)
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	s := newScribe(Options{Store: store, Name: "default", Log: zerolog.New(&log)})
	run := func(cluster string) history.Run {
		return history.Begin(cluster, "commit", history.Commit{}, time.Now).Run()
	}
	if err := s.book.AddRun(t.Context(), run("damaged")); err != nil {
		t.Fatal(err)
	}
	timelines, _ := filepath.Glob(filepath.Join(folder, "journal", "*", "damaged", "timeline.json"))
	if len(timelines) != 1 || os.WriteFile(timelines[0], []byte("{"), 0o600) != nil {
		t.Fatalf("the timelines are %q", timelines)
	}
	for _, cluster := range []string{"damaged", "damaged", "damaged", "sound"} {
		s.keep(run(cluster))
	}
	if _, err := s.write(t.Context(), func() (snapshot, bool) { return snapshot{}, true }); err != nil || !strings.Contains(log.String(), "is damaged") {
		t.Errorf("the error is %v, and the log has %s", err, &log)
	}
	if timeline, err := s.book.Timeline(t.Context(), "sound"); err != nil || len(timeline.Runs) != 1 || len(s.runs) != 0 {
		t.Errorf("the sound cluster has %+v, %v, and %d runs wait", timeline, err, len(s.runs))
	}
}

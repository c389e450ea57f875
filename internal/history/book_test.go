package history

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"keelson/clouds"
	"keelson/internal/state"
	"keelson/reconcile"
)

var (
	noon    = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	doomed  = reconcile.Change{Phase: clouds.Compute, Op: reconcile.Delete, Kind: "AutoScalingGroup", Name: "batch", Destructive: true}
	resized = reconcile.Change{Phase: clouds.Compute, Op: reconcile.Update, Kind: "AutoScalingGroup", Name: "general", Fields: []reconcile.FieldChange{
		{Path: "zones", From: []string{"a"}, To: []string{"a", "b"}},
	}}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func newBook(t *testing.T) (book *Book, folder string) {
	folder = t.TempDir()
	store, err := state.Open(t.Context(), "file://"+folder)
	check(t, err)
	return Open(store), folder
}

func runAt(at time.Time, approvedBy ...string) Run {
	return Begin("prod", "commit", Commit{Hash: "abc"}, func() time.Time { return at }).End(&reconcile.Result{
		Outcomes: []reconcile.Outcome{{Change: resized, Status: reconcile.Done}, {Change: doomed, Status: reconcile.Done}}, ApprovedBy: approvedBy,
	})
}

func timelineOf(t *testing.T, book *Book, cluster string) Timeline {
	t.Helper()
	timeline, err := book.Timeline(t.Context(), cluster)
	check(t, err)
	return timeline
}

func storedFiles(t *testing.T, folder string) map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	check(t, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if strings.HasSuffix(path, ".json") && info.Name() != "format.json" {
			files[strings.TrimPrefix(path, folder+"/")] = info
		}
		return err
	}))
	return files
}

func TestARunComesBackWholeAndItsTimelineNeedsNoDiff(t *testing.T) {
	book, folder := newBook(t)
	run := runAt(noon, "on-call")
	check(t, book.AddRun(t.Context(), run))
	check(t, book.AddRun(t.Context(), run))
	got, found, err := book.Run(t.Context(), "prod", run.ID)
	check(t, err)
	wantEqual(t, "found", found, true)
	wantEqual(t, "the first change", got.Outcomes[0].Change, resized)

	check(t, os.WriteFile(filepath.Join(folder, "journal/history/prod/runs", run.ID+".json"), []byte("damaged"), 0o600))
	runs := timelineOf(t, book, "prod").Runs
	wantEqual(t, "the entries", len(runs), 1)
	wantEqual(t, "the tally", runs[0].Tally(), "2 done")
	wantEqual(t, "what was approved", runs[0].Approved, []string{"delete AutoScalingGroup batch"})
}

func TestAFloodOfRunsAndRetriesLeavesWhoApprovedWhat(t *testing.T) {
	book, folder := newBook(t)
	ctx, merged, oldest := t.Context(), runAt(noon.Add(-time.Hour), "author, by merging"), runAt(noon)
	check(t, book.AddAct(ctx, Act{At: noon.Add(-2 * time.Hour), Cluster: "prod", Verb: "approve", By: "on-call", Plan: "p1", Changes: []reconcile.Change{doomed}}))
	check(t, book.AddRun(ctx, merged))
	check(t, book.AddRun(ctx, oldest))
	for i := range Kept {
		at := noon.Add(time.Duration(i+1) * time.Second)
		check(t, book.AddRun(ctx, runAt(at)))
		check(t, book.AddAct(ctx, Act{At: at, Cluster: "prod", Verb: "retry", By: "script"}))
	}
	check(t, book.AddAct(ctx, Act{At: noon.Add(time.Hour), Cluster: "prod", Verb: "retry", By: "script"}))
	timeline := timelineOf(t, book, "prod")
	wantEqual(t, "the runs, acts and files", []int{len(timeline.Runs), len(timeline.Acts), len(storedFiles(t, folder))}, []int{Kept + 1, Kept + 1, Kept + 2})
	changes := []string{doomed.String()}
	wantEqual(t, "the approvals", timeline.Approvals(), []Approval{
		{At: merged.Started, By: "author, by merging", Changes: changes, Run: merged.ID},
		{At: noon.Add(-2 * time.Hour), By: "on-call", Plan: "p1", Changes: changes},
	})
	for id, want := range map[string]bool{merged.ID: true, oldest.ID: false} {
		_, found, err := book.Run(ctx, "prod", id)
		check(t, err)
		wantEqual(t, "whether "+id+" is kept", found, want)
	}
}

func TestAnOrderAndTheRunThatUsedItAreOneApproval(t *testing.T) {
	run := runAt(noon.Add(time.Minute), "on-call")
	timeline := Timeline{Runs: []Entry{run.Entry()}, Acts: []Act{{At: noon, Verb: "approve", By: "on-call", Plan: "p1", Changes: []reconcile.Change{doomed}}}}
	wantEqual(t, "the approvals", timeline.Approvals(), []Approval{{At: noon, By: "on-call", Plan: "p1", Changes: []string{doomed.String()}, Run: run.ID}})
}

func TestOldRunsGoBeforeOldApprovals(t *testing.T) {
	book, _ := newBook(t)
	approved := runAt(noon, "on-call")
	check(t, book.AddRun(t.Context(), approved))
	check(t, book.AddRun(t.Context(), runAt(noon.Add(time.Second))))
	for _, step := range []struct{ days, runs int }{{KeptDays - 1, 2}, {KeptDays + 1, 1}, {ApprovalsKeptDays + 1, 0}} {
		check(t, book.AddAct(t.Context(), Act{At: noon.AddDate(0, 0, step.days), Cluster: "prod", Verb: "retry"}))
		runs := timelineOf(t, book, "prod").Runs
		wantEqual(t, fmt.Sprint("the runs after days: ", step.days), len(runs), step.runs)
		wantEqual(t, "whether the approved one is there", slices.ContainsFunc(runs, func(e Entry) bool { return e.ID == approved.ID }), step.runs > 0)
	}
}

func TestWritersAtOnceLoseNothingAndClearWhatACrashLeft(t *testing.T) {
	book, folder := newBook(t)
	_, err := book.runs("prod").At("left-behind").Write(t.Context(), Run{}, "")
	check(t, err)
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() {
			if err := Open(book.store).AddRun(t.Context(), runAt(noon.Add(time.Duration(i)*time.Second))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	runs, files := timelineOf(t, book, "prod").Runs, storedFiles(t, folder)
	wantEqual(t, "the entries and files", []int{len(runs), len(files)}, []int{12, 13})
	for _, run := range runs {
		wantEqual(t, "whether "+run.ID+" is stored", files["journal/history/prod/runs/"+run.ID+".json"] != nil, true)
	}
}

func TestAHugeRunIsCutAndKeepsWhatIsDestructive(t *testing.T) {
	book, _ := newBook(t)
	run, long := runAt(noon), strings.Repeat("é", 50_000)
	run.Cause, run.Outcomes = long, nil
	for i := range 200 {
		run.Outcomes = append(run.Outcomes, reconcile.Outcome{Status: reconcile.Done, Change: reconcile.Change{
			Name: fmt.Sprint(i), Destructive: i == 199, Fields: []reconcile.FieldChange{{Path: "data", To: long}},
		}})
	}
	check(t, book.AddRun(t.Context(), run))
	got, _, err := book.Run(t.Context(), "prod", run.ID)
	check(t, err)
	if size := len(encode(got)); size > diffSize+4*textSize {
		t.Errorf("the run has %d bytes", size)
	}
	wantEqual(t, "the changes, and the fields of the last two", []int{len(got.Outcomes), len(got.Outcomes[198].Fields), len(got.Outcomes[199].Fields)}, []int{200, 0, 1})
	wantEqual(t, "whether it says so", strings.Contains(strings.Join(got.Notes, ""), "too large to keep whole"), true)
	wantEqual(t, "the caller's value", run.Outcomes[0].Fields[0].To, long)
}

func TestAFleetThatHasNotChangedIsNotWrittenAgain(t *testing.T) {
	book, folder := newBook(t)
	odd := reconcile.Change{Name: "bad \xff byte", Fields: []reconcile.FieldChange{{From: struct{ Z, A int }{1, 2}, To: strings.Repeat("x", 5000)}}}
	fleet := Fleet{Daemon: "eu/west", Clusters: []Standing{{Cluster: "b", Since: time.Now(), Drifted: slices.Repeat([]reconcile.Change{odd}, listed+5)}, {Cluster: "a"}}}
	check(t, book.SetFleet(t.Context(), fleet))
	before := storedFiles(t, folder)
	slices.Reverse(fleet.Clusters)
	check(t, Open(book.store).SetFleet(t.Context(), fleet))
	for name, info := range storedFiles(t, folder) {
		wantEqual(t, name+" is untouched", os.SameFile(info, before[name]), true)
	}
	fleets, err := book.Fleets(t.Context())
	check(t, err)
	b, _ := fleets[0].Find("b")
	wantEqual(t, "the daemon, and the drift kept and omitted", []any{fleets[0].Daemon, len(b.Drifted), b.Omitted.Drifted}, []any{"eu/west", listed, 5})
}

func TestTheHistoryOfAClusterThatHasLeftRunsOut(t *testing.T) {
	book, folder := newBook(t)
	for _, name := range []string{"gone", "quiet"} {
		run := runAt(time.Now().AddDate(0, 0, -KeptDays-1))
		run.Cluster = name
		check(t, book.AddRun(t.Context(), run))
	}
	check(t, book.SetFleet(t.Context(), Fleet{Daemon: "default", Clusters: []Standing{{Cluster: "quiet", State: Synced}}}))
	wantEqual(t, "the quiet cluster's runs", len(timelineOf(t, book, "quiet").Runs), 1)
	for name := range storedFiles(t, folder) {
		if strings.Contains(name, "gone") {
			t.Errorf("%s is left", name)
		}
	}
}

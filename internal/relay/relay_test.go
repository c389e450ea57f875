package relay

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"keelson/internal/fence"
	"keelson/internal/history"
	"keelson/internal/pulls"
	"keelson/internal/slack"
	"keelson/internal/state"
	"keelson/reconcile"
)

const interval = 10 * time.Second

// world is the bell, the notifier and the pull requests of every replica.
type world struct {
	*testing.T
	dir   string
	store *state.Store

	mu        sync.Mutex
	listeners map[string][]func(string)
	// deaf loses every ring, and spent is true once a run has used the one consent, which is for the cluster "claimed".
	deaf, spent bool
	events      []string
}

func simulate(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, dir: t.TempDir(), listeners: map[string][]func(string){}}
		var err error
		w.store, err = state.Open(t.Context(), "file://"+w.dir)
		w.check(err)
		test(w)
	})
}

func (w *world) check(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *world) during(ctx context.Context, work func(context.Context)) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() { work(ctx) })
	end = func() {
		cancel()
		group.Wait()
	}
	w.Cleanup(end)
	return end
}

func (w *world) replica(name string) *Relay {
	r := New(Options{
		Store: w.store, Daemon: "default", Replica: name, Bell: w, Interval: interval, Log: zerolog.Nop(),
		Notifier: func() Notifier { return w }, Pulls: func() Pulls { return w }, Wake: func(cluster string) { w.note("wake " + cluster) },
	})
	w.during(w.Context(), r.Run)
	return r
}

func (w *world) lead(r *Relay) (resign func()) { return w.during(w.Context(), r.Lead) }

func (w *world) note(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event)
}

// after lets time pass, and demands exactly these events since the last call.
func (w *world) after(duration time.Duration, want ...string) {
	w.Helper()
	time.Sleep(duration)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.events, want) {
		w.Fatalf("got %q, want %q", w.events, want)
	}
	w.events = nil
}

func (w *world) folder(shelf string) string {
	return filepath.Join(w.dir, "journal/daemons/default", shelf)
}

func (w *world) wantNothingStored() {
	w.Helper()
	for _, shelf := range []string{parcelShelf, replyShelf} {
		if left, _ := filepath.Glob(w.folder(shelf) + "/*.json"); len(left) > 0 {
			w.Errorf("the store still has %q", left)
		}
	}
}

func (w *world) Listen(topic string, heard func(string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners[topic] = append(w.listeners[topic], heard)
}

func (w *world) Ring(topic, detail string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, heard := range w.listeners[topic] {
		if !w.deaf {
			heard(detail)
		}
	}
}

func (w *world) Run(ctx context.Context)  { <-ctx.Done() }
func (w *world) Post(report slack.Report) { w.note(string(report.Verdict)) }
func (w *world) Backlog() (int, uint64)   { return 0, 1 }
func (w *world) Poke()                    {}
func (w *world) Counts() pulls.Counts     { return pulls.Counts{Open: 2, ForgeFailures: 1} }

func (w *world) Claimed() ([]string, bool) { return []string{"claimed"}, true }

func (w *world) Origin(context.Context, string) *history.Pull { return &history.Pull{Number: 7} }

func (w *world) Record(history.Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spent = true
}

func (w *world) Consents(_ context.Context, cluster, _ string) []reconcile.Consent {
	w.note("asked about " + cluster)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.spent || cluster != "claimed" {
		return nil
	}
	return []reconcile.Consent{{By: "a merge"}}
}

func post(r *Relay, verdicts ...string) {
	for _, verdict := range verdicts {
		r.Post(slack.Report{Verdict: slack.Verdict(verdict)})
	}
}

func TestReportsComeOnceAndInOrderWhoeverLeads(t *testing.T) {
	simulate(t, func(w *world) {
		one, two := w.replica("one"), w.replica("two")
		post(two, "before any leader")
		w.after(time.Minute)
		resign := w.lead(one)
		w.after(0, "before any leader")

		var many []string
		for i := range 30 {
			many = append(many, fmt.Sprint(i, strings.Repeat(" ", parcelSize/10)))
		}
		post(two, many...)
		w.after(time.Second, many...)
		resign()
		post(one, "between leaders")
		w.after(time.Second)
		w.lead(two)
		post(two, "its own")
		w.after(time.Second, "between leaders", "its own")

		w.deaf = true
		post(one, "with no ring")
		w.after(interval, "with no ring")
		w.after(time.Minute)
		w.wantNothingStored()
		if _, lost := one.Backlog(); lost != 1 || one.Counts() != (pulls.Counts{ForgeFailures: 1}) {
			w.Errorf("the first leader now counts %d lost reports and %+v", lost, one.Counts())
		}
	})
}

func TestWhatAnOustedLeaderMayNotHaveToldComesAgain(t *testing.T) {
	simulate(t, func(w *world) {
		one, two := w.replica("one"), w.replica("two")
		term := fence.Begin("the Lease", time.Now().Add(2*time.Second), time.Now, func(error) {})
		resign := w.during(fence.With(w.Context(), term), one.Lead)
		post(two, "in doubt")
		w.after(2*time.Second, "in doubt")
		post(one, "after the term")
		w.after(time.Second)
		resign()
		w.lead(two)
		w.after(time.Minute, "in doubt", "after the term")
	})
}

func TestStoresOutageDelaysOnlyFollowersAndDamageOnlyItself(t *testing.T) {
	simulate(t, func(w *world) {
		one, two := w.replica("one"), w.replica("two")
		w.check(os.MkdirAll(w.folder(""), 0o700))
		w.check(os.WriteFile(w.folder(parcelShelf), nil, 0o600))
		w.lead(one)
		post(two, "first", "second")
		post(one, "the store is down")
		w.after(time.Hour, "the store is down")
		if waiting, _ := two.Backlog(); waiting != 2 {
			w.Errorf("%d reports wait", waiting)
		}
		w.check(os.Remove(w.folder(parcelShelf)))
		w.check(os.Mkdir(w.folder(parcelShelf), 0o700))
		w.check(os.WriteFile(w.folder(parcelShelf)+"/0.json", []byte("{"), 0o600))
		w.after(time.Minute, "first", "second")
		w.wantNothingStored()
	})
}

func TestConsentIsAskedForEachRunAndNeverOutlivesItsUse(t *testing.T) {
	simulate(t, func(w *world) {
		w.lead(w.replica("one"))
		two, ctx := w.replica("two"), w.Context()
		if pull := two.Origin(ctx, "c1"); pull == nil || pull.Number != 7 {
			w.Errorf("the origin is %+v", pull)
		}
		wantConsents := func(cluster, commit string, want int) {
			w.Helper()
			if got := two.Consents(ctx, cluster, commit); len(got) != want {
				w.Errorf("%s at %s has %+v", cluster, commit, got)
			}
		}
		wantConsents("other", "c1", 0)
		w.after(0)
		wantConsents("other", "c2", 0)
		wantConsents("claimed", "c2", 1)
		two.Record(history.Run{Cluster: "claimed"})
		wantConsents("claimed", "c2", 0)
		w.after(time.Minute, "asked about other", "asked about claimed", "asked about claimed")
		w.wantNothingStored()
	})
}

func TestConsentThatComesLateWakesItsCluster(t *testing.T) {
	simulate(t, func(w *world) {
		one, two := w.replica("one"), w.replica("two")
		if got := two.Consents(w.Context(), "claimed", "c1"); got != nil {
			w.Errorf("with no leader, it got %+v", got)
		}
		w.after(time.Minute)
		w.lead(one)
		w.after(time.Minute, "asked about claimed", "wake claimed")
	})
}

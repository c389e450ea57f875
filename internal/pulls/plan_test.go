package pulls

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keelson/gitsrc"
	"keelson/internal/forge"
	"keelson/internal/history"
)

const pending, success, failure = forge.Pending, forge.Success, forge.Failure

func TestPlanFollowsTheHeadAndTheBase(t *testing.T) {
	inWorld(t, func(w *world) {
		n := w.open(edit{prod: {"old"}, staging: nil})
		w.service.Poke()
		w.pass(time.Second)
		w.wantText(n, planKey, prod, staging)
		if last := w.wantChecks(n, pending, success); last.Context != "keelson/main" || !strings.HasSuffix(last.URL, planKey) || last.Description != "2 clusters" {
			w.Errorf("the status is %+v", last)
		}

		head := w.amend(n, edit{staging: nil})
		w.poll()
		if text := w.text(n, planKey); !strings.Contains(text, head) || strings.Contains(text, prod) {
			w.Errorf("prod is still in the plan: %s", text)
		}

		w.push()
		w.poll()
		w.wantChecks(n, pending, success, pending, success)
		w.wantCalls(3, "Preview")
		w.wantCalls(2, "Comment") // The same text is not written again.
	})
}

func TestIdleOrRestartedServiceWritesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.shown(edit{prod: {"old"}})
		w.shown(nil)
		merge := w.merge(w.shown(edit{staging: {"a"}}))
		w.poll()
		idle := func() {
			held := run(staging, merge, history.Held, "held", "a", "b")
			held.ID, held.HeldPlan = time.Now().String(), "0123"
			w.wantConsent(staging, merge, "a")
			w.record(held)
			w.record(run(prod, merge, history.Synced, ""))
			w.pass(10 * time.Minute)
		}
		idle()
		w.wantNoWrites(func() {
			idle()
			w.restart()
			idle()
		})
	})
}

func TestPullRequestThatTouchesNoClusterHasNoCommentUnlessItHadOne(t *testing.T) {
	inWorld(t, func(w *world) {
		never, once := w.open(nil), w.shown(edit{prod: nil})
		head := w.amend(once, nil)
		w.push()
		w.poll()
		w.wantText(never, planKey)
		w.wantChecks(never, pending, success)
		w.wantText(once, planKey, head)
	})
}

func TestPreviewOfAnOlderHeadIsNeverPosted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.intercept(func(_ context.Context, method, _ string) error {
			if method == "Preview" {
				time.Sleep(50 * time.Second) // It ignores being cancelled.
			}
			return nil
		})
		n := w.shown(edit{prod: {"first"}})
		w.amend(n, edit{prod: {"second"}})
		w.pass(5 * time.Minute)
		w.wantText(n, planKey, "second")
		w.wantCalls(2, "Preview")
		w.wantCalls(1, "Comment")
	})
}

func TestHeadThatMovesJustBeforeThePostStopsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		n := w.open(edit{prod: {"first"}})
		w.intercept(func(_ context.Context, method, _ string) error {
			if method == "Commented" && w.count(method) == 1 {
				w.amend(n, edit{prod: {"second"}})
			}
			return nil
		})
		w.poll()
		w.wantText(n, planKey, "second")
		w.wantCalls(1, "Comment")
	})
}

func TestConflictIsSaidAndApprovesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		n := w.shown(edit{prod: {"old"}})
		w.fail(&gitsrc.ConflictError{Files: []string{"clusters/@all.yaml\n/merge"}}, "Merge")
		w.push()
		w.pass(time.Hour)
		w.wantText(n, planKey, "conflicts", "- `clusters/@all.yaml\\n/merge`")
		w.wantChecks(n, pending, success, pending, failure)
		w.wantCalls(2, "Merge")
		w.wantConsent(prod, w.merge(n))
	})
}

func TestFailedPreviewIsRetriedQuietlyThenSaidThenGivenUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fail(errDown, "Preview")
		n := w.shown(edit{prod: nil})
		w.wantText(n, planKey)
		w.wantChecks(n, pending)
		w.pass(3 * time.Minute)
		w.wantText(n, planKey, "preview failed", errDown.Error())
		w.pass(24 * time.Hour)
		w.wantCalls(mostFailures, "Preview")
		w.wantCalls(1, "Comment")
		if got := w.service.Counts(); got != (Counts{Open: 1, PreviewFailures: mostFailures}) {
			w.Errorf("the counts are %+v", got)
		}

		w.mend()
		w.push()
		w.poll()
		w.wantText(n, planKey, "Plan of")
		w.wantChecks(n, pending, failure, pending, success)
	})
}

func TestPanicInAPreviewIsOnlyAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.intercept(func(_ context.Context, method, _ string) error {
			if method == "Preview" && w.count(method) == 1 {
				panic("a bug")
			}
			return nil
		})
		n := w.shown(edit{prod: nil})
		w.poll()
		w.wantChecks(n, pending, success)
	})
}

func TestUnsignedBaseIsNoBase(t *testing.T) {
	inWorld(t, func(w *world) {
		w.do(func() { w.unsigned = true })
		n := w.shown(edit{prod: nil})
		w.wantCalls(0, "Merge", "Preview")
		if last := w.wantChecks(n, pending); !strings.Contains(last.Description, "signed") {
			w.Errorf("the status says %q", last.Description)
		}
		w.do(func() { w.unsigned = false })
		w.push()
		w.poll()
		w.wantChecks(n, pending, success)
	})
}

func TestForksStarveNobody(t *testing.T) {
	inWorld(t, func(w *world) {
		forks := map[string]bool{}
		for range mostForks + 50 {
			forks[w.pulls[w.openFork(edit{prod: nil})].Head] = true
		}
		w.intercept(func(ctx context.Context, method, head string) error {
			if method == "Preview" && forks[head] {
				return hang(ctx)
			}
			return nil
		})
		w.poll()
		w.wantChecks(w.shown(edit{prod: nil}), pending, success)
		w.wantCalls(2, "Preview")
		w.pass(forkTime)
		w.wantCalls(3, "Preview")
		w.wantRecords(mostForks + 1)

		w.mend()
		w.pass(20 * time.Minute)
		if previews := w.count("Preview"); previews < 20 || previews > 3+forkBurst+20 {
			w.Errorf("%d previews ran in 20 minutes", previews)
		}
	})
}

func TestForkOfABranchsCommitLeavesItsStatusAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fail(gitsrc.ErrTooLarge, "Merge")
		branch := w.shown(edit{prod: nil})
		w.mend()
		fork := w.openFork(nil)
		w.do(func() { w.pulls[fork].Head = w.pulls[branch].Head })
		w.poll()
		w.wantText(fork, planKey, "Plan of")
		w.wantChecks(branch, pending, failure)
	})
}

func TestOneRefusalLosesNeitherTheCommentNorTheStatus(t *testing.T) {
	for _, refused := range []string{"Open", "MergeBase", "Commented", "Pull", "Comment", "SetStatus"} {
		t.Run(refused, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var until time.Time
				w.intercept(func(_ context.Context, method, _ string) error {
					if method == refused && until.IsZero() {
						until = time.Now().Add(2 * time.Minute)
						return &forge.LimitError{Wait: 2 * time.Minute}
					}
					if method == refused && time.Now().Before(until) {
						w.Errorf("%s was called again within the forge's pause", method)
					}
					return nil
				})
				n := w.shown(edit{prod: nil})
				w.service.Poke()
				w.pass(4 * time.Minute)
				w.wantText(n, planKey, "Plan of")
				if statuses := w.statuses[w.pulls[n].Head]; statuses[len(statuses)-1].State != success || statuses[len(statuses)-1].URL == "" {
					w.Errorf("the statuses are %+v", statuses)
				}
			})
		})
	}
}

func TestUnsentPlanWaitsInTheStore(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fail(errDown, "Comment")
		n := w.shown(edit{prod: {"old"}})
		w.wantChecks(n, pending, success)
		if counts := w.service.Counts(); counts.Unsent != 1 || counts.ForgeFailures == 0 {
			w.Errorf("the counts are %+v", counts)
		}
		w.stop()
		w.mend()
		w.start()
		w.poll()
		w.wantText(n, planKey, "old")
		w.wantCalls(1, "Preview")
		w.wantConsent(prod, w.merge(n), "old")
	})
}

func TestDamagedRecordCostsOnlyAPreview(t *testing.T) {
	inWorld(t, func(w *world) {
		w.open(edit{prod: {"a"}})
		sound := w.shown(edit{prod: {"b"}})
		w.stop()
		if err := os.WriteFile(filepath.Join(w.folder, "journal/daemons/main/pulls/1.json"), []byte("{"), 0o600); err != nil {
			w.Fatal(err)
		}
		w.start()
		w.poll()
		w.wantCalls(3, "Preview")
		w.wantCalls(2, "Comment")
		// The record is stored anew, so the next start needs no preview.
		w.stop()
		w.start()
		w.poll()
		w.wantCalls(3, "Preview")
		w.wantConsent(prod, w.merge(sound), "b")
	})
}

func TestClosedOrRetargetedPullRequestIsForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		closed, moved := w.open(edit{prod: {"a"}}), w.shown(edit{prod: {"b"}})
		w.wantRecords(2)
		w.do(func() { w.pulls[closed].State, w.pulls[moved].Branch = forge.Closed, "other" })
		w.poll()
		w.wantRecords(0)
		w.wantConsent(prod, w.push())
	})
}

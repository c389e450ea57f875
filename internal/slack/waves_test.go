package slack

import (
	"testing"
	"time"
)

func TestEachStoppedCommitHasItsOwnIncident(t *testing.T) {
	inOffice(t, func(o *office) {
		o.start()
		stop := func(commit string, verdict Verdict) Report {
			return Report{Verdict: verdict, Commit: commit, Key: "id-" + commit, HeldPlan: "id-" + commit}
		}
		o.tell(stop("one", RolloutStopped), stop("two", RolloutHeld))
		messages := o.want("Rollout stopped: the fleet", "Rollout held, destroys too much: the fleet")
		if press := o.wantButtons(messages[1], "promote")[0]; press.Rollout != "id-two" {
			t.Errorf("the button is %+v", press)
		}
		o.tell(Report{Verdict: Recovered, Ends: RolloutStopped, Commit: "two"})
		o.wantButtons(o.want("Rollout stopped: the fleet", "Recovered: the fleet")[1])
	})
}

func TestQueuedClustersAreInTheirCommitsMessage(t *testing.T) {
	inOffice(t, func(o *office) {
		o.start()
		queued, repaired := on("prod", Queued), well("prod", DriftRepaired)
		queued.Wave, repaired.Commit, repaired.Drift = "last", "earlier", true
		o.tell(well("dev", Applied), queued, repaired)
		o.wantText(o.want("Waits for its turn: 1 of 2 clusters", "Drift repaired: prod")[0], "Waits for its turn, wave last (1): prod")
		o.tell(applying("prod", "network"))
		o.want("Applying: 1 of 2 clusters", "Drift repaired: prod")
		o.tell(well("prod", Applied))
		o.wait(time.Minute)
		o.want("Applied: dev, prod", "Drift repaired: prod")
	})
}

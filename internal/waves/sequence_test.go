package waves

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"keelson/reconcile"
)

func TestACommandTakesItsPlansThroughTheWaves(t *testing.T) {
	for name, test := range map[string]struct {
		d1            reconcile.Result
		sickAfter     time.Duration
		tolerate      int
		idle, invalid bool
		want          []string
	}{
		"all is well":               {want: []string{"began at 0s", "began at 1m0s", "began at 12m0s"}},
		"a failure":                 {d1: reconcile.Result{Err: errors.New("denied")}, want: []string{"denied", "wave dev has failed", "wave dev has failed"}},
		"one is tolerated":          {d1: reconcile.Result{Err: errors.New("denied")}, tolerate: 1, want: []string{"denied", "began at 1m0s", "began at 12m0s"}},
		"a hold":                    {d1: reconcile.Result{HeldPlan: "p"}, want: []string{"began at 0s", "began at 1m0s", "wave dev has changes that are held"}},
		"sick since the last apply": {idle: true, sickAfter: time.Second, want: []string{"unhealthy for 2 min: not Ready", "wave dev has failed", "wave dev has failed"}},
		"one is invalid":            {invalid: true, want: []string{"began at 0s", "began at 1m0s", "an invalid cluster may be in an earlier wave"}},
		"sick while it soaks":       {sickAfter: 5 * time.Minute, want: []string{"unhealthy for 2 min: not Ready", "began at 1m0s", "wave dev has failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				s := Sequence{
					Rules: Rules{Waves: []Wave{
						{Name: "dev", AtOnce: 1, Soak: 10 * time.Minute, HealthTimeout: 2 * time.Minute, Tolerate: test.tolerate},
						{Name: "prod", AtOnce: 1},
					}},
					WaveOf: map[string]string{"d1": "dev", "d2": "dev", "p1": "prod"}, Most: 8, Invalid: test.invalid, Say: func(string) {},
					Apply: func(plan *reconcile.Plan) *reconcile.Result {
						var result reconcile.Result
						if plan.Cluster == "d1" {
							result = test.d1
						}
						result.Outcomes = []reconcile.Outcome{{Reason: fmt.Sprint("began at ", time.Since(start))}}
						time.Sleep(time.Minute)
						return &result
					},
					Problems: func(_ context.Context, cluster string) []string {
						if cluster == "d1" && test.sickAfter > 0 && time.Since(start) > test.sickAfter {
							return []string{"not Ready"}
						}
						return nil
					},
				}
				changes := []reconcile.Change{{}}
				plans := []*reconcile.Plan{{Cluster: "d1", Changes: changes}, {Cluster: "d2", Changes: changes}, {Cluster: "p1", Changes: changes}}
				if test.idle {
					plans[0].Changes = nil
				}
				var got []string
				for _, result := range s.Run(t.Context(), plans) {
					if got = append(got, result.Outcomes[0].Reason); result.Err != nil {
						got[len(got)-1] = result.Err.Error()
					}
				}
				if !slices.Equal(got, test.want) {
					t.Errorf("got %q, want %q", got, test.want)
				}
			})
		})
	}
}

package waves

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"keelson/internal/history"
	"keelson/internal/markdown"
	"keelson/reconcile"
)

// longestCause keeps a ledger small when a whole fleet fails.
const longestCause = 300

// Trial is how far one cluster has come with a new definition.
type Trial struct {
	// Destroys is the most destructive changes that a plan has had, once Counted.
	Counted  bool `json:"counted,omitempty"`
	Destroys int  `json:"destroys,omitempty"`
	// Begun is true once the cluster has been changed, and Applied while nothing is left to do.
	Begun   bool `json:"begun,omitempty"`
	Applied bool `json:"applied,omitempty"`
	// Failure is that of the last run. Sickness is why it has been unhealthy for too long.
	Failure  string `json:"failure,omitempty"`
	Sickness string `json:"sickness,omitempty"`
	// WellSince starts the soak.
	WellSince time.Time `json:"wellSince,omitzero"`
	SickSince time.Time `json:"sickSince,omitzero"`
	Soaked    bool      `json:"soaked,omitempty"`
}

// Count enters a plan.
func (t *Trial) Count(changes []reconcile.Change) {
	destroys := 0
	for _, change := range changes {
		if change.Destructive {
			destroys++
		}
	}
	t.Counted, t.Destroys = true, max(t.Destroys, destroys)
}

// Ran enters a run's end. Whatever leaves work to do starts the soak again.
func (t *Trial) Ran(applied bool, failure string) {
	t.Counted, t.Applied, t.Failure = true, applied, brief(failure)
	if !applied {
		t.WellSince, t.SickSince, t.Sickness, t.Soaked = time.Time{}, time.Time{}, "", false
	}
}

// Checked enters a look at the cluster's health. Trouble that passes within the wave's
// time limit, as when an autoscaler adds a node, only puts the end of the soak off.
func (t *Trial) Checked(problems []string, began time.Time, wave Wave) {
	if len(problems) == 0 {
		t.WellSince, t.SickSince, t.Sickness = cmp.Or(t.WellSince, began), time.Time{}, ""
		t.Soaked = t.Soaked || began.Sub(t.WellSince) >= wave.Soak
		return
	}
	t.SickSince = cmp.Or(t.SickSince, began)
	if began.Sub(t.SickSince) >= wave.HealthTimeout && t.Sickness == "" {
		t.WellSince, t.Soaked = time.Time{}, false
		t.Sickness = brief(fmt.Sprintf("unhealthy for %s: %s", history.Length(wave.HealthTimeout), strings.Join(problems, "; ")))
	}
}

// NextCheck gives the time of the next look after one at now. A healthy cluster needs few.
func (t Trial) NextCheck(now time.Time, interval time.Duration, wave Wave) time.Time {
	if t.WellSince.IsZero() || !t.SickSince.IsZero() {
		return now.Add(interval)
	}
	next := now.Add(4 * interval)
	if end := t.WellSince.Add(wave.Soak); !t.Soaked && end.Before(next) {
		return end
	}
	return next
}

func brief(cause string) string {
	return markdown.Clip(strings.Join(strings.Fields(cause), " "), longestCause)
}

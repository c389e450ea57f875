package slack

import (
	"encoding/json"
	"fmt"
	"slices"

	api "github.com/slack-go/slack"

	"keelson/internal/control"
)

// longestValue is Slack's limit on a button's value.
const longestValue = 2000

// Press is the value of a button, as JSON. The button's action id is its [control.Verb].
type Press struct {
	// Daemon is the name of the daemon that made the button.
	Daemon string `json:"daemon"`
	// Targets are the clusters that the message listed. There are none in an order for the whole fleet.
	Targets []Target `json:"targets,omitempty"`
	// Rollout is the id to promote.
	Rollout string `json:"rollout,omitempty"`
}

// Target is a cluster, with the plan that was shown as held for it.
type Target struct {
	Cluster string `json:"cluster"`
	Plan    string `json:"plan,omitempty"`
}

// buttons gives the orders that now apply to a story's clusters.
func (b *board) buttons(s *story, daemon string, approvable []string) (buttons []*api.ButtonBlockElement) {
	if m := s.Members[""]; m != nil {
		if m.Verdict == Paused {
			buttons = append(buttons, button(control.Resume, "Resume the fleet", Press{Daemon: daemon}))
		}
		if m.Verdict.trouble() == RolloutStopped {
			buttons = append(buttons, button(control.Promote, "Let it go on", Press{Daemon: daemon, Rollout: m.Plan}))
		}
		return buttons
	}
	clusters := s.clusters()
	offer := func(verb control.Verb, label string, applies func(string, *member) bool) {
		press, count := Press{Daemon: daemon}, 0
		for _, cluster := range clusters {
			m := s.Members[cluster]
			if m.Over || !applies(cluster, m) {
				continue
			}
			target := Target{Cluster: cluster}
			if verb == control.Approve {
				target.Plan = m.Plan
			}
			if count++; count == len(press.Targets)+1 {
				if press.Targets = append(press.Targets, target); len(press.value()) > longestValue {
					press.Targets = press.Targets[:count-1]
				}
			}
		}
		switch taken := len(press.Targets); {
		case taken == 0:
			return
		case taken < count:
			label += fmt.Sprintf(" (%d of %d)", taken, count)
		case len(clusters) > 1:
			label += fmt.Sprintf(" (%d)", taken)
		}
		buttons = append(buttons, button(verb, label, press))
	}
	is := func(m *member, verdicts ...Verdict) bool {
		return s.Kind != rollout && slices.Contains(verdicts, m.Verdict)
	}
	underWay := func(m *member) bool { return s.Kind == rollout && (m.shown() == Applying || m.shown() == RollStarted) }

	offer(control.Approve, "Approve", func(cluster string, _ *member) bool { return slices.Contains(approvable, cluster) })
	offer(control.Retry, "Retry now", func(cluster string, m *member) bool {
		return is(m, Failed, Denied, Locked, RollStalled, RollHalted) && !b.paused(cluster)
	})
	offer(control.Pause, "Pause", func(cluster string, m *member) bool {
		return (underWay(m) || is(m, Failed, Denied, RollStalled, RollHalted, DriftRepaired)) && !b.paused(cluster)
	})
	offer(control.Resume, "Resume", func(_ string, m *member) bool { return s.Kind == incident && is(m, Paused) })
	offer(control.Abort, "Abort the roll", func(_ string, m *member) bool {
		return underWay(m) && m.Rolling || is(m, RollStalled, RollHalted)
	})
	offer(control.ResumeRoll, "Resume the roll", func(_ string, m *member) bool { return is(m, RollAborted) })
	return buttons
}

func (p Press) value() string {
	value, _ := json.Marshal(p) // It holds only strings.
	return string(value)
}

func button(verb control.Verb, label string, press Press) *api.ButtonBlockElement {
	b := api.NewButtonBlockElement(string(verb), press.value(), plainText(label))
	var clusters []string
	for _, target := range press.Targets {
		clusters = append(clusters, target.Cluster)
	}
	ask := func(title, text, yes string) {
		// A dialog takes 300 characters.
		b.Style = api.StyleDanger
		b.Confirm = api.NewConfirmationBlockObject(plainText(title), plainText(text+names(clusters, 200)), plainText(yes), plainText("Cancel"))
		b.Confirm.Style = api.StyleDanger
	}
	switch verb {
	case control.Approve:
		ask("Approve the held changes?", "What this message lists as destructive will be done, and can't be undone, in: ", "Approve")
	case control.Promote:
		ask("Let the commit go on?", "It reaches further clusters, in spite of what this message says.", "Go on")
	case control.Abort:
		ask("Abort the roll?", "No more machines are replaced until someone resumes the roll, in: ", "Abort")
	default:
	}
	return b
}

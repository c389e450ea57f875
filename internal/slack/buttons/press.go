package buttons

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson/internal/control"
	"keelson/internal/slack"
)

const (
	orderTimeout   = time.Minute
	finishesAtOnce = 8
)

// interaction is what is used of Slack's payload. The rest is not decoded, so that nothing in a message can spoil a press.
type interaction struct {
	Type string `json:"type"`
	User struct {
		ID       string `json:"id"`
		Username string `json:"username"`
	} `json:"user"`
	TriggerID   string `json:"trigger_id"`
	ResponseURL string `json:"response_url"`
	Actions     []struct {
		ID    string `json:"action_id"`
		Value string `json:"value"`
	} `json:"actions"`
	View submittedView `json:"view"`
}

// by has the id too, since people can change their names.
func (i interaction) by() string {
	return fmt.Sprintf("%s (Slack %s)", cmp.Or(i.User.Username, "someone"), i.User.ID)
}

// take never waits. It returns what the acknowledgement carries, if anything, and whether to send one.
func (s *Service) take(in interaction) (reply any, taken bool) {
	switch {
	case in.Type == "block_actions" && len(in.Actions) == 1:
		return nil, s.takePress(in)
	case in.Type == "view_submission" && in.View.CallbackID == pauseDialog:
		return s.takeSubmission(in)
	}
	return nil, true
}

func (s *Service) takePress(in interaction) bool {
	name, _, _ := strings.Cut(in.Actions[0].ID, ":")
	verb := control.Verb(name)
	if !slices.Contains([]control.Verb{control.Approve, control.Pause, control.Resume, control.ResumeRoll, control.Retry, control.Abort, control.Promote}, verb) {
		return true // Slack also tells of buttons that only open a link.
	}
	var press slack.Press
	if json.Unmarshal([]byte(in.Actions[0].Value), &press) != nil {
		press = slack.Press{}
	}
	if refusal := s.refuse(in, verb, press); refusal != "" {
		return s.start(s.refusals, func(ctx context.Context) { s.answer(ctx, in.ResponseURL, refusal) })
	}
	return s.start(s.orders, func(ctx context.Context) {
		if verb == control.Pause {
			s.openDialog(ctx, in, press)
		} else {
			s.carryOut(ctx, in.ResponseURL, control.Order{Verb: verb, By: in.by(), Plan: press.Rollout}, press.Targets)
		}
	})
}

// refuse logs and returns the reason that a press does nothing, if there is one.
func (s *Service) refuse(in interaction, verb control.Verb, press slack.Press) (reason string) {
	switch {
	case !slices.Contains(s.options.Users, in.User.ID):
		reason = fmt.Sprintf("you are not among those who may use Keelson's buttons. Ask whoever runs it to add %s to --slack-users.", in.User.ID)
	case press.Daemon == "" || slices.ContainsFunc(press.Targets, func(t slack.Target) bool { return t.Cluster == "" }):
		reason = "this button can't be read. Use the command line."
	case press.Daemon != s.options.Daemon:
		reason = fmt.Sprintf("this button belongs to the daemon %q, and Slack gave the press to %q. Use the command line, and give each daemon a Slack app of its own.",
			press.Daemon, s.options.Daemon)
	default:
		return ""
	}
	s.options.Log.Warn().Str("user", in.User.ID).Str("order", string(verb)).Str("reason", reason).Msg("a Slack press was refused")
	return "Nothing was done: " + reason
}

// carryOut gives an order for each target, or with none for the fleet. One's failure does not stop the others.
func (s *Service) carryOut(ctx context.Context, responseURL string, order control.Order, targets []slack.Target) {
	if len(targets) == 0 {
		targets = []slack.Target{{}}
	}
	var failed, answers []string
	var taken []control.Order
	for _, target := range targets {
		if order.Cluster = target.Cluster; order.Verb == control.Approve {
			order.Plan = target.Plan
		}
		if said, err := s.give(ctx, order); err != nil {
			failed = append(failed, fmt.Sprintf("Nothing was done for %s: %v", cmp.Or(order.Cluster, "the fleet"), err))
		} else {
			answers, taken = append(answers, said), append(taken, order)
		}
	}
	if len(targets) > 1 && len(failed) > 0 {
		// A long answer is cut.
		failed = slices.Insert(failed, 0, fmt.Sprintf("This failed for %d of %d clusters.", len(failed), len(targets)))
	}
	s.answer(ctx, responseURL, strings.Join(slices.Concat(failed, answers), "\n"))
	s.finish(ctx, responseURL, taken)
}

func (s *Service) give(ctx context.Context, order control.Order) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	said, err := s.options.Desk.Do(ctx, order)
	log := s.options.Log.With().Str("order", string(order.Verb)).Str("cluster", order.Cluster).Str("by", order.By).Logger()
	if err != nil {
		log.Warn().Err(err).Msg("an order from Slack failed")
	} else {
		log.Info().Str("answer", said).Msg("an order came from Slack")
	}
	return said, err
}

// finish sees the orders through, and answers once more only if that fails.
func (s *Service) finish(ctx context.Context, responseURL string, orders []control.Order) {
	failed := make([]string, len(orders))
	var group errgroup.Group
	group.SetLimit(finishesAtOnce)
	for i, order := range orders {
		group.Go(func() error {
			defer s.contain()
			log := s.options.Log.With().Str("order", string(order.Verb)).Str("cluster", order.Cluster).Logger()
			if err := s.options.Desk.Finish(ctx, order, func(group, text string) { log.Info().Str("group", group).Msg(text) }); err != nil {
				log.Warn().Err(err).Msg("an order from Slack is on record, and unfinished")
				failed[i] = fmt.Sprintf("%s: the %s is on record, and unfinished: %v\n", order.Cluster, order.Verb, err)
			}
			return nil
		})
	}
	_ = group.Wait() // No function returns an error.
	if text := strings.Join(failed, ""); text != "" {
		s.answer(ctx, responseURL, text)
	}
}

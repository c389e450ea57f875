package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"keelson/internal/control"
	"keelson/internal/history"
	"keelson/internal/report"
)

func newPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote [ID] --state URL",
		Short: "Show the commits that are on their way through the fleet, or let one go on",
		Long: "Let a commit past what holds it up: the failures of its wave, the rest of the wave's soak, or the fleet's limit on destruction. " +
			"The daemon acts on it at its next poll. The ID names the commit in one state, so it works once, and not after that state has changed.\n\n" +
			"Without an ID, it shows each such commit and its ID, and changes nothing; the exit status is then 3 if one is stopped or held.",
		Example: "  keelson promote --state s3://example-keelson/state\n" +
			"  keelson promote 3f9c2a71be04 --state s3://example-keelson/state",
		Args: atMostOneArgument,
	}
	flags := addStateFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		desk, err := flags.openDesk(cmd.Context())
		if err != nil {
			return err
		}
		if len(args) == 1 {
			return give(cmd, desk, control.Order{Verb: control.Promote, Plan: args[0]})
		}
		rollouts, unread := desk.Waves.Rollouts(cmd.Context())
		if len(rollouts) == 0 && unread == nil {
			cmd.PrintErrln("no commit is on its way through waves, or held")
		}
		if err := errors.Join(report.NewTerminal(cmd.OutOrStdout()).Rollouts(rollouts, flags.state), unread); err != nil {
			return err
		}
		if slices.ContainsFunc(rollouts, history.Rollout.NeedsPerson) {
			return exitHeld
		}
		return nil
	}
	return cmd
}

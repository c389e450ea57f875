package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "keelson",
		Short: "Keep Kubernetes clusters equal to a git repository",
		Long: "Keelson keeps Kubernetes clusters equal to a git repository, from the VPC to the add-ons.\n\n" +
			"Every flag has an environment variable: --state is KEELSON_STATE.",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return fillFromEnvironment(cmd.Flags())
		},
	}
	root.AddCommand(newInitCommand(), newExplainCommand(), newSchemaCommand())
	root.AddCommand(newValidateCommand(), newRenderCommand(), newPolicyCommand(), newAddonsCommand(), newAssetsCommand())
	root.AddCommand(newPlanCommand(), newApplyCommand(), newApproveCommand(), newPromoteCommand(), newRunCommand())
	root.AddCommand(newStatusCommand(), newHistoryCommand(), newKubeconfigCommand(), newSecretCommand(), newIAMPolicyCommand())
	root.AddCommand(newPauseCommand(), newResumeCommand(), newRetryCommand(), newAbortCommand())
	root.AddCommand(newRotateCommand(), newEtcdCommand(), newForgetCommand())
	root.AddCommand(newNodeCommand())
	return root
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%d arguments were given; the form is: %s", len(args), cmd.UseLine())
	}
	return nil
}

func atMostOneArgument(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return oneArgument(cmd, args)
}

// fillFromEnvironment gives each flag that the command line left out the value
// of its KEELSON_ variable.
func fillFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "KEELSON_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if flag.Changed || value == "" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("reading %s: %w", variable, err))
		}
	})
	return errors.Join(errs...)
}

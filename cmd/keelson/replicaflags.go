package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"keelson/internal/replicas"
)

const defaultLeaseDuration = 15 * time.Second

// replicaFlags make the daemon one of several replicas.
type replicaFlags struct {
	namespace, kubeconfig, name string
	duration                    time.Duration
}

func addReplicaFlags(cmd *cobra.Command) *replicaFlags {
	f, flags := &replicaFlags{}, cmd.Flags()
	flags.StringVar(&f.namespace, "lease-namespace", "", "run as one of several replicas, with their Leases in this Kubernetes `namespace`")
	flags.StringVar(&f.kubeconfig, "lease-kubeconfig", "", "kubeconfig `file` of the cluster that has the Leases (default the pod's service account)")
	flags.DurationVar(&f.duration, "lease-duration", defaultLeaseDuration, "how long a replica may be silent before the others take over")
	flags.StringVar(&f.name, "replica-name", "", "this replica's name in its Leases (default the host's)")
	return f
}

// options has no Kubernetes for a daemon that runs alone.
func (f *replicaFlags) options(state string) (options replicas.Options, err error) {
	switch {
	case f.namespace == "" && (f.kubeconfig != "" || f.name != "" || f.duration != defaultLeaseDuration):
		return options, errors.New("--lease-kubeconfig, --lease-duration and --replica-name need --lease-namespace, which turns replicas on")
	case f.namespace == "":
		return options, nil
	case strings.HasPrefix(state, "file:"):
		return options, errors.New("--lease-namespace needs a state store that every replica reaches: pass --state s3://BUCKET/PREFIX")
	}
	host, _ := os.Hostname() // Only a label.
	options = replicas.Options{Namespace: f.namespace, LeaseDuration: f.duration, Name: cmp.Or(f.name, strings.ToLower(host), "replica")}
	options.Kubernetes, err = f.kubernetes()
	return options, err
}

// kubernetes never falls back on a person's own kubeconfig, whose current context may be any cluster.
func (f *replicaFlags) kubernetes() (*rest.Config, error) {
	if f.kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("--lease-namespace needs a pod with its service account's token, or --lease-kubeconfig: %w", err)
		}
		return config, nil
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: f.kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("reading --lease-kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading --lease-kubeconfig %s: %w", f.kubeconfig, err)
	}
	return config, nil
}

// Package sandbox is a world for the real keelson binary: AWS, Kubernetes, git, charts and Slack, all on loopback.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"keelson/internal/sandbox/awsemu"
	"keelson/internal/sandbox/chartrepo"
	"keelson/internal/sandbox/forgeemu"
	"keelson/internal/sandbox/gitserver"
	"keelson/internal/sandbox/kubeapi"
	"keelson/internal/sandbox/slackemu"
	"keelson/internal/sandbox/tools"
)

// StateBucket exists in every sandbox.
const StateBucket = "keelson-state"

// StateURL is a state store in StateBucket.
const StateURL = "s3://" + StateBucket + "/sandbox"

// KubeUser is the name under which keelson calls an API server.
const KubeUser = "keelson"

// Options configures a Sandbox.
type Options struct {
	// CloudOnly starts no Kubernetes, however many clusters appear.
	CloudOnly bool
	// AWS, if set, takes the place of a new emulator, and is closed with the sandbox.
	AWS *awsemu.Emulator
	Git gitserver.Options
	// Forge, if it has a Kind, hosts the repository in place of Git.
	Forge forgeemu.Options
	// Charts gives the charts that the mirror serves. Nil means the stand-ins.
	Charts chartrepo.Source
	// Balancer connects keelson to "NAME:PORT" of a load balancer, in place of the sandbox's own API servers.
	Balancer func(ctx context.Context, hostAndPort string) (net.Conn, error)
	// OnCluster hears of each cluster whose API server has started.
	OnCluster func(name string, server *kubeapi.Server)
	// OnError hears why a cluster that exists could not be given an API server.
	OnError func(error)
}

// Sandbox is the running servers.
type Sandbox struct {
	AWS   *awsemu.Emulator
	Git   *gitserver.Server
	Slack *slackemu.Server
	// Forge is nil unless Options asks for one. Git is then its repository, which needs its token.
	Forge *forgeemu.Server
	// Charts is the mirror from which keelson takes every chart.
	Charts *chartrepo.Server

	chartCache   string
	options      Options
	proxy        *httptest.Server
	stopWatching func()

	syncing sync.Mutex
	members standIn

	mu       sync.Mutex
	passages map[*passage]bool
	clusters map[string]*cluster
	problem  error // of the last sync
}

// Start returns once everything answers. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	s := &Sandbox{AWS: options.AWS, options: options, Slack: slackemu.Start(), stopWatching: func() {}, clusters: map[string]*cluster{}, passages: map[*passage]bool{}}
	if options.Charts == nil {
		options.Charts = chartrepo.StandIn
	}
	s.Charts = chartrepo.StartOnDemand(options.Charts)
	s.proxy = httptest.NewServer(http.HandlerFunc(s.tunnel))
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) (err error) {
	if s.chartCache, err = os.MkdirTemp("", "keelson-charts-"); err != nil {
		return err
	}
	if s.AWS == nil {
		if s.AWS, err = awsemu.Start(ctx, awsemu.Options{}); err != nil {
			return err
		}
	}
	if err := s.startGit(ctx); err != nil {
		return err
	}
	return s.begin(ctx)
}

func (s *Sandbox) startGit(ctx context.Context) (err error) {
	if s.options.Forge.Kind == "" {
		s.Git, err = gitserver.Start(ctx, s.options.Git)
	} else if s.Forge, err = forgeemu.Start(ctx, s.options.Forge); err == nil {
		s.Git = s.Forge.Git
	}
	return err
}

// Reset empties the AWS account but for a new state bucket, empties the chart cache, and ends
// every cluster. It leaves git, the chart mirror and Slack as they are.
func (s *Sandbox) Reset(ctx context.Context) error {
	s.stopWatching()
	if err := errors.Join(s.retain(nil), s.AWS.Reset(ctx), os.RemoveAll(s.chartCache), os.Mkdir(s.chartCache, 0o700)); err != nil {
		return err
	}
	return s.begin(ctx)
}

func (s *Sandbox) begin(ctx context.Context) error {
	if _, err := s3.NewFromConfig(s.AWS.Direct()).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(StateBucket)}); err != nil {
		return fmt.Errorf("creating the state bucket: %w", err)
	}
	s.playMembers()
	if !s.options.CloudOnly {
		s.stopWatching = s.watch(context.WithoutCancel(ctx))
	}
	return nil
}

// Variables returns the KEY=value pairs that point keelson at the sandbox.
func (s *Sandbox) Variables() []string {
	variables := append(s.AWS.Env(),
		"HTTPS_PROXY="+s.proxy.URL, "HTTP_PROXY="+s.proxy.URL, "NO_PROXY=127.0.0.1,localhost",
		"KUBECONFIG="+os.DevNull, "KEELSON_SLACK_WEBHOOK_URL="+s.Slack.URL,
		"KEELSON_CHART_MIRROR="+s.Charts.OCIURL, "KEELSON_CHART_CACHE="+s.chartCache)
	if s.Git.CAFile != "" {
		variables = append(variables, "SSL_CERT_FILE="+s.Git.CAFile)
	}
	return variables
}

// Env returns a whole environment for keelson, with nothing in it that leads outside the sandbox.
func (s *Sandbox) Env() []string { return tools.Environ(s.Variables()...) }

// Close stops every server and removes every file.
func (s *Sandbox) Close() error {
	s.stopWatching()
	s.proxy.Close()
	s.Slack.Close()
	s.Charts.Close()
	errs := []error{s.retain(nil), os.RemoveAll(s.chartCache)}
	if s.Git != nil {
		errs = append(errs, s.Git.Close())
	}
	if s.AWS != nil {
		errs = append(errs, s.AWS.Close())
	}
	return errors.Join(errs...)
}
